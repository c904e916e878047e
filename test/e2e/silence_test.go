//go:build real && unix

package e2e

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	recorded "github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/testkit/postgres"
)

func (m *killedMonitor) changeSilence(method, query, body string, status int) (s report.Silence) {
	m.t.Helper()
	address := regexp.MustCompile(`serving.*(http://127\.0\.0\.1:\d+)`).FindStringSubmatch(m.Output())[1]
	request, _ := http.NewRequestWithContext(m.t.Context(), method, address+"/api/v1/silences"+query, strings.NewReader(body))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		m.t.Fatal(err)
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&s); err != nil || response.StatusCode != status {
		m.t.Fatalf("%s gives %s: %v", method, response.Status, err)
	}
	return s
}

func TestRealSilenceAndItsEndOutliveAKill(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	s := newStage(t, c, 1, nil)
	c.Produce(t, s.topic, 0, 10)
	s.consume(1, 0)
	s.caughtUp(0)
	m := newKilledMonitor(t, s.group, "--allow-silences", "--bootstrap-server", c.Bootstrap(), "--include-group", s.group)
	m.start()
	m.await(2, func(g *report.Group) bool { return g.Status == report.OK })
	asked := m.changeSilence(http.MethodPost, "", `{"group": "`+s.group+`", "duration": "2h", "comment": "moving"}`, http.StatusCreated)
	m.Kill()

	m.start()
	s.dismiss()
	c.Produce(t, s.topic, 0, 100)
	m.awaitIncident(1)
	m.await(8, func(g *report.Group) bool { return g.Status == report.Stalled && g.Silence == asked })
	m.awaitTold()
	quiet := m.awaitIncident(1)
	noted := slices.ContainsFunc(quiet.Timeline, func(e report.Event) bool { return e.Kind == recorded.Silenced })
	if !noted || quiet.Severity != "critical" {
		t.Errorf("the incident is %+v", quiet)
	}
	m.changeSilence(http.MethodDelete, "?id="+asked.ID, "", http.StatusOK)
	m.Kill()

	m.start()
	m.awaitTold("opened " + quiet.ID)
}

func TestRealSilenceFromAFollowerHoldsForThePair(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	s := newStage(t, c, 1, nil)
	c.Produce(t, s.topic, 0, 10)
	s.consume(1, 0)
	s.caughtUp(0)
	leader := newKilledMonitor(t, s.group, "--allow-silences", "--bootstrap-server", c.Bootstrap(), "--include-group", s.group)
	leader.args[slices.Index(leader.args, "--store")+1] = postgres.ForTest(t).URL
	follower := &killedMonitor{t: t, group: s.group, args: leader.args} // It tells the leader's webhook.
	for _, m := range []*killedMonitor{leader, follower} {
		m.start()
		m.await(2, func(g *report.Group) bool { return g.Status == report.OK })
	}
	body := `{"group": "` + s.group + `", "duration": "2h", "comment": "moving"}`
	asked := follower.changeSilence(http.MethodPost, "", body, http.StatusCreated)
	leader.await(1, func(g *report.Group) bool { return g.Silence == asked })
	s.dismiss()
	c.Produce(t, s.topic, 0, 100)
	quiet := leader.awaitIncident(1)

	leader.Kill()
	follower.await(8, func(g *report.Group) bool { return g.Status == report.Stalled && g.Silence == asked })
	leader.awaitTold()
	follower.changeSilence(http.MethodDelete, "?id="+asked.ID, "", http.StatusOK)
	leader.awaitTold("opened " + quiet.ID)
}
