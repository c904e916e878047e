package assess_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/offsets"
	"github.com/headway/headway/internal/vitals"
)

// distant keeps forecasts out of the findings.
var distant = assess.Settings{Objective: 24 * time.Hour}

// A vitalsEdit changes what a consumer that keeps up would say of one partition.
type vitalsEdit func(v *vitals.Vitals, log *simLog)

// tell makes the members write notes. What is read beyond a pinned commit is finished.
func (s *scenario) tell(vitalsEdits ...vitalsEdit) {
	s.edit = func(snap *snapshot.Snapshot) {
		for i, log := range s.logs {
			note := commitnote.Note{}
			if log.pinnedCommit {
				note.Finished = offsets.Append(nil, offsets.Range{From: log.committed + 1, To: int64(log.read)})
			}
			v := vitals.Vitals{
				WrittenAt: snap.At, HandlerTime: 40 * time.Millisecond, BestHandlerTime: 10 * time.Millisecond, CallsPerSecond: 400,
				Running: 16, Concurrency: 16, Limit: vitals.LimitInput, CPUShare: maybe.Of(0.05), Processors: 2,
				Buffered: int(min(1000, log.end-log.committed)), LongestKey: 1,
			}
			for _, tell := range vitalsEdits {
				tell(&v, log)
			}
			note.Vitals = maybe.Some(v)
			writeNote(&snap.Groups[0].Positions[i], note, commitnote.MaxLength)
		}
	}
}

func writeNote(p *snapshot.Position, note commitnote.Note, limit int) {
	var log commitnote.Log
	log.History.Extend(offsets.End(note.Finished, p.Committed.Or(0)), 0)
	note.Log, p.SameLogTo = maybe.Some(log), log.History.End
	p.Metadata, _ = commitnote.Encode(commitnote.Place{Topic: p.Topic, Partition: p.Partition, Commit: p.Committed.Or(0)}, note, limit)
}

func limitedBy(limit vitals.Limit) vitalsEdit {
	return func(v *vitals.Vitals, _ *simLog) { v.Limit = limit }
}

func blockedBy(attempts, counted int, held vitals.Held) vitalsEdit {
	return func(v *vitals.Vitals, log *simLog) {
		if log.pinnedCommit || log.blocked {
			v.Blocker = maybe.Some(vitals.Blocker{Offset: log.committed, Attempts: attempts, Counted: counted, Held: held})
		}
	}
}

func breakerOpen(v *vitals.Vitals, _ *simLog) {
	v.Limit = vitals.LimitBreaker
	v.BreakerOpenFor = 45 * time.Second
	v.ErrorRate = 1
}

func clockOff(by time.Duration) vitalsEdit {
	return func(v *vitals.Vitals, _ *simLog) { v.WrittenAt = v.WrittenAt.Add(by) }
}

// stopped is a group that kept up for a minute and now reads nothing.
func stopped(t *testing.T) *scenario {
	t.Helper()
	s := newScenario(t, distant, 2, 100, 10, 10, 10, 10)
	s.watch(60)
	for _, log := range s.logs {
		log.blocked = true
	}
	return s
}

func TestAHealthyConsumerGetsNoFindingWhateverItSaysOfItsLimit(t *testing.T) {
	for limit := range vitals.LimitPaused + 2 {
		s := newScenario(t, distant, 2, 100, 10, 10, 10, 10)
		s.tell(limitedBy(limit), func(v *vitals.Vitals, _ *simLog) {
			v.CPUShare = maybe.Of(0.9)
			v.RateLimit = 50
			v.ErrorRate = 0.1
			v.Retransmits = maybe.Of(0.2)
		})
		s.watch(300, func(g *report.Group) { s.want(g, report.OK) })
	}
}

func TestARecordThatIsDeadLetteredInGoodTimeIsNoFinding(t *testing.T) {
	s := newScenario(t, assess.Settings{Window: 30 * time.Second}, 2, 100, 10, 10, 10, 10)
	s.every = 1
	s.tell(blockedBy(4, 3, vitals.HeldRetrying))
	s.watch(30)
	s.logs[2].pinnedCommit = true
	s.at(s.now+4, func() { s.logs[2].pinnedCommit = false })
	s.want(s.watch(60, func(g *report.Group) { s.want(g, g.Status) }), report.OK)
}

