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
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	recorded "github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/testkit/process"
	"github.com/headway/headway/internal/testkit/rabbittest"
)

func TestRealKillInMidIncidentOnKafka(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"with the commit log": nil, "describe only": {"--describe-only"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := kafkatest.Shared(t)
			s := newStage(t, c, 2, nil)
			c.Produce(t, s.topic, 0, 10)
			c.Produce(t, s.topic, 1, 10)
			s.consume(2, 0)
			s.caughtUp(0, 1)
			m := newKilledMonitor(t, s.group, append(flags, "--bootstrap-server", c.Bootstrap(), "--include-group", s.group)...)
			desert := func() { s.dismiss(); c.Produce(t, s.topic, 0, 100) }
			m.killInMidIncident(desert, func() { s.consume(1, 0); s.caughtUp(0, 1) }, desert, func() {
				if _, err := s.admin.DeleteGroup(t.Context(), s.group); err != nil {
					t.Fatal(err)
				}
			})
		})
	}
}

func TestRealKillInMidIncidentOnRabbitMQ(t *testing.T) {
	t.Parallel()
	b := rabbittest.Newest(t)
	vhost := b.Vhost(t)
	queue, channel, consumers := "jobs-"+vhost, b.Channel(t, vhost), b.Channel(t, vhost)
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	publish := func() {
		for range 100 {
			must(nil, channel.PublishWithContext(t.Context(), "", queue, false, false, amqp.Publishing{Timestamp: time.Now()}))
		}
	}
	must(channel.QueueDeclare(queue, true, false, false, false, nil))
	for range 2 {
		must(consumers.Consume(queue, "", false, false, false, false, nil))
	}
	password := filepath.Join(t.TempDir(), "password")
	must(nil, os.WriteFile(password, []byte(b.Password), 0o600))
	m := newKilledMonitor(t, queue,
		"--rabbitmq", b.ManagementURL, "--rabbitmq-user", b.User, "--rabbitmq-password-file", password, "--include-group", queue)
	m.killInMidIncident(
		func() { must(nil, consumers.Close()); publish() },
		func() { must(channel.QueuePurge(queue, false)) },
		publish,
		func() { must(channel.QueueDelete(queue, false, false, false)) })
}

// killedMonitor is the runs of `headway serve` on one store, which watch one group and tell one webhook.
type killedMonitor struct {
	*process.Process
	t     *testing.T
	group string
	args  []string

	refusing atomic.Bool
	refused  atomic.Int64
	mu       sync.Mutex
	// told has the state and the incident's ID of each message about the group.
	told []string
}

func newKilledMonitor(t *testing.T, group string, source ...string) *killedMonitor {
	t.Helper()
	m := &killedMonitor{t: t, group: group}
	hook := httptest.NewServer(m)
	t.Cleanup(hook.Close)
	m.args = slices.Concat([]string{
		"serve", "--listen", "127.0.0.1:0", "--store", filepath.Join(t.TempDir(), "headway.db"), "--webhook", hook.URL,
		"--interval", "1s", "--window", "4s", "--objective", "1h", "--reaction-time", "1h", "--consumers-per-replica", "1",
	}, source)
	return m
}

// incidentMessage is the part of a webhook's body that tells one incident from another.
type incidentMessage struct {
	State     string
	Incidents []struct {
		Group string
		ID    string `json:"incident_id"`
	}
}

func (m *killedMonitor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var message incidentMessage
	if json.NewDecoder(r.Body).Decode(&message) != nil {
		return // Its sender was killed.
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, in := range message.Incidents {
		switch {
		case in.Group != m.group: // A starved broker may blind the monitor.
		case m.refusing.Load():
			m.refused.Add(1)
			w.WriteHeader(http.StatusServiceUnavailable)
		case message.State == "opened" || message.State == "closed":
			m.told = append(m.told, message.State+" "+in.ID)
		}
	}
}

func (m *killedMonitor) start() {
	cmd := exec.CommandContext(m.t.Context(), binary, m.args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "HEADWAY_") })
	m.Process = kafkatest.Background(m.t, cmd)
}

func (m *killedMonitor) get(route string, into any) error {
	address := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(regexp.MustCompile(`serving.*`).FindString(m.Output()))
	if address == "" {
		return errors.New("it has not said where it serves")
	}
	response, err := http.Get(address + "/api/v1/" + route) //nolint:noctx // It answers at once.
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(route + ": " + response.Status)
	}
	return json.NewDecoder(response.Body).Decode(into)
}

