package assess_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/vitals"
)

// failingBy says how the calls fail, and the blocker with them. It goes after blockedBy.
func failingBy(how vitals.Failure, seen vitals.Failures) vitalsEdit {
	return func(v *vitals.Vitals, _ *simLog) {
		seen.Commonest = how
		v.Failures = maybe.Some(seen)
		if b, blocked := v.Blocker.Get(); blocked {
			b.Failure = how
			v.Blocker = maybe.Some(b)
		}
	}
}

func calling(perSecond, errorRate float64) vitalsEdit {
	return func(v *vitals.Vitals, _ *simLog) { v.CallsPerSecond, v.ErrorRate, v.Running = perSecond, errorRate, 0 }
}

func asRelay(v *vitals.Vitals, _ *simLog) { v.Relay = maybe.Some(vitals.Relay{}) }

func neverSays(t *testing.T, f report.Finding, phrases ...string) {
	t.Helper()
	text := fmt.Sprint(f.Summary, f.Evidence, f.Advice)
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			t.Errorf("%q is in %s", phrase, text)
		}
	}
}

func advisesNoReplicas(t *testing.T, g *report.Group) {
	t.Helper()
	if g.Findings[0].ScalingHelps || g.Scale.Replicas != g.Scale.CurrentReplicas {
		t.Errorf("the advice is %+v, for %+v", g.Scale, g.Findings[0])
	}
}

func TestAStoppedConsumerIsDescribedByWhatItSaw(t *testing.T) {
	many, lone := blockedBy(3, 0, vitals.HeldManyFail), blockedBy(12, 0, vitals.HeldNoProof)
	unavailable := failingBy(vitals.FailureUnavailable, vitals.Failures{Outage: 4, Share: 0.03})
	by := func(how vitals.Failure) vitalsEdit { return failingBy(how, vitals.Failures{}) }
	rejected := failingBy(vitals.FailurePermanent, vitals.Failures{Held: 25})
	noToken := blockedBy(1, 0, vitals.HeldNoToken)
	for name, c := range map[string]struct {
		vitalsEdits []vitalsEdit
		cause       report.Cause
		says, never string
	}{
		"panics":            {[]vitalsEdit{breakerOpen, many, by(vitals.FailurePanic)}, report.HandlerPanics, "a panic", "depend"},
		"panics, few calls": {[]vitalsEdit{calling(0, 0), many, by(vitals.FailurePanic)}, report.HandlerPanics, "stack", "depend"},
		"one record panics": {
			[]vitalsEdit{calling(0, 0), lone, by(vitals.FailurePanic)}, report.PoisonRecord, "last with a panic", "down",
		},
		"timeouts": {
			[]vitalsEdit{breakerOpen, many, by(vitals.FailureTimeout)}, report.HandlerTimeouts, "Config.Timeout", "down",
		},
		"one key times out":   {[]vitalsEdit{calling(0, 0), lone, by(vitals.FailureTimeout)}, report.HandlerTimeouts, "a timeout", "skip"},
		"plain errors":        {[]vitalsEdit{breakerOpen, many, by(vitals.FailureError)}, report.DownstreamOutage, "whose fault", "panic"},
		"unavailable":         {[]vitalsEdit{breakerOpen, many, unavailable}, report.DownstreamOutage, "is unavailable", "skip"},
		"waiting to retry":    {[]vitalsEdit{calling(0, 0), many, unavailable}, report.DownstreamOutage, "RetryAfter", "Permanent"},
		"batches that wait":   {[]vitalsEdit{calling(0, 0), unavailable}, report.DownstreamOutage, "is unavailable", "thread dump"},
		"a way of the future": {[]vitalsEdit{breakerOpen, many, by(200)}, report.DownstreamOutage, "breaker", "usual failure"},
		"out of tokens":       {[]vitalsEdit{calling(5, 1), noToken, rejected}, report.PoisonRecord, "call Consumer.ReleaseHeld", "skip"},
		"50 are held": {
			[]vitalsEdit{calling(0, 0), noToken, rejected}, report.PoisonRecord, "50 rejected records are held", "Burst",
		},
		"held, not counted": {[]vitalsEdit{calling(0, 0), noToken}, report.PoisonRecord, "A person must decide", "Burst"},

		"a slow service": {
			[]vitalsEdit{asRelay, breakerOpen, many, by(vitals.FailureTimeout)}, report.HandlerTimeouts, "--timeout", "handler",
		},
		"a service says 503": {[]vitalsEdit{asRelay, breakerOpen, many, unavailable}, report.DownstreamOutage, "such as 503", "handler"},
		"a service says 422": {[]vitalsEdit{asRelay, noToken, rejected}, report.PoisonRecord, "POST /api/v1/release", "Permanent"},
		"422, not counted":   {[]vitalsEdit{asRelay, noToken}, report.PoisonRecord, "POST /api/v1/release", "burst"},
	} {
		t.Run(name, func(t *testing.T) {
			s := stopped(t)
			s.tell(c.vitalsEdits...)
			g := s.watch(70)
			s.want(g, report.Stalled, c.cause)
			says(t, g.Findings[0], c.says)
			neverSays(t, g.Findings[0], c.never, "return headway.Unavailable", "answer 503")
			advisesNoReplicas(t, g)
		})
	}
}

