package alert

import (
	"slices"
	"strings"
	"testing"

	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/silence"
	"github.com/headway/headway/internal/store"
)

var teamA = report.Team{Owner: "a"}

func (r *rig) silence(duration, comment string) (id string) {
	r.t.Helper()
	receipt, err := r.board.AddSilence(&silence.Request{Group: new("billing"), Duration: duration, Comment: comment, Author: "ops"})
	if err != nil {
		r.t.Fatal(err)
	}
	return receipt.ID
}

func (r *rig) endSilence(id string) {
	r.t.Helper()
	if _, err := r.board.EndSilence(id); err != nil {
		r.t.Fatal(err)
	}
}

// wantSilences checks that there is one incident, a critical one, and what its timeline says of silences.
func (r *rig) wantSilences(want ...report.EventKind) {
	r.t.Helper()
	all, _ := r.board.Incidents().List(r.t.Context(), incident.Query{Group: "billing"})
	if len(all) != 1 || all[0].Severity != "critical" {
		r.t.Fatalf("the incidents are %+v, want a critical one", all)
	}
	d, _ := r.board.Incidents().Get(r.t.Context(), all[0].ID)
	var got []report.EventKind
	for _, e := range d.Timeline {
		if e.Kind == incident.Silenced || e.Kind == incident.SilenceEnded {
			got = append(got, e.Kind)
		}
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("the timeline is %+v, want %v in it", d.Timeline, want)
	}
}

func TestTroubleThatOutlastsASilenceIsAnnounced(t *testing.T) {
	withTeams(t, true, func(_ *testing.T, r *teamRig) {
		r.silence("3m", "moving")
		r.stall(teamA)
		r.restart(interval)
		r.stall(teamA)
		r.want("")
		r.stall(teamA)
		r.want("critical/a/", "a opened critical", "hook opened critical")
		r.mend(teamA)
		r.want("", "a closed critical", "hook closed critical")
		r.wantSilences(incident.Silenced, incident.SilenceEnded)
	})
}

func TestASilenceWithdrawsWhatWasAnnounced(t *testing.T) {
	withTeams(t, true, func(_ *testing.T, r *teamRig) {
		lowered := report.Team{Owner: "a", Alerts: report.WarningAlerts}
		r.stall(lowered)
		r.want("warning/a/", "a opened warning", "hook opened warning")
		id := r.silence("1d", "moving")
		r.stall(lowered)
		r.want("", "a withdrawn", "hook withdrawn")
		r.stall(teamA) // It would have been an escalation.
		r.want("")
		r.endSilence(id)
		r.stall(teamA)
		r.want("critical/a/", "a opened critical", "hook opened critical")
		r.silence("2d", "still moving")
		r.mend(teamA)
		r.want("", "a withdrawn", "hook withdrawn")
		r.wantSilences(incident.Silenced, incident.SilenceEnded, incident.Silenced)
	})
}

func TestTheEndOfASilenceWakesNobodyForTroubleThatIsOver(t *testing.T) {
	for name, returns := range map[string]bool{"for good": false, "for a moment": true} {
		t.Run(name, func(t *testing.T) {
			withTeams(t, true, func(_ *testing.T, r *teamRig) {
				id := r.silence("1h", "moving")
				r.stall(report.Team{})
				r.rounds(2, of(healthy("billing")))
				r.endSilence(id)
				r.rounds(4, of(healthy("billing")))
				r.want("")
				if returns {
					r.stall(report.Team{})
					r.want("critical//", "hook opened critical")
				} else {
					r.mend(report.Team{})
					r.want("")
				}
				r.wantSilences(incident.Silenced, incident.SilenceEnded)
			})
		})
	}
}

func TestASilenceReachesAnUnlistedGroupAndHidesNoBlindness(t *testing.T) {
	withTeams(t, true, func(_ *testing.T, r *teamRig) {
		r.stall(teamA)
		r.want("critical/a/", "a opened critical", "hook opened critical")
		r.restart(interval)
		down := report.Report{Problems: problem(report.Unreachable)}
		r.rounds(1, down)
		r.silence("1h", "the brokers are being moved")
		r.rounds(20, down)
		r.want("critical//", "a withdrawn", "hook opened critical", "hook withdrawn")
	})
}

func TestASilencesClosingSaysThatItIsNoRecovery(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.stop()
		r.store = store.Open(store.Config{}, r.alerter.log)
		defer func() { r.stop(); r.store.Close() }()
		r.start()
		r.rounds(8, of(stalled("billing")))
		r.wantMessages("opened 1")
		r.silence("1h", "<!channel>\nmoving")
		r.rounds(4, of(stalled("billing")))
		text := r.wantMessages("closed 1")[0].Text
		if !strings.Contains(text, "Silenced by ops until 2000-01-01 01:01:20 UTC (&lt;!channel&gt; moving). The incident is not over.") {
			t.Errorf("Slack is told %s", text)
		}
	})

	var n update
	in := &tracked{conditions: []*condition{{open: true, alert: alert{rule: overRule, details: details{summary: "It is late"}}}}}
	s := report.Silence{ID: "x", Comment: "moving"}
	in.reassign(report.Team{Silence: s}, s.StartedAt, &n)
	if len(n.closed) != 1 || n.closed[0].summary != s.Sentence()+". The incident is not over: It is late" {
		t.Errorf("Alertmanager is told %+v", n.closed)
	}
}
