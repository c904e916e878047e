package alert

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/store"
)

// teamRig adds two owners' webhooks, and an Alertmanager that tells alerts apart by all their labels, as the real one does.
type teamRig struct {
	*rig
	heard  []string
	firing map[string]postedAlert
}

func withTeams(t *testing.T, keeps bool, test func(*testing.T, *teamRig)) {
	t.Helper()
	withRig(t, func(t *testing.T, plain *rig) {
		r := &teamRig{rig: plain, firing: map[string]postedAlert{}}
		r.stop()
		r.config.Owners = map[string]string{"a": "http://a.test/secret", "b": "http://b.test/secret"}
		r.answerWith(r.receive)
		if keeps {
			r.store = store.Open(store.Config{Retention: store.DefaultRetention}, slog.New(slog.DiscardHandler))
			defer func() { r.stop(); r.store.Close() }()
		}
		r.start()
		test(t, r)
	})
}

func (r *teamRig) receive(request *http.Request) (*http.Response, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case request.Method == http.MethodGet:
		return answer(http.StatusOK, slices.Collect(maps.Values(r.firing))), nil
	case request.URL.Path == alertsPath:
		var alerts []postedAlert
		err := json.NewDecoder(request.Body).Decode(&alerts)
		for _, a := range alerts {
			key := fmt.Sprint(a.Labels)
			if a.UpdatedAt = time.Now(); a.EndsAt.After(a.UpdatedAt) {
				r.firing[key] = a
			} else {
				delete(r.firing, key)
			}
		}
		return answer(http.StatusOK, nil), err
	}
	var m message
	err := json.NewDecoder(request.Body).Decode(&m)
	for _, in := range m.Incidents {
		what := string(m.State) + " " + string(in.Severity)
		if in.Ongoing {
			what = "withdrawn"
		}
		r.heard = append(r.heard, strings.TrimSuffix(request.URL.Host, ".test")+" "+what)
	}
	return answer(http.StatusOK, nil), err
}

// want checks the one alert that fires, as "severity/owner/tier", and what the webhooks heard since it was last called.
func (r *teamRig) want(firing string, heard ...string) {
	r.t.Helper()
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	var got []string
	for _, a := range r.firing {
		got = append(got, a.Labels["severity"]+"/"+a.Labels["owner"]+"/"+a.Labels["tier"])
	}
	if slices.Sort(r.heard); strings.Join(got, " ") != firing || !slices.Equal(r.heard, heard) {
		r.t.Fatalf("%q fire and the webhooks heard %q, want %q and %q", got, r.heard, firing, heard)
	}
	r.heard = nil
}

func (r *teamRig) stall(team report.Team) {
	g := stalled("billing")
	g.Team = team
	r.rounds(8, of(g))
}

func (r *teamRig) mend(team report.Team) {
	g := healthy("billing")
	g.Team = team
	r.rounds(calmRounds, of(g))
}

func TestAnOpenAlertFollowsItsTeam(t *testing.T) {
	gold := map[string]string{"tier": "gold"}
	for name, between := range map[string]func(*teamRig){
		"reload":  func(*teamRig) {},
		"restart": func(r *teamRig) { r.restart(time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			withTeams(t, true, func(t *testing.T, r *teamRig) {
				for _, step := range []struct {
					team   report.Team
					firing string
					heard  []string
				}{
					{report.Team{Owner: "a"}, "critical/a/", []string{"a opened critical", "hook opened critical"}},
					{report.Team{Owner: "a"}, "critical/a/", nil},
					{report.Team{Owner: "a", Labels: gold}, "critical/a/gold", nil},
					{report.Team{Owner: "b"}, "critical/b/", []string{"a withdrawn", "b opened critical"}},
					{report.Team{Owner: "b", Alerts: report.NoAlerts}, "", []string{"b withdrawn", "hook withdrawn"}},
					{
						report.Team{Owner: "a", Alerts: report.WarningAlerts}, "warning/a/",
						[]string{"a opened warning", "hook opened warning"},
					},
					{report.Team{Owner: "a"}, "critical/a/", []string{"a escalated critical", "hook escalated critical"}},
					{report.Team{Owner: "b", Alerts: report.WarningAlerts}, "warning/b/", []string{"a withdrawn", "b opened warning"}},
				} {
					r.stall(step.team)
					r.want(step.firing, step.heard...)
					between(r)
				}
				r.mend(report.Team{Owner: "b", Alerts: report.WarningAlerts})
				r.want("", "b closed warning", "hook closed warning")
				if all, _ := r.board.Incidents().List(t.Context(), incident.Query{}); len(all) != 1 || all[0].Owner != "b" {
					t.Errorf("the incidents are %+v, want one of b's", all)
				}
			})
		})
	}
}