func TestPoisonRecord(t *testing.T) {
	for held, step := range map[vitals.Held]string{
		vitals.HeldRetrying: "wait for the record", vitals.HeldNoProof: "GiveUpAfter", vitals.HeldManyFail: "dead shard",
		vitals.HeldNoDestination: "Set Source.DeadLetterTopic", vitals.HeldNoToken: "call Consumer.ReleaseHeld",
		vitals.HeldWriteFails: "Mend the dead-letter topic", 200: "headway skip",
	} {
		s := newScenario(t, distant, 2, 100, 10, 10, 10, 10)
		s.tell(blockedBy(7, 5, held))
		s.watch(60)
		s.logs[2].pinnedCommit = true
		g := s.watch(180)
		s.want(g, report.Stalled, report.PoisonRecord)
		f := g.Findings[0]
		says(t, f, "Offset 36600 of orders/2 has failed 7 times")
		says(t, f, step)
		if f.Offset != maybe.Of[int64](36600) || f.ScalingHelps ||
			!slices.Equal(f.Partitions, []report.PartitionRef{{Topic: "orders", Partition: 2}}) {
			t.Errorf("finding: %+v", f)
		}
		near(t, "lag", g.Lag, 1800, 0)
		near(t, "backlog", g.Backlog, 1, 0)
		near(t, "time lag", g.TimeLagSeconds, 180, 1)
		near(t, "output", g.OutPerSecond, 40, 0.1)
		near(t, "growth", g.GrowthPerSecond, 0, 0)
	}
}

func TestAHeldRecordIsNamedAtFirstLook(t *testing.T) {
	s := newScenario(t, distant, 1, 100, 10)
	s.tell(blockedBy(5, 5, vitals.HeldNoDestination))
	s.logs[0].pinnedCommit = true
	s.runUntil(5)
	s.want(s.glance(), report.Unknown, report.PoisonRecord)
	s.want(s.watch(50), report.Stalled, report.PoisonRecord)
}

func TestACommitThatIsWorkedAroundIsStillAStall(t *testing.T) {
	s := newScenario(t, distant, 1, 100, 10)
	s.tell()
	s.logs[0].pinnedCommit = true
	s.runUntil(5)
	g := s.watch(120)
	s.want(g, report.Stalled, report.GroupStalled)
	near(t, "output", g.OutPerSecond, 10, 0.1)
	says(t, g.Findings[0], "Set Config.Timeout")
}

func TestFinishedWorkCountsOnce(t *testing.T) {
	s := newScenario(t, distant, 1, 100, 10)
	s.tell()
	s.watch(60)
	s.logs[0].pinnedCommit = true
	s.watch(60)
	s.logs[0].blocked = true
	tell := s.edit
	s.edit = func(snap *snapshot.Snapshot) {
		if s.looks%2 == 1 {
			tell(snap)
		}
	}
	near(t, "output", s.watch(180).OutPerSecond, 0, 0)
}

func TestALoneFailingRecordIsNotTakenForAnOutage(t *testing.T) {
	s := newScenario(t, distant, 1, 100, 1)
	s.watch(60)
	s.logs[0].blocked = true
	s.tell(blockedBy(30, 0, vitals.HeldNoProof), func(v *vitals.Vitals, _ *simLog) { v.ErrorRate, v.LongestKey = 1, v.Buffered })
	g := s.watch(60)
	s.want(g, report.Stalled, report.PoisonRecord)
	if g.Findings[0].Certainty != report.Suspected {
		t.Error("nothing proves the record bad")
	}
}

func TestDownstreamOutage(t *testing.T) {
	for phrase, tell := range map[string]vitalsEdit{
		"has been open for 45s":      breakerOpen,
		"use headway skip":           breakerOpen,
		"return headway.Unavailable": func(v *vitals.Vitals, _ *simLog) { v.ErrorRate = 0.9 },
		"80% of the calls":           func(v *vitals.Vitals, _ *simLog) { v.ErrorRate = 0.8 },
	} {
		s := stopped(t)
		s.tell(tell, blockedBy(12, 0, vitals.HeldNoProof), func(v *vitals.Vitals, _ *simLog) { v.Retransmits = maybe.Of(0.07) })
		s.want(s.watch(10), report.OK)
		g := s.watch(60)
		s.want(g, report.Stalled, report.DownstreamOutage)
		says(t, g.Findings[0], phrase)
		says(t, g.Findings[0], "7% of TCP segments")
		if g.Findings[0].Certainty != report.Suspected {
			t.Error("the same record has failed twelve times, so the records may be at fault")
		}
	}
}

