//go:build real && unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/testkit/kafkatest"
)

// sharedMessage is a webhook's, as far as a shared cause goes.
type sharedMessage struct {
	Text, State string
	Incidents   []sharedIncident
	Cause       report.SharedCause `json:"shared_cause"`
}

type sharedIncident struct{ Severity string }

func (m sharedMessage) pages() bool {
	return m.State != "closed" && slices.ContainsFunc(m.Incidents, func(in sharedIncident) bool { return in.Severity == "critical" })
}

func (m sharedMessage) closes() bool { return m.State == "closed" }

func TestRealFrozenBrokerIsOneMessageForThirtyGroups(t *testing.T) {
	t.Parallel()
	const frozen, readers, bystanders = 2, 30, 6
	// Long enough that no broker is fenced for being starved. Until the frozen one is, only the monitor may be cut off from it.
	c := kafkatest.Start(t, kafkatest.Nodes(3), kafkatest.Override("broker.session.timeout.ms", "20000"))
	hit, spared := c.TopicOn(t, frozen), c.TopicOn(t, 0, 1)
	c.Produce(t, hit, 0, 1)
	var groups []string
	for i := range readers {
		groups = append(groups, fmt.Sprintf("reader-%02d", i))
		client := c.Client(t, kgo.ConsumerGroup(groups[i]), kgo.ConsumeTopics(hit), kgo.AutoCommitInterval(time.Second),
			kgo.GreedyAutoCommit())
		go func() {
			for t.Context().Err() == nil {
				client.PollFetches(t.Context())
			}
		}()
	}
	for i := range bystanders { // Their names give them different coordinators, so that some stay in sight.
		c.Commit(t, fmt.Sprint("bystander-", i), spared, map[int32]int64{0: 0, 1: 0})
	}

	var (
		mu       sync.Mutex
		messages []sharedMessage
		owned    []sharedMessage
	)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var m sharedMessage
		if err := json.NewDecoder(r.Body).Decode(&m); err != nil {
			t.Errorf("read the webhook's message: %v", err)
		}
		mu.Lock()
		defer mu.Unlock()
		if r.URL.Path == "/owner" {
			owned = append(owned, m)
		} else {
			messages = append(messages, m)
		}
	}))
	t.Cleanup(hook.Close)
	// A starved broker can bring a warning of its own before the freeze, or after it.
	await := func(heard *[]sharedMessage, from int, wanted func(sharedMessage) bool) (told []sharedMessage) {
		t.Helper()
		kafkatest.Eventually(t, func() error {
			mu.Lock()
			defer mu.Unlock()
			told = slices.Clone((*heard)[from:])
			if last := slices.IndexFunc(told, wanted); last >= 0 {
				told = told[:last+1]
				return nil
			}
			return fmt.Errorf("it is not among %+v", told)
		})
		return told
	}

	config := filepath.Join(t.TempDir(), "headway.yaml")
	teams := fmt.Sprintf("owners: {readers: {webhook: %q}}\ngroups: [{match: \"reader-*\", owner: readers}]\n", hook.URL+"/owner")
	if err := os.WriteFile(config, []byte(teams), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), binary, "serve", "--bootstrap-server", c.Bootstrap(), "--listen", "127.0.0.1:0",
		"--store", "memory", "--interval", "2s", "--window", "10s", "--objective", "1h", "--webhook", hook.URL, "--config", config)
	cmd.Env = []string{}
	address := awaitOutput(t, kafkatest.Background(t, cmd), `url=http://([^/]+)/`)
	awaitRounds := func(n int, want func(*report.Report) bool) {
		t.Helper()
		rounds := map[time.Time]bool{}
		kafkatest.Eventually(t, func() error {
			response, err := http.Get("http://" + address + "/api/v1/groups") //nolint:noctx // It answers from memory.
			if err != nil {
				return err
			}
			defer response.Body.Close()
			var r report.Report
			if err := json.NewDecoder(response.Body).Decode(&r); err == nil && want(&r) {
				rounds[r.ObservedAt] = true
			}
			if len(rounds) < n {
				return fmt.Errorf("%d of %d rounds were right; the last has %+v and %+v", len(rounds), n, r.SharedCauses, r.AllProblems())
			}
			return nil
		})
	}
	var before int
	awaitRounds(2, func(r *report.Report) bool {
		mu.Lock()
		defer mu.Unlock()
		before = len(messages)
		return len(r.Groups) == readers+bystanders && (before == 0 || messages[before-1].State == "closed") &&
			!slices.ContainsFunc(r.Groups, func(g report.Group) bool { return g.Status != report.OK })
	})

	c.Freeze(t, frozen)
	await(&messages, before, sharedMessage.pages)
	await(&owned, 0, sharedMessage.pages)
	awaitRounds(2, func(r *report.Report) bool { return len(r.SharedCauses) == 1 && r.SharedCauses[0].Count >= readers })
	c.Thaw(t, frozen)
	general := await(&messages, before, sharedMessage.closes)
	if !general[0].pages() { // The monitor's own may come before the broker is fenced.
		general = general[1:]
	}
	wantOnePage(t, "the webhook", general, groups, readers+bystanders)
	wantOnePage(t, "the owner", await(&owned, 0, sharedMessage.closes), groups, readers+bystanders)
}

// wantOnePage checks for a page that names broker 2 and some of all the groups, and for its closing.
func wantOnePage(t *testing.T, who string, told []sharedMessage, groups []string, all int) {
	t.Helper()
	page := told[0]
	t.Log(page.Text)
	if len(told) != 2 || page.Cause.ID != "broker/2" || told[1].Cause.ID != "broker/2" || !strings.Contains(page.Text, "Broker 2 ") {
		t.Fatalf("%s was told %+v", who, told)
	}
	for _, group := range groups {
		if !slices.Contains(page.Cause.Groups, group) || !strings.Contains(page.Text, "`"+group+"`") {
			t.Errorf("the page for %s leaves out %s", who, group)
		}
	}
	if len(page.Cause.Groups) == all {
		t.Errorf("the page for %s lists groups that do not depend on the broker", who)
	}
}