// await returns the group as it is in the last of some rounds that pass a test.
func (m *killedMonitor) await(rounds int, test func(*report.Group) bool) (last report.Group) {
	m.t.Helper()
	passed := map[time.Time]bool{}
	kafkatest.Eventually(m.t, func() error {
		var r report.Report
		if err := m.get("groups", &r); err != nil {
			return err
		}
		if isRound(r) && len(r.Groups) == 1 && len(r.Groups[0].Problems) == 0 && test(&r.Groups[0]) {
			last, passed[r.ObservedAt] = r.Groups[0], true
		}
		if len(passed) < rounds {
			return fmt.Errorf("%d of %d rounds passed; the last is %+v", len(passed), rounds, r)
		}
		return nil
	})
	return last
}

// awaitTold waits for all that the webhook is ever to have been told, and fails at once on anything else.
func (m *killedMonitor) awaitTold(want ...string) {
	m.t.Helper()
	kafkatest.Eventually(m.t, func() error {
		m.mu.Lock()
		defer m.mu.Unlock()
		if len(m.told) > len(want) || !slices.Equal(m.told, want[:len(m.told)]) {
			m.t.Fatalf("the webhook was told %q, want %q", m.told, want)
		}
		if len(m.told) < len(want) {
			return fmt.Errorf("the webhook was told %q, want %q", m.told, want)
		}
		return nil
	})
}

// awaitIncident returns the newest, once there are so many.
func (m *killedMonitor) awaitIncident(count int) (d recorded.Detail) {
	m.t.Helper()
	kafkatest.Eventually(m.t, func() error {
		var list struct{ Incidents []recorded.Incident }
		if err := m.get("incidents?group="+m.group, &list); err != nil || len(list.Incidents) != count {
			return errors.Join(err, fmt.Errorf("the incidents are %+v, want %d", list.Incidents, count))
		}
		return m.get("incident?id="+list.Incidents[0].ID, &d)
	})
	return d
}

// killInMidIncident takes a group with two consumers through two incidents. Of the first, it kills the monitor while the opening waits for
// the webhook, after it was delivered, and before the group recovers. The second ends with the group's deletion.
func (m *killedMonitor) killInMidIncident(desert, recovers, stallAgain, remove func()) {
	t := m.t
	measured := func(*report.Group) bool { return true }
	deserted := func(g *report.Group) bool {
		return g.Status == report.Stalled && slices.Contains(causes(*g), report.NoConsumers)
	}
	verdict := func(g report.Group) string {
		if len(g.Findings) == 0 {
			return string(g.Status)
		}
		return fmt.Sprintln(g.Status, g.Findings[0].Cause, g.Findings[0].Since, g.Findings[0].Advice, g.Scale.Replicas, g.Scale.Reason)
	}
	m.refusing.Store(true)
	m.start()
	m.await(6, func(g *report.Group) bool { return g.Status == report.OK && g.Members.Or(0) == 2 })
	desert()
	kafkatest.Eventually(t, func() error {
		if m.refused.Load() == 0 {
			return errors.New("the webhook has been offered nothing")
		}
		return nil
	})
	before, first := m.await(2, deserted), m.awaitIncident(1)
	if before.Findings[0].Since == nil || !before.Scale.Replicas.Known() {
		t.Fatalf("there is nothing to remember in %s", verdict(before))
	}
	for range 2 {
		m.Kill()
		m.refusing.Store(false)
		m.start()
		if after := m.await(1, measured); verdict(after) != verdict(before) {
			t.Errorf("before the kill: %safter it: %s", verdict(before), verdict(after))
		}
		m.awaitTold("opened " + first.ID)
		m.await(5, deserted) // Time to record the delivery, and to repeat it.
	}

	m.Kill()
	killedAt := time.Now()
	recovers()
	m.start()
	m.awaitTold("opened "+first.ID, "closed "+first.ID)
	toldAt, whole := time.Now(), m.awaitIncident(1)
	unwatched := 0
	for _, e := range whole.Timeline {
		if strings.Contains(e.Message, "was not watching for") {
			unwatched++
		}
	}
	if whole.ID != first.ID || !whole.BeganAt.Equal(first.BeganAt) || whole.Cause != report.NoConsumers || unwatched != 3 ||
		whole.PeakBacklog.Or(0) != 100 || len(whole.Findings[0].Evidence) == 0 ||
		whole.EndedAt == nil || whole.EndedAt.Before(killedAt) || whole.EndedAt.After(toldAt.Add(-4*time.Second)) {
		t.Errorf("killed at %s and told at %s, the incident that was %+v is %+v", killedAt, toldAt, first, whole)
	}

	stallAgain()
	second := m.awaitIncident(2)
	m.awaitTold("opened "+first.ID, "closed "+first.ID, "opened "+second.ID)
	m.await(2, measured)
	m.Kill()
	remove()
	m.start()
	m.awaitTold("opened "+first.ID, "closed "+first.ID, "opened "+second.ID, "closed "+second.ID)
	if second = m.awaitIncident(2); second.EndedAt == nil || !strings.Contains(second.Outcome, "deleted") {
		t.Errorf("the second incident is %+v", second)
	}
}
