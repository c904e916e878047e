package alert

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headway/headway/internal/monitor/report"
)

// joined is a round in which some groups share a broker, beside others.
func joined(members []report.Group, others ...report.Group) report.Report {
	c := report.SharedCause{
		ID: "broker/2", Cluster: "default", Kind: report.SharedBroker, Name: "2", Certainty: report.Suspected, Count: len(members),
		Summary: "Broker 2 <!channel> is down", Evidence: []string{"It does not answer"}, Advice: "Mend it.",
	}
	for _, g := range members {
		g.SharedCause = c.ID
		others, c.Groups = append(others, g), append(c.Groups, g.Name)
	}
	return report.Report{Groups: others, SharedCauses: []report.SharedCause{c}}
}

func groupsOf(members ...report.Group) []report.Group { return members }

func slipping(name string) report.Group { return found(late(name, 20), report.FallingBehind) }

func wantShared(t *testing.T, m message, groups ...string) {
	t.Helper()
	if c := m.SharedCause; c == nil || c.ID != "broker/2" || !slices.Equal(c.Groups, groups) {
		t.Fatalf("the cause is %+v, want broker/2 with %q", c, groups)
	}
	for _, name := range groups {
		if !strings.Contains(m.Text, "`"+name+"`") || strings.Contains(m.Text, "<!") {
			t.Errorf("the text leaves out %s, or mentions someone:\n%s", name, m.Text)
		}
	}
}

func TestASharedCauseOpensAndClosesInOneMessage(t *testing.T) {
	withStore(t, func(t *testing.T, r *rig) {
		r.rounds(3, of(stalled("a"), healthy("b"), healthy("c"))) // The first alerts before anything is joined.
		r.rounds(1, joined(groupsOf(stalled("a"), slipping("b"), slipping("c"))))
		r.rounds(3, joined(groupsOf(stalled("a"), stalled("b"), stalled("c"))))
		r.wantMessages()
		r.rounds(1, joined(groupsOf(stalled("a"), stalled("b"), stalled("c"))))
		opening := r.wantMessages("opened 3")[0]
		wantShared(t, opening, "a", "b", "c")
		r.wantAlerts("+HeadwayGroupStalled a", "+HeadwayGroupStalled b", "+HeadwayGroupStalled c")
		if a := r.held["HeadwayGroupStalled a"]; a.Annotations["shared_cause"] != "broker/2" || len(a.Labels) != 5 {
			t.Errorf("Alertmanager has %+v", a)
		}

		r.rounds(10, joined(groupsOf(stalled("b"), stalled("c")), healthy("a")))
		r.kill(time.Second)
		r.rounds(calmRounds+2, of(healthy("a"), healthy("b"), healthy("c")))
		closing := r.wantMessages("closed 3")[0]
		wantShared(t, closing, "a", "b", "c")
		for i, in := range closing.Incidents {
			if in.IncidentID != opening.Incidents[i].IncidentID || in.IncidentID == closing.Incidents[(i+1)%3].IncidentID {
				t.Errorf("%+v was opened as %+v", in, opening.Incidents[i])
			}
		}
	})
}

func TestTheWaitForStragglersIsBoundedAndDelaysNobodyElse(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		seen := joined(groupsOf(stalled("a"), slipping("b")), stalled("lone"))
		r.rounds(4, seen)
		if m := r.wantMessages("opened 1")[0]; m.SharedCause != nil || *m.Incidents[0].Group != "lone" {
			t.Fatalf("got %+v", m)
		}
		r.rounds(3, seen)
		r.wantMessages()
		r.rounds(1, seen) // Six rounds after it opened.
		wantShared(t, r.wantMessages("opened 1")[0], "a")
		r.rounds(5, joined(groupsOf(stalled("a"), stalled("b")), stalled("lone")))
		if m := r.wantMessages("opened 1")[0]; !strings.Contains(m.Text, "More of the same cause") {
			t.Errorf("the straggler is told as\n%s", m.Text)
		}
	})
}

func TestNoWaitForStragglersOutlastsAnObjective(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		urgent := found(late("a", 275), report.Stalled, report.GroupStalled)
		r.rounds(4, joined(groupsOf(urgent, slipping("b"))))
		r.wantMessages("opened 1")
	})
}

func TestAHeldOpeningSurvivesAKill(t *testing.T) {
	withStore(t, func(t *testing.T, r *rig) {
		r.rounds(5, joined(groupsOf(stalled("a"), slipping("b"))))
		r.wantMessages()
		r.kill(time.Second)
		r.rounds(10, of(stalled("a"), slipping("b"))) // The new run has not seen the onset.
		wantShared(t, r.wantMessages("opened 1")[0], "a")
	})
}