func TestPartialOutage(t *testing.T) {
	for name, c := range map[string]struct {
		how       vitals.Failure
		seen      vitals.Failures
		calls     vitalsEdit
		certainty report.Certainty
		says      string
	}{
		"unavailable": {
			vitals.FailureUnavailable, vitals.Failures{Outage: 150, Partial: true, Share: 0.1}, calling(50, 0.7), report.Seen,
			"10% of first attempts fail, and 300 records wait",
		},
		"too few records for the consumer to say so": {
			vitals.FailureUnavailable, vitals.Failures{Outage: 1, Share: 0.01}, calling(0.2, 0), report.Seen, "2 records wait",
		},
		"plain errors": {
			vitals.FailureError, vitals.Failures{Outage: 150, Partial: true, Share: 0.4}, calling(50, 0.5), report.Suspected,
			"return headway.Unavailable",
		},
		"timeouts": {
			vitals.FailureTimeout, vitals.Failures{Outage: 150, Partial: true, Share: 0.4}, calling(50, 0.5), report.Suspected, "a timeout",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, distant, 2, 100, 10, 10, 10, 10)
			s.watch(60)
			for _, log := range s.logs {
				log.pinnedCommit = true
			}
			s.tell(c.calls, blockedBy(2, 0, vitals.HeldManyFail), failingBy(c.how, c.seen))
			s.watch(60)
			s.watch(300, func(g *report.Group) {
				s.want(g, report.Stalled, report.PartialOutage)
				f := g.Findings[0]
				says(t, f, c.says)
				neverSays(t, f, "skip", "Permanent")
				if c.how == vitals.FailureUnavailable {
					neverSays(t, f, "return headway.Unavailable")
				}
				if f.Certainty != c.certainty || len(f.Partitions) != 4 || !f.Offset.Known() {
					t.Errorf("finding: %+v", f)
				}
				advisesNoReplicas(t, g)
			})
		})
	}
}

func TestAPartialOutageThatFillsTheBufferKeepsItsNameUntilNewRecordsAllFail(t *testing.T) {
	for share, cause := range map[float64]report.Cause{0.4: report.PartialOutage, 0.95: report.DownstreamOutage} {
		s := newScenario(t, distant, 1, 100, 10)
		s.watch(60)
		s.logs[0].pinnedCommit = true
		s.runUntil(s.now + 120)
		s.logs[0].blocked = true
		s.tell(breakerOpen, blockedBy(9, 0, vitals.HeldManyFail),
			failingBy(vitals.FailureUnavailable, vitals.Failures{Outage: 500, Share: share}))
		g := s.watch(70)
		s.want(g, report.Stalled, cause)
		if cause == report.PartialOutage {
			says(t, g.Findings[0], "No call succeeds now")
		}
	}
}

func TestACommitThatTrailsForItsRetriesShowsNoCapacity(t *testing.T) {
	s := newScenario(t, assess.Settings{Window: 30 * time.Second}, 1, 100, 10, 10)
	s.every = 1
	s.watch(30)
	s.tell(blockedBy(3, 2, vitals.HeldRetrying), failingBy(vitals.FailureError, vitals.Failures{Share: 0.1}))
	tell := s.edit
	s.edit = func(snap *snapshot.Snapshot) {
		for _, log := range s.logs {
			log.pinnedCommit = true
			log.committed = max(log.committed, log.end-50)
		}
		for i, log := range s.logs {
			snap.Groups[0].Positions[i].Committed = maybe.Of(log.committed)
		}
		tell(snap)
	}
	if g := s.watch(300); g.Scale.Replicas != maybe.Of(1) || g.Scale.CapacityPerSecond.Known() {
		t.Errorf("the advice is %+v", g.Scale)
	}
}

func TestCallsThatFailInPassingAreNoOutage(t *testing.T) {
	for name, c := range map[string]struct {
		vitalsEdits []vitalsEdit
		cause       report.Cause
		says        string
	}{
		"refused when too many": {[]vitalsEdit{
			limitedBy(vitals.LimitOverload), calling(10, 0.04), failingBy(vitals.FailureUnavailable, vitals.Failures{Outage: 3}),
		}, report.DownstreamSaturated, "refuses calls"},
		"slow when too many": {[]vitalsEdit{
			limitedBy(vitals.LimitOverload), calling(10, 0.04), failingBy(vitals.FailureTimeout, vitals.Failures{}),
		}, report.DownstreamSaturated, "calls time out"},
		"rejected and set aside": {[]vitalsEdit{
			limitedBy(vitals.LimitKeys), calling(10, 0.8), failingBy(vitals.FailurePermanent, vitals.Failures{}),
		}, report.Slowdown, "a Permanent error"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, distant, 2, 100, 10, 10, 10, 10)
			s.watch(120)
			s.resize(2, 10)
			s.tell(c.vitalsEdits...)
			g := s.watch(240)
			s.want(g, report.FallingBehind, c.cause)
			says(t, g.Findings[0], c.says)
		})
	}
}
