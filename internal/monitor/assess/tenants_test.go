package assess_test

import (
	"testing"
	"time"

	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/pressure"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/offsets"
	"github.com/headway/headway/internal/vitals"
)

// tenancy is a scenario in which a tenant with one record in ten is left behind on every partition.
type tenancy struct {
	*scenario
	// state has the counts and flags of the next notes, and say changes the rest of their vitals.
	state vitals.Tenants
	say   vitalsEdit
	// drain is by how many offsets a second the commit moves. With silent, the last notes stay.
	drain  float64
	silent bool
	last   [4]snapshot.Position
}

func leaveBehind(t *testing.T, settings assess.Settings, state vitals.Tenants) *tenancy {
	t.Helper()
	s := &tenancy{scenario: newScenario(t, settings, 2, 100, 10, 10, 10, 10), state: state, say: func(*vitals.Vitals, *simLog) {}}
	s.tell()
	s.watch(180)
	for _, log := range s.logs {
		log.pinnedCommit = true
	}
	s.edit = func(snap *snapshot.Snapshot) {
		for i, log := range s.logs {
			p := &snap.Groups[0].Positions[i]
			if s.silent {
				p.Metadata, p.SameLogTo = s.last[i].Metadata, s.last[i].SameLogTo
				continue
			}
			s.write(snap, p, log)
			s.last[i] = *p
			log.committed = min(int64(log.read), log.committed+int64(s.drain*s.every))
			log.pinnedCommit = log.pinnedCommit && (s.drain == 0 || log.committed < int64(log.read))
		}
	}
	return s
}

func (s *tenancy) write(snap *snapshot.Snapshot, p *snapshot.Position, log *simLog) {
	v := vitals.Vitals{WrittenAt: snap.At, CallsPerSecond: 18, Concurrency: 16, Limit: vitals.LimitInput, Processors: 2}
	var note commitnote.Note
	if told, front := s.state, int64(log.read); log.pinnedCommit {
		if told.Front = front; front < log.end {
			told.FrontPublished = simTime(log.arrivalOf(front))
		}
		if !told.Proving {
			told.Records = (front - log.committed + 9) / 10
			v.Finished = front - log.committed - told.Records
		}
		if told.Down > 0 {
			blockedBy(30, 0, vitals.HeldManyFail)(&v, log)
			failingBy(vitals.FailureUnavailable, vitals.Failures{Outage: 40, Partial: true, Share: 0.1})(&v, log)
		}
		v.Tenants = maybe.Some(told)
		note.Behind = &offsets.Behind{
			From: log.committed, To: front, Cursors: []offsets.Cursor{{Tenant: 1, From: log.committed}},
			Finished: []offsets.Range{{From: log.committed, To: front}},
		}
	}
	s.say(&v, log)
	var described commitnote.Log
	described.History.Extend(int64(log.read), 0)
	note.Log, note.Vitals, p.SameLogTo = maybe.Some(described), maybe.Some(v), note.End()
	p.Metadata, _ = commitnote.Encode(commitnote.Place{Topic: p.Topic, Partition: p.Partition, Commit: log.committed}, note, 4000)
}

func (s *tenancy) block(blocked bool) {
	for _, log := range s.logs {
		log.blocked = blocked
	}
}

func gateWait(t *testing.T, g *report.Group) float64 {
	t.Helper()
	got, err := pressure.Of(g, "orders")
	if err != nil {
		t.Fatal(err)
	}
	return got.WaitSeconds
}

func TestATenantsOutageFromItsStartToItsEnd(t *testing.T) {
	s := leaveBehind(t, assess.Settings{}, vitals.Tenants{Down: 1})
	s.watch(50)
	s.want(s.watch(10), report.Stalled, report.TenantOutage, report.ObjectiveRisk)
	s.watch(300)
	g := s.watch(3240, func(g *report.Group) {
		s.want(g, report.Stalled, report.TenantOutage)
		advisesNoReplicas(t, g)
		if wait := gateWait(t, g); wait > 1 || !g.Urgent {
			t.Fatalf("the gate sees a wait of %v s; urgent: %t", wait, g.Urgent)
		}
	})
	near(t, "time lag", g.TimeLagSeconds, 3600, 1)
	near(t, "backlog", g.Backlog, 14400, 10)
	near(t, "their time lag", g.Tenants.LeftBehind.TimeLagSeconds, 3600, 1)
	near(t, "their backlog", g.Tenants.LeftBehind.Backlog, 14400, 10)
	near(t, "the others' time lag", g.Tenants.Others.TimeLagSeconds, 0, 1)
	near(t, "output", g.OutPerSecond, 36, 0.5)
	near(t, "growth", g.GrowthPerSecond, 4, 0.2)
	says(t, g.Findings[0], "1 tenant is down")

	s.state, s.drain = vitals.Tenants{Flooding: 1}, 70
	s.watch(70, func(g *report.Group) { s.want(g, g.Status, report.TenantOutage) })
	g = s.watch(230, func(g *report.Group) {
		s.want(g, report.CatchingUp, report.TenantOutage)
		advisesNoReplicas(t, g)
	})
	says(t, g.Findings[0], "has recovered")
	near(t, "catch-up", g.CatchUpSeconds, 300, 20)
	s.watch(330, func(g *report.Group) {
		if len(g.Findings) > 0 && g.Findings[0].Cause != report.TenantOutage {
			t.Fatalf("at %.0f s: %v", s.now, summaries(g))
		}
	})
	if g = s.watch(20); g.Status != report.OK || g.Tenants != nil || len(g.Findings) > 0 {
		t.Errorf("it ends %s with %v and %+v", g.Status, summaries(g), g.Tenants)
	}
}