func TestTheMonitorsWarningNamesTheBrokerAndTheGroupsOutOfSight(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		quiet := unreadable("quiet", report.Unreachable)
		quiet.Alerts = report.NoAlerts
		r.rounds(9, joined(groupsOf(stalled("a"), unreadable("b", report.Unreachable), quiet), healthy("well")))
		m := r.wantMessages("opened 2")[0]
		wantShared(t, m, "a", "b")
		if strings.Contains(m.Text, "quiet") || !strings.Contains(m.Text, "Broker 2") {
			t.Error(m.Text)
		}
		r.rounds(calmRounds, of(healthy("a"), healthy("b"), healthy("well")))
		wantShared(t, r.wantMessages("closed 2")[0], "a")
	})
}

func TestAnOwnerHearsOnlyOfItsPartInASharedCause(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		var bodies []string
		r.config.Owners = map[string]string{"pay": "http://pay.test/"}
		r.configure()
		r.answerWith(func(request *http.Request) (*http.Response, error) {
			if request.URL.Host != "pay.test" {
				return nil, nil //nolint:nilnil // The rig answers.
			}
			var body json.RawMessage
			err := json.NewDecoder(request.Body).Decode(&body)
			r.mu.Lock()
			defer r.mu.Unlock()
			bodies = append(bodies, string(body))
			return answer(http.StatusOK, nil), err
		})
		own := stalled("billing")
		own.Owner = "pay"
		r.rounds(4, joined(groupsOf(own, stalled("foreign-1"), slipping("foreign-2"), unreadable("foreign-3", report.Unreachable))))
		r.wantMessages() // Only the general webhook waits for the straggler.
		r.mu.Lock()
		defer r.mu.Unlock()
		if len(bodies) != 1 || strings.Contains(bodies[0], "foreign") ||
			!strings.Contains(bodies[0], `"group_count":4,"groups":["billing"]`) {
			t.Errorf("the owner got %q", bodies)
		}
	})
}

func TestAGroupThatOutlastsASharedCauseIsHeardOf(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.rounds(6, joined(groupsOf(stalled("a"), stalled("b"), stalled("c"))))
		r.wantMessages("opened 3")
		r.rounds(7, of(healthy("a"), healthy("b"), stalled("c")))
		m := r.wantMessages("cause_changed 1")[0]
		if in := m.Incidents[0]; m.SharedCause != nil || *in.Group != "c" || in.PreviousCause != "broker/2" {
			t.Errorf("got %+v", m)
		}
		r.rounds(calmRounds, of(healthy("a"), healthy("b"), stalled("c")))
		wantShared(t, r.wantMessages("closed 2")[0], "a", "b")
	})
}

func TestAGroupThatGetsWorseForItsOwnReasonPagesAloneAndOnce(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		rest := groupsOf(late("b", 250), late("c", 250))
		r.rounds(6, joined(append(groupsOf(late("a", 250)), rest...)))
		r.wantMessages("opened 3")
		r.rounds(15, joined(rest, found(late("a", 250), report.Stalled, report.PoisonRecord)))
		if m := r.wantMessages("escalated 1")[0]; m.SharedCause != nil || m.Incidents[0].Cause != "poison_record" {
			t.Errorf("got %+v", m)
		}
	})
}

func TestAClosingSaysWhatIsStillOpenAndHoldsNoRelapseBack(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		rest := groupsOf(stalled("b"), stalled("c"))
		r.rounds(6, joined(append(groupsOf(stalled("a")), rest...)))
		r.wantMessages("opened 3")
		r.rounds(calmRounds, joined(rest, healthy("a")))
		r.wantMessages()
		r.rounds(5, joined(rest, stalled("a")))
		m := r.wantMessages("closed 1", "opened 1")[0]
		if m.SharedCause.StillOpen != 2 || !strings.Contains(m.Text, "2 incidents are still open") {
			t.Errorf("got %+v", m)
		}
		r.rounds(2, joined(append(groupsOf(stalled("a")), rest...)))
		r.rounds(calmRounds+closingWaitRounds, joined(rest, healthy("a")))
		r.wantMessages("closed 1")
	})
}

func TestTheMessageOfASharedCauseIsBounded(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		var members []report.Group
		for i := range 300 {
			members = append(members, stalled(fmt.Sprint(strings.Repeat("<", 200), i)))
		}
		r.rounds(6, joined(members))
		m := r.wantMessages("opened 300")[0]
		if len(m.Text) > longestText || len(m.SharedCause.Groups) != report.MostSharedGroups || !strings.Contains(m.Text, " more") {
			t.Errorf("%d groups, and %d bytes:\n%s", len(m.SharedCause.Groups), len(m.Text), m.Text)
		}
	})
}