func TestAPauseIsEvidenceForAStall(t *testing.T) {
	s := stopped(t)
	s.tell(limitedBy(vitals.LimitPaused))
	g := s.watch(60)
	s.want(g, report.Stalled, report.GroupStalled)
	says(t, g.Findings[0], "call Resume")
}

func TestWhatLimitsAGroupThatFallsBehind(t *testing.T) {
	cpu := func(share float64) vitalsEdit {
		return func(v *vitals.Vitals, _ *simLog) { v.CPUShare = maybe.Of(share) }
	}
	writings := 0
	for name, c := range map[string]struct {
		limit  vitals.Limit
		tell   vitalsEdit
		cause  report.Cause
		phrase string
		helps  bool
	}{
		"saturated": {vitals.LimitSaturation, cpu(0.05), report.DownstreamSaturated, "40ms, against 10ms at best", false},
		"overloaded": {vitals.LimitOverload, func(v *vitals.Vitals, _ *simLog) {
			v.ErrorRate = 0.04
		}, report.DownstreamSaturated, "4% of the calls", false},
		"saturated, and probing now and then": {vitals.LimitSaturation, func(v *vitals.Vitals, _ *simLog) {
			writings++
			if writings/4%2 == 0 {
				v.Limit = vitals.LimitProbing
			}
		}, report.DownstreamSaturated, "no more throughput", false},
		"CPU unknown": {vitals.LimitSaturation, func(v *vitals.Vitals, _ *simLog) {
			v.CPUShare = maybe.Value[float64]{}
		}, report.DownstreamSaturated, "is not known", false},
		"busy, but waiting":     {vitals.LimitSaturation, cpu(0.5), report.DownstreamSaturated, "50% of its 2 processors", false},
		"out of CPU":            {vitals.LimitSaturation, cpu(0.97), report.CPUBound, "97% of its 2 processors", true},
		"out of CPU at the top": {vitals.LimitMaximum, cpu(0.97), report.CPUBound, "Add members", true},
		"competing for cores": {vitals.LimitSaturation, func(v *vitals.Vitals, _ *simLog) {
			v.CPUShare, v.CallsPerSecond = maybe.Of(0.45), 100
		}, report.CPUBound, "45% of its 2 processors", true},
		"one key": {vitals.LimitKeys, func(v *vitals.Vitals, _ *simLog) {
			v.LongestKey = 900
		}, report.HotKeyCause, "900 of the 1,000 records", false},
		"keys behind retries": {vitals.LimitKeys, func(v *vitals.Vitals, _ *simLog) {
			v.LongestKey, v.ErrorRate = 900, 0.4
		}, report.DownstreamOutage, "partly down", false},
		"a few keys": {vitals.LimitKeys, func(v *vitals.Vitals, _ *simLog) {
			v.LongestKey = 300
		}, report.Slowdown, "Use more keys", false},
		"a rate limit": {vitals.LimitRate, func(v *vitals.Vitals, _ *simLog) {
			v.RateLimit = 10
		}, report.RateLimited, "rate limit of 10/s", false},
		"at the maximum": {vitals.LimitMaximum, cpu(0.05), report.Slowdown, "Raise Config.MaxConcurrency", true},
		"a later limit":  {200, cpu(0.05), report.Slowdown, "Output fell", true},
		"all is well":    {vitals.LimitInput, cpu(0.05), report.Slowdown, "Output fell", true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, distant, 2, 100, 10, 10, 10, 10)
			s.watch(120)
			s.resize(2, 10)
			s.tell(limitedBy(c.limit), c.tell)
			s.watch(240)
			s.watch(30, func(g *report.Group) {
				s.want(g, report.FallingBehind, c.cause)
				says(t, g.Findings[0], c.phrase)
				if g.Findings[0].ScalingHelps != c.helps {
					t.Errorf("scaling_helps is %t", !c.helps)
				}
			})
		})
	}
}

func TestMoreMembersCannotHelpWithCPUOnceEachHasOnePartition(t *testing.T) {
	s := newScenario(t, distant, 2, 5, 10, 10)
	s.tell(limitedBy(vitals.LimitSaturation), func(v *vitals.Vitals, _ *simLog) { v.CPUShare = maybe.Of(1.0) })
	g := s.watch(240)
	s.want(g, report.FallingBehind, report.CPUBound, report.PartitionLimit)
	if g.Findings[0].ScalingHelps {
		t.Error("scaling is said to help")
	}
}

