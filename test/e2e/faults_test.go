//go:build real

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/testkit/kafkatest"
)

// briefly makes explain watch for no longer than it needs to run at all.
var briefly = []string{"--window", "2s", "--interval", "500ms"}

func TestRealMisspeltGroup(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	topic, group := c.Topic(t, 1, nil), c.Name(t, "billing")
	c.Produce(t, topic, 0, 10)
	c.Commit(t, group, topic, map[int32]int64{0: 4})
	misspelt := strings.Replace(group, "billing", "biling", 1)

	// explain has its default window, which it must not sit out for nothing.
	for _, command := range []string{"lag", "explain"} {
		t.Run(command, func(t *testing.T) {
			r := headway(t, c, command, misspelt)
			r.wantCode(t, exitCannotTell)
			r.wantSaidOnce(t, group) // The suggestion.
			if !strings.Contains(r.stderr, misspelt) {
				t.Errorf("stderr does not name %s", misspelt)
			}
		})
	}

	t.Run("beside a group that exists", func(t *testing.T) {
		r := headway(t, c, "lag", "--json", misspelt, group)
		r.wantCode(t, exitCannotTell)
		wantLag(t, r.group(t, group), "6")
		wantProblem(t, r.report(t), report.NotFound, misspelt)
	})
}

func TestRealDeniedGroup(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, kafkatest.ACLs())
	topic, allowed, denied := c.Topic(t, 1, nil), c.Name(t, "allowed"), c.Name(t, "denied")
	c.Produce(t, topic, 0, 10)
	c.Commit(t, allowed, topic, map[int32]int64{0: 4})
	c.Commit(t, denied, topic, map[int32]int64{0: 1})
	c.Grant(t, kadm.NewACLs().Allow(kafkatest.Anonymous).Clusters().Topics(topic).Groups(allowed).Operations(kadm.OpDescribe))

	for _, command := range []string{"lag", "explain"} {
		t.Run(command, func(t *testing.T) {
			r := headway(t, c, command, denied)
			r.wantCode(t, exitCannotTell)
			r.wantSaidOnce(t, "Describe") // The permission to ask for.
		})
	}

	for name, args := range map[string][]string{
		"lag of both":    {"lag", allowed, denied},
		"lag of all":     {"lag"},
		"explain of all": append([]string{"explain"}, briefly...),
	} {
		t.Run(name, func(t *testing.T) {
			r := headway(t, c, append(args, "--json")...)
			r.wantCode(t, exitCannotTell)
			g := r.group(t, allowed)
			wantLag(t, g, "6")
			if !g.TimeLagSeconds.Known() {
				t.Error("the time lag is unknown, but Describe is enough to measure it")
			}
			wantProblem(t, r.report(t), report.Denied, denied)
			if g := r.group(t, denied); g.Status != report.Unknown || g.Lag.Known() {
				t.Errorf("the denied group is %s with lag %s, want both unknown", g.Status, cell(g.Lag))
			}
		})
	}
}

func TestRealDeadBroker(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, kafkatest.Nodes(3))
	const victim = 0 // First in the bootstrap list, too.
	fragile, replicated := c.TopicOn(t, 1, victim, 2), c.Topic(t, 3, nil)
	spreadCoordinators(t, c)
	hurt := groupWhere(t, c, "hurt", func(coordinator int32) bool { return coordinator != victim })
	moved := groupWhere(t, c, "moved", func(coordinator int32) bool { return coordinator == victim })
	for partition := range int32(3) {
		c.Produce(t, fragile, partition, 10)
		c.Produce(t, replicated, partition, 10)
	}
	commits := map[int32]int64{0: 4, 1: 4, 2: 4}
	c.Commit(t, hurt, fragile, commits)
	c.Commit(t, moved, replicated, commits)

	wantHurt := func(t *testing.T, r run) report.Group {
		t.Helper()
		g := r.group(t, hurt)
		wantLag(t, g, "12")
		if g.UnmeasuredPartitions != 1 || g.Status != report.Unknown {
			t.Errorf("the group is %s with %d unmeasured partitions, want unknown with 1", g.Status, g.UnmeasuredPartitions)
		}
		return g
	}

	// For some seconds the cluster still names the hung node as a leader.
	c.Freeze(t, victim)
	t.Run("lag as the node hangs", func(t *testing.T) {
		r := headway(t, c, "lag", "--json")
		r.wantCode(t, exitCannotTell)
		wantHurt(t, r)
	})

	c.Kill(t, victim)
	awaitDropped(t, c, victim)
	admin := c.Admin(t)
	// A new coordinator leaves out, with no error, what it has yet to see replicated.
	kafkatest.Eventually(t, func() error { return committedAt(t.Context(), admin, moved, replicated, commits) })
	kafkatest.Eventually(t, func() error {
		ends, err := admin.ListEndOffsets(t.Context(), replicated)
		return errors.Join(err, ends.Error())
	})

	for code, args := range map[int][]string{exitCannotTell: {"lag"}, exitTrouble: append([]string{"explain"}, briefly...)} {
		t.Run(args[0]+" after failover", func(t *testing.T) {
			r := headway(t, c, append(args, "--json")...)
			r.wantCode(t, code)
			wantLag(t, r.group(t, moved), "18")
			incident{first: report.PartitionOffline, culprits: []int32{1}}.check(t, wantHurt(t, r))
		})
	}
}

