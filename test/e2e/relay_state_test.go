//go:build real

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/testkit/process"
)

// A change writes or deletes a row of a customer. Its ID is its place among all changes.
type change struct {
	row, customer string
	deletes       bool
	// stall names what its first call waits for.
	stall string
}

// A stateStage publishes changes, and compares their outcome with that of running them in turn.
type stateStage struct {
	*relayStage
	source  relaySource
	service *process.Process
	changes []change
}

func newStateStage(s *relayStage, source relaySource, env ...string) *stateStage {
	kafkatest.WriteFile(s.t, s.journal, "")
	return &stateStage{relayStage: s, source: source, service: s.node(env, "testdata/state-service.js", s.socket)}
}

func (s *stateStage) startRelay(args ...string) *process.Process {
	key := "json:customer"
	if s.source.isQueue {
		key = "header:customer"
	}
	return s.source.relay(append(args, "--to", "unix:"+s.socket, "--key", key)...)
}

func (s *stateStage) publish(changes ...change) {
	var messages []message
	for _, c := range changes {
		m := message{key: c.row, headers: map[string]string{"id": strconv.Itoa(len(s.changes)), "customer": c.customer, "stall": c.stall}}
		if !c.deletes {
			m.value = fmt.Appendf(nil, `{"customer": %q}`, c.customer)
		}
		messages = append(messages, m)
		s.changes = append(s.changes, c)
	}
	s.source.publish(messages...)
}

// stall publishes three changes of one row, and waits until the first has stalled.
func (s *stateStage) stall(name string) {
	s.t.Helper()
	later := change{row: name, customer: name}
	s.publish(change{row: name, customer: name, stall: name}, later, later)
	awaitOutput(s.t, s.service, "stalled for "+name)
}

func (s *stateStage) release(name string) {
	s.t.Helper()
	if err := os.WriteFile(s.journal+"."+name, nil, 0o600); err != nil {
		s.t.Fatal(err)
	}
	awaitOutput(s.t, s.service, "finished "+name)
}

// stateAfter gives the last change of each row, and the last write of each customer.
func (s *stateStage) stateAfter(ids []int) map[string]int {
	state := map[string]int{}
	for _, id := range ids {
		c := s.changes[id]
		state["row "+c.row] = id
		if !c.deletes {
			state["customer "+c.customer] = id
		}
	}
	return state
}

// wantRightState allows for repeats, which pass through earlier states again.
func (s *stateStage) wantRightState() {
	s.t.Helper()
	inTurn := make([]int, len(s.changes))
	for id := range inTurn {
		inTurn[id] = id
	}
	want := s.stateAfter(inTurn)
	kafkatest.Eventually(s.t, func() error {
		finished := s.finished()
		got := s.stateAfter(finished)
		wrong := slices.DeleteFunc(slices.Sorted(maps.Keys(want)), func(key string) bool { return got[key] == want[key] })
		if done := len(slices.Compact(slices.Sorted(slices.Values(finished)))); done < len(inTurn) || len(wrong) > 0 {
			return fmt.Errorf("%d of %d changes are done, and %d of %d keys are wrong: %.200s",
				done, len(inTurn), len(wrong), len(want), fmt.Sprint(wrong))
		}
		return nil
	})
}

// churn writes and deletes 200 rows of 50 customers, and writes some of them again.
func churn() (changes []change) {
	for i := range 200 {
		write := change{row: fmt.Sprint("r", i), customer: fmt.Sprint("c", i/4)}
		changes = append(changes, write, change{row: write.row, customer: write.customer, deletes: true})
		if i%3 == 0 {
			changes = append(changes, write)
		}
	}
	return changes
}

func TestRealRelayKeepsStateThroughTombstonesAndTimeouts(t *testing.T) {
	t.Parallel()
	onBothBrokers(t, func(t *testing.T, stage *relayStage, source relaySource) {
		s := newStateStage(stage, source)
		s.publish(churn()...)
		relay := s.startRelay("--timeout", "1s")
		s.wantRightState()

		s.stall("timeout")
		awaitUnready(t, relay, "has not answered within --timeout")
		awaitOutput(t, relay, "running for long")
		s.publish(change{row: "other", customer: "other"})
		kafkatest.Eventually(t, func() error {
			if !slices.Contains(s.finished(), len(s.changes)-1) {
				return errors.New("the stalled call holds up another key")
			}
			return nil
		})
		s.release("timeout")
		s.wantRightState()
		if repeats := len(s.finished()) - len(s.changes); repeats != 0 {
			t.Errorf("%d changes were repeated", repeats)
		}
	})
}

func TestRealRelayKeepsStateThroughSIGTERM(t *testing.T) {
	t.Parallel()
	onBothBrokers(t, func(t *testing.T, stage *relayStage, source relaySource) {
		s := newStateStage(stage, source)
		first := s.startRelay()
		s.publish(churn()...)
		s.stall("sigterm")
		go first.Stop()
		awaitOutput(t, first, "waiting for the running calls")
		s.startRelay()
		select {
		case <-first.Done():
			t.Fatal("the relay left while its call was running")
		case <-time.After(23 * time.Second): // Longer than a Go consumer's default drain.
		}
		s.release("sigterm")
		if err := first.Wait(); err != nil {
			t.Errorf("the relay ended with %v", err)
		}
		s.wantRightState()
	})
}

func TestRealRelayKeepsStateThroughAKillWithTheExamplesListener(t *testing.T) {
	t.Parallel()
	onBothBrokers(t, func(t *testing.T, stage *relayStage, source relaySource) {
		s := newStateStage(stage, source, "ONE_WORKER=1")
		first := s.startRelay()
		s.stall("kill")
		first.Kill()
		// The listener has the same record wait. A queue gives it a new offset, so there it is refused.
		second := s.startRelay("--timeout", "1s")
		kafkatest.Eventually(t, func() error {
			if log := second.Output(); !strings.Contains(log, "running for long") && !strings.Contains(log, "answered 503") {
				return errors.New("the second relay has not been held up")
			}
			return nil
		})
		s.release("kill")
		s.wantRightState()
	})
}

func TestRealRelayKeepsStateThroughAHandOver(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode ...string) {
		// The members share two topics, and each of those has a stalled call, so one must wait to be handed over.
		one, other := newRelayStage(t, 1), newRelayStage(t, 1)
		flags := slices.Concat(mode, []string{"--bootstrap-server", one.cluster.Bootstrap(), "--topic", other.topic})
		s := newStateStage(one, one.topicSource(flags))
		first := s.startRelay("--timeout", "1s")
		s.stall("one")
		source := s.source
		s.source = other.topicSource(nil)
		s.stall("other")
		s.source = source
		s.startRelay()
		awaitRoute(t, first, nil, "/metrics", `reason="hand_over"} 1`)
		awaitOutput(t, first, "running for long")
		s.release("one")
		s.release("other")
		s.wantRightState()
		if repeats := len(s.finished()) - len(s.changes); repeats != 0 {
			t.Errorf("%d changes were repeated", repeats)
		}
	})
}

func TestRealRelayKeepsAPartitionInOrderWithinBatches(t *testing.T) {
	t.Parallel()
	stage := newRelayStage(t, 1)
	s := newStateStage(stage, stage.topicSource([]string{"--bootstrap-server", stage.cluster.Bootstrap()}))
	s.publish(churn()...)
	s.source.relay("--to", "unix:"+s.socket, "--ordering", "partition", "--batch-size", "100")
	s.wantRightState()
	if finished := s.finished(); !slices.IsSorted(finished) {
		t.Errorf("the changes finished as %v", finished)
	}
}
