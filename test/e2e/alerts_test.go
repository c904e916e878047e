//go:build real && unix

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/testkit/alertmanager"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/testkit/process"
)

// outlastCalm is more rounds than close an alert whose trouble is over: a window of 2s is four.
const outlastCalm = 12

func TestRealIncidentFiresOnceAndResolvesOnce(t *testing.T) {
	t.Parallel()
	c, manager, hook := kafkatest.Start(t), alertmanager.Start(t), startIncidentLog(t)
	s := newStage(t, c, 1, nil)
	s.group = "eu/\"pay\" <!channel>\n&é"
	start := func() *alertingMonitor { return startAlertingMonitor(t, c, manager.URL, hook.url) }
	notified := func(group string) (seen []string) {
		for _, n := range manager.Notifications() {
			if n.Labels["group"] == group {
				seen = append(seen, n.Labels["alertname"]+" "+n.Status)
			}
		}
		return seen
	}
	await := func(group, want string) {
		t.Helper()
		kafkatest.Eventually(t, func() error {
			if seen := notified(group); !slices.Contains(seen, want) {
				return fmt.Errorf("no %q among %q", want, seen)
			}
			return nil
		})
	}
	const firing, resolved = "HeadwayGroupStalled firing", "HeadwayGroupStalled resolved"
	wantFiring := func(when string) {
		t.Helper()
		open := slices.ContainsFunc(manager.Open(t), func(a alertmanager.Alert) bool { return a.Labels["group"] == s.group })
		if seen := notified(s.group); !open || !slices.Equal(seen, []string{firing}) {
			t.Fatalf("%s, open is %t and the notifications are %q", when, open, seen)
		}
	}

	c.Produce(t, s.topic, 0, 10)
	s.consume(1, 0)
	s.caughtUp(0)
	monitor := start()
	monitor.awaitRounds(2, report.OK)
	s.dismiss()
	c.Produce(t, s.topic, 0, 100)
	await(s.group, firing)
	for _, a := range manager.Open(t) {
		if notes := a.Annotations; a.Labels["group"] == s.group {
			if notes["cause"] != "no_consumers" || notes["evidence"] == "" || notes["advice"] == "" ||
				!strings.Contains(a.GeneratorURL, "/group?") {
				t.Errorf("the alert is %+v", a)
			}
		}
	}

	c.Freeze(t, 0)
	await("", "HeadwayMonitorBlind firing")
	wantFiring("in the dark")
	c.Thaw(t, 0)
	await("", "HeadwayMonitorBlind resolved")
	wantFiring("after the dark")

	monitor.Stop()
	monitor = start()
	monitor.awaitRounds(outlastCalm, report.Unknown)
	wantFiring("after a restart")

	// It ends while no monitor runs, so the next has only Alertmanager to learn of it from.
	monitor.Kill()
	c.Commit(t, s.group, s.topic, map[int32]int64{0: 110})
	wantFiring("after a crash")
	monitor = start()
	await(s.group, resolved)
	monitor.awaitRounds(outlastCalm, report.OK)
	monitor.Stop()
	if seen := notified(s.group); !slices.Equal(seen, []string{firing, resolved}) {
		t.Errorf("the notifications are %q", seen)
	}
	if told := hook.of(s.group); !slices.Equal(told, []string{"opened", "closed"}) {
		t.Errorf("the webhook was told %q", told)
	}
}

// alertingMonitor is a running `headway serve`.
type alertingMonitor struct {
	*process.Process
	t *testing.T
}

func startAlertingMonitor(t *testing.T, c *kafkatest.Cluster, manager, webhook string) *alertingMonitor {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), binary, "serve", "--bootstrap-server", c.Bootstrap(), "--listen", "127.0.0.1:0",
		"--store", "memory",
		"--interval", "500ms", "--window", "2s", "--objective", "1h", "--reaction-time", "1h",
		"--alertmanager", manager, "--webhook", webhook)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "HEADWAY_") })
	return &alertingMonitor{Process: kafkatest.Background(t, cmd), t: t}
}

// awaitRounds waits until the only group has had a status in n rounds.
func (m *alertingMonitor) awaitRounds(n int, status report.Status) {
	m.t.Helper()
	rounds := map[time.Time]bool{}
	kafkatest.Eventually(m.t, func() error {
		address := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(m.Output())
		if address == "" {
			return errors.New("it has not said where it serves")
		}
		response, err := http.Get(address + "/api/v1/groups") //nolint:noctx // It answers from memory.
		if err != nil {
			return err
		}
		defer response.Body.Close()
		var r report.Report
		if err := json.NewDecoder(response.Body).Decode(&r); err != nil {
			return err
		}
		if isRound(r) && len(r.Groups) == 1 && r.Groups[0].Status == status {
			rounds[r.ObservedAt] = true
		}
		if len(rounds) < n {
			return fmt.Errorf("%d of %d rounds were %s; the last is %+v", len(rounds), n, status, r)
		}
		return nil
	})
}

// incidentLog is a webhook that keeps what it is told of each group.
type incidentLog struct {
	url    string
	mu     sync.Mutex
	states map[string][]string
}

func startIncidentLog(t *testing.T) *incidentLog {
	t.Helper()
	l := &incidentLog{states: map[string][]string{}}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var m struct {
			Text, State string
			Incidents   []struct{ Group string }
		}
		if err := json.NewDecoder(r.Body).Decode(&m); err != nil || m.Text == "" || strings.Contains(m.Text, "<!") {
			t.Errorf("the webhook got %+v: %v", m, err)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, incident := range m.Incidents {
			l.states[incident.Group] = append(l.states[incident.Group], m.State)
		}
	}))
	t.Cleanup(server.Close)
	l.url = server.URL
	return l
}

func (l *incidentLog) of(group string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.states[group])
}