// groupWhere returns a new group name whose coordinator is a wanted node.
func groupWhere(t *testing.T, c *kafkatest.Cluster, prefix string, wanted func(coordinator int32) bool) (name string) {
	t.Helper()
	admin := c.Admin(t)
	kafkatest.Eventually(t, func() error {
		name = c.Name(t, prefix)
		found := admin.FindGroupCoordinators(t.Context(), name)[name]
		if found.Err == nil && !wanted(found.NodeID) {
			return fmt.Errorf("node %d coordinates %s", found.NodeID, name)
		}
		return found.Err
	})
	return name
}

// spreadCoordinators has each of three nodes lead a partition of the offsets topic. On a
// busy machine, nodes that start slowly may leave them all to one.
func spreadCoordinators(t *testing.T, c *kafkatest.Cluster) {
	t.Helper()
	const topic = "__consumer_offsets"
	admin := c.Admin(t)
	var assignments kadm.AlterPartitionAssignmentsReq
	var all kadm.TopicsSet
	for p := range int32(3) {
		assignments.Assign(topic, p, []int32{p, (p + 1) % 3, (p + 2) % 3})
		all.Add(topic, p)
	}
	kafkatest.Eventually(t, func() error {
		admin.FindGroupCoordinators(t.Context(), "any") // Creates the topic.
		_, assignErr := admin.AlterPartitionAssignments(t.Context(), assignments)
		_, electErr := admin.ElectLeaders(t.Context(), kadm.ElectPreferredReplica, all)
		topics, err := admin.ListTopicsWithInternal(t.Context(), topic)
		for p := range int32(3) {
			if found, listed := topics[topic].Partitions[p]; !listed || found.Leader != p {
				return errors.Join(fmt.Errorf("node %d does not lead its partition of %s", p, topic), assignErr, electErr, err)
			}
		}
		return nil
	})
}

// awaitDropped waits until no living node lists the dead one.
func awaitDropped(t *testing.T, c *kafkatest.Cluster, dead int) {
	t.Helper()
	for _, addr := range slices.Delete(c.Addrs(), dead, dead+1) {
		node := c.Client(t, kgo.SeedBrokers(addr)).SeedBrokers()[0]
		kafkatest.Eventually(t, func() error {
			metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), node)
			if err == nil &&
				slices.ContainsFunc(metadata.Brokers, func(b kmsg.MetadataResponseBroker) bool { return int(b.NodeID) == dead }) {
				return fmt.Errorf("%s still lists node %d", addr, dead)
			}
			return err
		})
	}
}

func (r run) wantSaidOnce(t *testing.T, text string) {
	t.Helper()
	if n := strings.Count(r.stdout+r.stderr, text); n != 1 {
		t.Errorf("the output says %q %d times, want once", text, n)
	}
}

func wantLag(t *testing.T, g report.Group, want string) {
	t.Helper()
	if got := cell(g.Lag); got != want {
		t.Errorf("the lag of %s is %s, want %s", g.Name, got, want)
	}
}

// wantProblem looks for exactly one problem that names the group, with a fix.
func wantProblem(t *testing.T, r report.Report, kind report.ProblemKind, group string) {
	t.Helper()
	problems := slices.DeleteFunc(slices.Clone(r.Problems), func(p report.Problem) bool { return !strings.Contains(p.Message, group) })
	for _, g := range r.Groups {
		if g.Name == group {
			problems = append(problems, g.Problems...)
		}
	}
	if len(problems) != 1 || problems[0].Kind != kind || problems[0].Fix == "" {
		t.Errorf("the problems of %s are %+v, want one of kind %s with a fix", group, problems, kind)
	}
}