func TestAHandOverDoesNotChangeATenantsCause(t *testing.T) {
	s := leaveBehind(t, distant, vitals.Tenants{Down: 1})
	s.watch(600)
	same := func(g *report.Group) {
		s.want(g, report.Stalled, report.TenantOutage)
		if g.OutPerSecond.Or(0) > 200 {
			t.Fatalf("output is %v", g.OutPerSecond)
		}
	}
	s.restart(s.members[0], 1)
	s.state = vitals.Tenants{Proving: true}
	s.block(true)
	g := s.watch(120, same)
	says(t, g.Findings[0], "rereading")
	near(t, "the others' time lag", g.Tenants.Others.TimeLagSeconds, 120, 10)
	s.state = vitals.Tenants{Flooding: 1}
	s.block(false)
	s.watch(20, same)
	s.state = vitals.Tenants{Down: 1}
	s.watch(300, same)
}

func TestARestartOfAllMembersDoesNotChangeATenantsCause(t *testing.T) {
	s := leaveBehind(t, distant, vitals.Tenants{Down: 1})
	s.watch(600)
	same := func(g *report.Group) { s.want(g, g.Status, report.TenantOutage) }
	s.silent = true
	s.resize(0, 0)
	if g := s.watch(20, same); g.Status == report.OK || g.Tenants.Others.TimeLagSeconds.Known() {
		t.Errorf("with no members it is %s, with %+v", g.Status, g.Tenants)
	}
	s.silent = false
	s.resize(2, 100)
	s.watch(200, same)
}

func TestATenantsFlood(t *testing.T) {
	for limit, helps := range map[vitals.Limit]bool{vitals.LimitMaximum: true, vitals.LimitSaturation: false} {
		s := leaveBehind(t, distant, vitals.Tenants{Flooding: 1})
		s.drain, s.say = 2, limitedBy(limit)
		s.watch(120)
		g := s.watch(900, func(g *report.Group) { s.want(g, report.FallingBehind, report.TenantFlood) })
		if g.Findings[0].ScalingHelps != helps || (g.Scale.Replicas.Or(0) > 2) != helps || gateWait(t, g) > 1 {
			t.Errorf("at limit %d the advice is %+v, for %+v", limit, g.Scale, g.Findings[0])
		}
		s.drain = 25
		s.watch(130)
		s.watch(200, func(g *report.Group) {
			s.want(g, report.CatchingUp, report.TenantFlood)
			if g.Scale.Replicas.Or(0) < 2 {
				t.Fatalf("the advice is %+v", g.Scale)
			}
		})
	}
}

func TestEveryoneElsesTroubleIsNamedBesideATenantsOutage(t *testing.T) {
	for name, c := range map[string]struct {
		stage  func(*tenancy)
		causes []report.Cause
	}{
		"overload": {func(s *tenancy) { s.resize(2, 10) }, []report.Cause{report.Slowdown, report.TenantOutage}},
		"a stuck partition": {
			func(s *tenancy) { s.logs[1].blocked = true }, []report.Cause{report.StuckPartition, report.TenantOutage},
		},
		"all tenants fail": {func(s *tenancy) { s.say = breakerOpen; s.block(true) }, []report.Cause{report.DownstreamOutage}},
		"the members die":  {func(s *tenancy) { s.silent = true; s.resize(0, 0) }, []report.Cause{report.NoConsumers}},
		"the members hang": {func(s *tenancy) { s.silent = true; s.block(true) }, []report.Cause{report.GroupStalled}},
	} {
		t.Run(name, func(t *testing.T) {
			s := leaveBehind(t, distant, vitals.Tenants{Down: 1})
			s.watch(1800)
			c.stage(s)
			g := s.watch(240)
			s.want(g, report.Stalled, c.causes...)
			if wait := gateWait(t, g); wait > 300 {
				t.Errorf("the gate sees a wait of %v s, which is the tenant's", wait)
			}
			if others := g.Tenants.Others; others.TimeLagSeconds.Known() == s.silent || others.Backlog.Known() == s.silent {
				t.Errorf("everyone else: %+v", others)
			}
		})
	}
}

func TestATenantBehindItsOwnBadRecordIsNoOutage(t *testing.T) {
	s := leaveBehind(t, distant, vitals.Tenants{Blocked: 1})
	s.say = blockedBy(5, 5, vitals.HeldNoDestination)
	s.want(s.watch(300), report.Stalled, report.PoisonRecord)
}

func TestRetentionThreatensThoseLeftBehind(t *testing.T) {
	s := leaveBehind(t, distant, vitals.Tenants{Down: 1})
	s.topic.RetentionTime = maybe.Of(2 * time.Hour)
	s.want(s.watch(600), report.Stalled, report.TenantOutage)
	g := s.watch(6000)
	s.want(g, report.Stalled, report.TenantOutage, report.RetentionRisk)
	says(t, g.Findings[1], "left behind")
	near(t, "data loss", g.DataLossInSeconds, 600, 1)
}

func TestAFrontThatFallsBackIsNoRewind(t *testing.T) {
	s := leaveBehind(t, distant, vitals.Tenants{Down: 1})
	s.watch(600)
	s.edit = func(*snapshot.Snapshot) {} // Another client has taken over.
	for _, log := range s.logs {
		log.read, log.pinnedCommit = float64(log.committed), false
	}
	s.watch(300, func(g *report.Group) {
		if eventsOf(g, report.Rewound) > 0 || g.Tenants != nil {
			t.Fatalf("at %.0f s: %v, %+v", s.now, g.Events, g.Tenants)
		}
	})
}
