package assess_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/vitals"
)

func TestARelaysFindingsHaveNoGoNames(t *testing.T) {
	goName := regexp.MustCompile(`\b(Config|Source|headway)\.[A-Z]|\b[A-Z][a-z]+([A-Z][a-z]+)+\b|\b(Permanent|Unavailable|Pause)\b`)
	check := func(s *scenario, vitalsEdits ...vitalsEdit) {
		t.Helper()
		s.tell(append(vitalsEdits, asRelay)...)
		findings := s.watch(240).Findings
		if len(findings) == 0 {
			t.Error("there is no finding to check")
		}
		for _, f := range findings {
			text := strings.Join(append([]string{f.Summary, f.Advice}, f.Evidence...), "\n")
			if name := goName.FindString(text); name != "" {
				t.Errorf("%s speaks of %s:\n%s", f.Cause, name, text)
			}
		}
	}
	for failure := range vitals.FailurePermanent + 1 {
		for _, partial := range []bool{false, true} {
			failing := func(v *vitals.Vitals, _ *simLog) {
				v.ErrorRate = 0.9
				v.Failures = maybe.Some(vitals.Failures{Commonest: failure, Partial: partial})
			}
			check(stopped(t), failing)
			check(stopped(t), failing, breakerOpen, blockedBy(12, 0, vitals.HeldNoProof))
		}
	}
	for held := range vitals.HeldWriteFails + 2 {
		check(stopped(t), blockedBy(7, 5, held))
	}
	for limit := range vitals.LimitPaused + 1 {
		check(stopped(t), limitedBy(limit))
		for _, longestKey := range []int{1, 900} {
			slow := newScenario(t, distant, 2, 10, 10, 10, 10, 10)
			check(slow, limitedBy(limit), func(v *vitals.Vitals, _ *simLog) { v.RateLimit, v.LongestKey = 10, longestKey })
		}
	}
}

func TestARelaysFindingsQuoteNamesAsTheyAre(t *testing.T) {
	const clientID = "auth.SessionTimeout"
	s := stopped(t)
	s.tell(asRelay, limitedBy(vitals.LimitPaused))
	writeNotes := s.edit
	s.edit = func(snap *snapshot.Snapshot) {
		writeNotes(snap)
		snap.Groups[0].Members[0].ClientID = clientID
	}
	g := s.watch(60)
	s.want(g, report.Stalled, report.GroupStalled)
	says(t, g.Findings[0], "A request has paused "+clientID)
	says(t, g.Findings[0], "POST /api/v1/resume")
}