func TestOnlyBelievableVitalsAreEvidence(t *testing.T) {
	for name, c := range map[string]struct {
		tell vitalsEdit
		want report.Cause
	}{
		"a slow clock":            {clockOff(-90 * time.Second), report.DownstreamOutage},
		"a fast clock":            {clockOff(90 * time.Second), report.DownstreamOutage},
		"from the future":         {clockOff(time.Hour), report.GroupStalled},
		"from long ago":           {clockOff(-time.Hour), report.GroupStalled},
		"never rewritten":         {func(v *vitals.Vitals, _ *simLog) { v.WrittenAt = simTime(70) }, report.GroupStalled},
		"dated ahead to stay new": {func(v *vitals.Vitals, _ *simLog) { v.WrittenAt = simTime(150) }, report.GroupStalled},
		"more buffered than sent": {func(v *vitals.Vitals, _ *simLog) { v.Buffered = 1e6 }, report.GroupStalled},
		"a billion calls":         {func(v *vitals.Vitals, _ *simLog) { v.Running = 1e9 }, report.GroupStalled},
		"a blocker past the end": {func(v *vitals.Vitals, log *simLog) {
			*v = vitals.Vitals{
				WrittenAt: v.WrittenAt, Blocker: maybe.Some(vitals.Blocker{Offset: log.end, Attempts: 50, Held: vitals.HeldNoToken}),
			}
		}, report.GroupStalled},
		"claiming to be fine": {func(v *vitals.Vitals, log *simLog) {
			*v = vitals.Vitals{WrittenAt: v.WrittenAt, Limit: vitals.LimitInput, Finished: log.end - log.committed - 1}
		}, report.GroupStalled},
	} {
		t.Run(name, func(t *testing.T) {
			s := stopped(t)
			s.tell(breakerOpen, c.tell)
			g := s.watch(90)
			s.want(g, report.Stalled, c.want)
			near(t, "backlog", g.Backlog, 3600, 0)
		})
	}
}

func TestWithoutMembersOnlyTheFinishedOffsetsCount(t *testing.T) {
	s := newScenario(t, distant, 1, 100, 10)
	s.tell(breakerOpen, blockedBy(9, 5, vitals.HeldNoDestination))
	s.watch(60)
	s.logs[0].pinnedCommit = true
	s.watch(10)
	s.resize(0, 0)
	g := s.watch(120)
	s.want(g, report.Stalled, report.NoConsumers)
	near(t, "backlog", g.Backlog, 1201, 0)
}

func TestBacklogLeavesOutWhatIsFinished(t *testing.T) {
	// The commit is at 36,000, and the log ends at 37,000.
	var scattered []offsets.Range
	for from := int64(36001); from < 36800; from += 2 {
		scattered = append(scattered, offsets.Range{From: from, To: from + 1})
	}
	const short = 120 // Characters: room for some of them.
	for name, c := range map[string]struct {
		finished    []offsets.Range
		claimed     int64
		limit       int
		start       int64
		pending     maybe.Value[int64]
		least, most int64
	}{
		"listed":                   {finished: scattered, claimed: 400, least: 600, most: 600},
		"claimed but not listed":   {finished: scattered, claimed: 900, least: 600, most: 600},
		"cut short":                {finished: scattered, claimed: 400, limit: short, least: 600, most: 600},
		"cut short and impossible": {finished: scattered, claimed: 990, limit: short, least: 800, most: 900},
		"past the end":             {finished: []offsets.Range{{From: 36001, To: 37001}}, least: 1000, most: 1000},
		"partly expired":           {finished: []offsets.Range{{From: 36001, To: 36600}}, start: 36500, least: 400, most: 400},
		"markers, counted as well": {
			finished: []offsets.Range{{From: 36001, To: 36600}}, pending: maybe.Of[int64](500), least: 401, most: 401,
		},
	} {
		s := newScenario(t, distant, 1, 100, 10)
		s.logs[0].blocked, s.logs[0].start = true, c.start
		s.runUntil(100)
		s.edit = func(snap *snapshot.Snapshot) {
			position := &snap.Groups[0].Positions[0]
			position.Pending = c.pending
			writeNote(position, commitnote.Note{
				Finished: c.finished, Vitals: maybe.Some(vitals.Vitals{WrittenAt: snap.At, Finished: c.claimed}),
			}, cmp.Or(c.limit, commitnote.MaxLength))
		}
		g := s.glance()
		if backlog := g.Backlog.Or(-1); backlog < c.least || backlog > c.most || g.Lag != maybe.Of[int64](1000) {
			t.Errorf("%s: the backlog is %d of a lag of %v, want %d to %d", name, backlog, g.Lag, c.least, c.most)
		}
	}
}
