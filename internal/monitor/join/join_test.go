package join_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/headway/headway/internal/monitor/report"
)

const calm, trouble = 5 * time.Minute, 3 * time.Minute

func always(string, int, int32) bool { return true }

func onHost(sick string) func(string, int, int32) bool {
	return func(host string, _ int, _ int32) bool { return host == sick }
}

func onPartitions(stuck ...int) func(string, int, int32) bool {
	return func(_ string, partition int, _ int32) bool { return slices.Contains(stuck, partition) }
}

// elect hands a broker's partitions to another, or to nobody.
func (w *world) elect(from, to int32) {
	for _, t := range w.topics {
		for i := range t.leaders {
			if t.leaders[i] == from {
				t.leaders[i] = to
			}
		}
	}
}

func (w *world) avoid(broker int32, topic string) {
	for i, leader := range w.topics[topic].leaders {
		if leader == broker {
			w.topics[topic].leaders[i] = (broker + 1) % 3
		}
	}
}

func TestABrokerIsOneCauseFromItsFreezeToTheRecovery(t *testing.T) {
	w := newWorld(t)
	a, b, coordinated := w.add("a", "x"), w.add("b", "x"), w.add("coordinated", "x")
	poisoned, stopped := w.add("poisoned", "x"), w.add("stopped", "x")
	w.add("well", "x")
	w.avoid(2, "well")
	w.avoid(2, "coordinated")
	coordinated.coordinator = 2
	w.run(calm)
	stopped.hosts = nil
	w.run(trouble)
	w.wantNoJoin("stopped")

	w.silent[2], b.stuck, poisoned.stuck = true, always, onPartitions(0)
	w.run(2 * time.Minute)
	w.want("broker/2: a b coordinated")
	if c := w.last.SharedCauses[0]; c.Certainty != report.Suspected || !c.Since.Equal(w.now.Add(interval-2*time.Minute)) {
		t.Errorf("a broker that only the monitor may have lost is %+v", c)
	}

	w.elect(2, -1)
	coordinated.coordinator = 0
	w.run(trouble)
	w.want("broker/2: a b")
	if c := w.last.SharedCauses[0]; c.Certainty != report.Seen {
		t.Errorf("partitions with no leader are %+v", c)
	}

	a.stuck = always // Long after, so for a reason of its own.
	w.run(trouble)
	w.want()
}

func TestGroupsThatStillWaitForAFormerLeader(t *testing.T) {
	w := newWorld(t)
	a, b := w.add("a", "x"), w.add("b", "x")
	w.add("quick", "x")
	w.run(calm)
	w.elect(2, 0)
	a.stuck, b.stuck = onPartitions(2, 5), onPartitions(2, 5)
	w.run(trouble)
	w.want("broker/2: a b")
}

func TestAClusterThatIsDownIsNoBrokersFault(t *testing.T) {
	w := newWorld(t)
	w.add("a", "x")
	w.add("b", "x")
	w.run(calm)
	w.silent = map[int32]bool{0: true, 1: true, 2: true}
	w.run(trouble)
	w.wantNoJoin()
}

func TestABrokerThatAnswersAndServesNobody(t *testing.T) {
	w := newWorld(t)
	a, b := w.add("a", "x"), w.add("b", "x")
	w.run(calm)
	a.stuck, b.stuck = onPartitions(1, 4), onPartitions(1, 4)
	w.run(trouble)
	w.want("broker/1: a b")
}

func TestAHostIsOneCauseUntilItsGroupsHaveCaughtUp(t *testing.T) {
	w := newWorld(t)
	part, whole, gone, other := w.add("part", "x y"), w.add("whole", "x x"), w.add("gone", "x"), w.add("other", "z")
	w.add("well", "y")
	w.run(calm)
	part.stuck, whole.stuck, gone.hosts, other.stuck = onHost("x"), onHost("x"), nil, always
	w.run(2 * trouble)
	w.want("host/x: gone part whole")

	part.stuck, whole.stuck = nil, nil
	w.run(trouble)
	w.want("host/x (over): part whole")
	w.run(4 * trouble)
	w.want()
}

func TestASpikeJoinsTheReadersThatItOutruns(t *testing.T) {
	w := newWorld(t)
	w.add("a", "x", "orders")
	w.add("b", "y", "orders")
	w.add("both", "y", "audit", "orders")
	w.add("other", "x", "clicks")
	stuck := w.add("stuck", "z", "orders")
	w.run(calm)
	w.topics["orders"].input, w.topics["clicks"].input, stuck.stuck = 5*usualInput, 5*usualInput, always
	w.run(trouble)
	w.want("topic_spike/orders: a b both")
}

func TestCoincidencesAreNotJoined(t *testing.T) {
	for name, stage := range map[string]func(w *world, a, b, c *group){
		"a healthy group has the same address": func(_ *world, a, b, _ *group) { a.stuck, b.stuck = always, always },
		"a healthy group outlives them there":  func(_ *world, a, b, _ *group) { a.hosts, b.hosts = nil, nil },
		"everybody has the one address": func(w *world, a, b, c *group) {
			a.stuck, b.stuck, c.stuck = always, always, always
			delete(w.groups, "far")
		},
		"they stop minutes apart": func(w *world, a, b, _ *group) {
			delete(w.groups, "c")
			a.stuck = always
			w.run(trouble)
			b.stuck = always
		},
		"as many stop on other hosts": func(w *world, a, b, _ *group) {
			delete(w.groups, "c")
			d, e := w.add("d", "host-d"), w.add("e", "host-e")
			w.run(calm)
			a.stuck, b.stuck, d.stuck, e.stuck = always, always, always, always
		},
		"the broker serves others": func(_ *world, a, b, _ *group) { a.stuck, b.stuck = onPartitions(1, 4), onPartitions(1, 4) },
		"a record each, alone on one broker": func(w *world, a, b, _ *group) {
			for _, t := range w.topics {
				t.leaders = []int32{0, 0, 2, 0, 2, 2}
			}
			w.topics["a"].leaders[1], w.topics["b"].leaders[1] = 1, 1
			a.stuck, b.stuck = onPartitions(1), onPartitions(1)
		},
		"different topics spike": func(w *world, _, _, _ *group) { w.topics["a"].input, w.topics["b"].input = 5*usualInput, 5*usualInput },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			a, b, c := w.add("a", "nat"), w.add("b", "nat"), w.add("c", "nat")
			w.add("far", "y")
			w.run(calm)
			stage(w, a, b, c)
			w.run(trouble)
			w.wantNoJoin("a", "b")
		})
	}
}

func TestACauseNamesOnlySoManyGroups(t *testing.T) {
	w := newWorld(t)
	for i := range report.MostSharedGroups + 5 {
		w.add(fmt.Sprint("g", i), "x", "orders")
	}
	w.silent[1] = true
	w.run(interval)
	if c := w.last.SharedCauses; len(c) != 1 || c[0].Count != report.MostSharedGroups+5 || len(c[0].Groups) != report.MostSharedGroups {
		t.Errorf("got %+v", c)
	}
}
