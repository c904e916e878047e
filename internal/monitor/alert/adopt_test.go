package alert

import (
	"testing"
	"time"

	"github.com/headway/headway/internal/monitor/report"
)

// sendAs puts a stall in Alertmanager as another monitor of the same name would.
func (r *rig) sendAs(clusterID, group string) subject {
	s := subject{ID: report.ID{Cluster: "default", Name: group}, clusterID: clusterID}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hold(posted(&alert{subject: s, rule: ruleNamed("HeadwayGroupStalled"), startedAt: time.Now()}, "", time.Now()))
	return s
}

func TestAlertsOfAnotherClusterOfTheSameNameAreLeftAlone(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.sendAs("two", "a")
		r.sendAs("two", "unlisted")
		r.wantAlerts("+HeadwayGroupStalled a@two", "+HeadwayGroupStalled unlisted@two")
		r.restart(time.Second)
		r.clusterID = ""
		r.rounds(30, report.Report{Problems: problem(report.Unreachable)})
		r.clusterID = "one"
		r.rounds(3, of(stalled("a")))
		r.rounds(60, of(healthy("a")))
		r.wantAlerts("+HeadwayMonitorBlind problem@", "-HeadwayMonitorBlind problem@", "+HeadwayGroupStalled a", "-HeadwayGroupStalled a")
	})
}

func TestAlertsWithoutAClusterIDCloseOnlyOnceNobodySendsThem(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		left := r.sendAs("", "left")
		r.sendAs("", "live")
		r.wantAlerts("+HeadwayGroupStalled left@", "+HeadwayGroupStalled live@")
		r.restart(time.Second)
		run := func(seen report.Report) {
			for range 6 {
				r.rounds(6, seen)
				r.sendAs("", "live")
			}
		}
		run(of(stalled("left"), healthy("live")))
		r.wantAlerts("+HeadwayGroupStalled left")
		r.wantMessages("opened 1")

		run(of(healthy("left"), healthy("live")))
		r.wantAlerts("-HeadwayGroupStalled left", "-HeadwayGroupStalled left@")
		if told := r.wantMessages("closed 2")[0].Incidents; told[0].ID != left.id("") && told[1].ID != left.id("") {
			t.Errorf("no closing has the ID that the incident opened with: %+v", told)
		}
	})
}

func TestBlindnessIsToldOnceThoughTheIDIsLearnedMeanwhile(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		for _, r.clusterID = range []string{"", "one"} {
			r.rounds(10, of(unreadable("a", report.Denied)))
		}
		r.rounds(calmRounds, of(healthy("a")))
		r.wantAlerts("+HeadwayMonitorBlind problem@", "-HeadwayMonitorBlind problem@")
		r.wantMessages("opened 1", "closed 1")
	})
}

func TestAnotherClusterUnderTheNameIsNoRecovery(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.rounds(5, of(stalled("a")))
		r.clusterID = "two"
		r.rounds(3, of(healthy("a")))
		if closing := r.wantMessages("opened 1", "closed 1")[1].Incidents[0]; closing.Summary != "The cluster is no longer watched" {
			t.Errorf("the closing is %+v", closing)
		}
	})
}

func TestMonitorsThatStartBlindDoNotShareAnAlert(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.clusterID = ""
		for _, address := range []string{"eu:9092", "eu:9092", "us:9092"} {
			r.restart(time.Second)
			r.rounds(3, report.Report{Problems: []report.Problem{{Kind: report.Unreachable, Message: "cannot connect to " + address}}})
		}
		r.clusterID = "one"
		r.rounds(8, of(healthy("a")))
		r.wantAlerts("+HeadwayMonitorBlind problem@", "+HeadwayMonitorBlind problem@", "-HeadwayMonitorBlind problem@")
	})
}