func TestAQuietTeamSendsNothingAndHasItsIncident(t *testing.T) {
	withTeams(t, true, func(t *testing.T, r *teamRig) {
		quiet := report.Team{Owner: "a", Alerts: report.NoAlerts}
		r.stall(quiet)
		r.want("")
		r.mend(quiet)
		r.want("")
		all, _ := r.board.Incidents().List(t.Context(), incident.Query{Owner: "a", OnlyEnded: true})
		if len(all) != 1 || all[0].Severity != "critical" {
			t.Errorf("the incidents are %+v, want a critical one", all)
		}
	})
}

func TestATeamsFormerWebhookIsLeftWithNothingOpen(t *testing.T) {
	withTeams(t, true, func(_ *testing.T, r *teamRig) {
		team := report.Team{Owner: "a"}
		r.stall(team)
		r.want("critical/a/", "a opened critical", "hook opened critical")

		r.config.Owners = map[string]string{"a": "http://c.test/secret", "b": "http://b.test/secret"}
		r.configure()
		r.stall(team)
		r.want("critical/a/", "a withdrawn", "c opened critical")

		r.config.Owners = map[string]string{"a": "http://b.test/secret", "b": "http://c.test/secret"}
		r.restart(time.Second)
		r.stall(team)
		r.want("critical/a/", "b opened critical", "c withdrawn")
	})
}

func TestATeamsFormerLabelsAreClosedWithoutAStore(t *testing.T) {
	withTeams(t, false, func(_ *testing.T, r *teamRig) {
		r.stall(report.Team{Owner: "a", Labels: map[string]string{"tier": "gold"}, Alerts: report.WarningAlerts})
		r.want("warning/a/gold", "a opened warning", "hook opened warning")
		r.restart(time.Second)
		r.stall(report.Team{Owner: "b"})
		r.want("critical/b/", "b opened critical", "hook opened critical")
	})
}

func TestATeamsRunbookAndLabelsAreInItsMessages(t *testing.T) {
	team := report.Team{Owner: "a", Labels: map[string]string{"tier": "gold"}, Runbook: "https://wiki.test/a"}
	a := alert{rule: overRule, team: team, details: details{runbook: "https://manual.test"}}
	m, p := compose([]change{{state: opened, alert: a}}, ""), posted(&a, "", time.Now())
	in := m.Incidents[0]
	if in.Owner != "a" || in.Labels["tier"] != "gold" || in.RunbookURL != team.Runbook ||
		!strings.Contains(m.Text, "owned by `a`") || !strings.Contains(m.Text, team.Runbook) {
		t.Errorf("the message is %+v", m)
	}
	if p.Annotations["runbook_url"] != team.Runbook || p.Annotations["cause_runbook_url"] != a.runbook {
		t.Errorf("the annotations are %v", p.Annotations)
	}
}

func TestOwnersHearOfBlindnessIfNobodyElseWould(t *testing.T) {
	withTeams(t, true, func(_ *testing.T, r *teamRig) {
		r.stop()
		r.config.Receivers = nil
		r.start()
		blind := report.Report{Problems: []report.Problem{{Kind: report.Unreachable, Message: "it is down"}}}
		r.rounds(10, blind)
		r.want("", "a opened critical", "b opened critical")
		r.restart(time.Second)
		r.rounds(10, blind)
		r.want("")
	})
}
