//go:build real

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/headway/headway/internal/testkit/kafkatest"
)

// examples/node/README.md publishes what this test logs.
func TestRealRelayOutlastsABlockedEventLoop(t *testing.T) {
	t.Parallel()
	t.Run("KafkaJS", func(t *testing.T) {
		t.Parallel()
		s := newRelayStage(t, 1)
		s.node(nil, "testdata/journal-kafkajs.js", s.cluster.Bootstrap(), s.group, s.topic, fmt.Sprint(shortSession.Milliseconds()))
		if rebalances, repeats := s.blockEventLoop(); rebalances == 0 || repeats == 0 {
			t.Error("want a rebalance and repeats, or the block proves nothing of the relay")
		}
	})
	t.Run("relay", func(t *testing.T) {
		t.Parallel()
		s := newRelayStage(t, 1)
		s.journalService()
		s.relay("unix:" + s.socket)
		if rebalances, repeats := s.blockEventLoop(); rebalances != 0 || repeats != 0 {
			t.Error("want no rebalance and no repeat")
		}
	})
}

// blockEventLoop counts as a rebalance each time that the broker shows the group
// settled anew, so that both clients are judged by the same witness.
func (s *relayStage) blockEventLoop() (rebalances, repeats int) {
	s.t.Helper()
	var member string
	observe := func() error {
		described, err := s.admin.DescribeGroups(s.t.Context(), s.group)
		if err != nil {
			return err
		}
		g := described[s.group]
		if g.State != "Stable" || len(g.Members) != 1 {
			member = ""
			return fmt.Errorf("the group is %s with %d members", g.State, len(g.Members))
		}
		if g.Members[0].MemberID != member {
			member = g.Members[0].MemberID
			rebalances++
		}
		return nil
	}
	kafkatest.Eventually(s.t, observe)
	rebalances = 0

	jobs := numberedJobs(100)
	jobs[49].BlockMillis = (2 * shortSession).Milliseconds()
	s.produceJobs(jobs)
	kafkatest.Eventually(s.t, func() error {
		if err := observe(); err != nil {
			return err
		}
		return committedAt(s.t.Context(), s.admin, s.group, s.topic, map[int32]int64{0: int64(len(jobs))})
	})
	repeats = s.wantHandled(jobs)
	s.t.Logf("%d rebalances, %d of %d records repeated", rebalances, repeats, len(jobs))
	return rebalances, repeats
}

func numberedJobs(n int) []job {
	jobs := make([]job, n)
	for id := range jobs {
		jobs[id].ID = id
	}
	return jobs
}

// inBothModes runs a test with single records and with batches.
func inBothModes(t *testing.T, test func(t *testing.T, mode ...string)) {
	t.Helper()
	for name, mode := range map[string][]string{"single": nil, "batch": {"--batch-size", "25"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, mode...)
		})
	}
}

func TestRealRelayLosesNothingToKills(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode ...string) {
		s := newRelayStage(t, 4)
		jobs := s.produceBacklog()
		service, relay := s.journalService("HOLD_AFTER=400"), s.relay("unix:"+s.socket, mode...)
		awaitOutput(t, service, "holding")
		service.Kill()
		awaitUnready(t, relay, "failing every call")

		service = s.journalService("HOLD_AFTER=400")
		awaitOutput(t, service, "holding")
		relay.Kill()
		s.releaseCalls()
		s.relay("unix:"+s.socket, mode...)
		t.Logf("%d of %d records repeated", s.wantBacklogDone(jobs), len(jobs))
	})
}

func TestRealRelayDrainsWithNoRepeat(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode ...string) {
		s := newRelayStage(t, 4)
		jobs := s.produceBacklog()
		service, relay := s.journalService("HOLD_AFTER=400"), s.relay("unix:"+s.socket, mode...)
		awaitOutput(t, service, "holding")
		go relay.Stop()
		awaitUnready(t, relay, "draining")
		s.releaseCalls()
		if err := relay.Wait(); err != nil {
			t.Errorf("the relay ended with %v", err)
		}
		if done := len(s.finished()); done > len(jobs)*3/4 {
			t.Fatalf("the relay went on to finish %d records, so it did not stop in mid-flow", done)
		}
		s.relay("unix:"+s.socket, mode...)
		if repeats := s.wantBacklogDone(jobs); repeats > 0 {
			t.Errorf("%d records were repeated", repeats)
		}
	})
}

func (s *relayStage) produceBacklog() []job {
	s.t.Helper()
	jobs := numberedJobs(2000)
	for id := 13; id < len(jobs); id += 101 {
		jobs[id].Poison = true
	}
	s.produceJobs(jobs)
	return jobs
}

func (s *relayStage) releaseCalls() {
	s.t.Helper()
	if err := os.WriteFile(s.journal+".open", nil, 0o600); err != nil {
		s.t.Fatal(err)
	}
}

// wantBacklogDone also checks that the dead letters are the poison, all of it and nothing else.
func (s *relayStage) wantBacklogDone(jobs []job) (repeats int) {
	s.t.Helper()
	s.caughtUp(0, 1, 2, 3)
	var poison []string
	for _, j := range jobs {
		if value, _ := json.Marshal(j); j.Poison {
			poison = append(poison, string(value))
		}
	}
	slices.Sort(poison)
	if got := s.deadLetters(); !slices.Equal(got, poison) {
		s.t.Errorf("the dead letters are %v, want %v", got, poison)
	}
	return s.wantHandled(jobs)
}
