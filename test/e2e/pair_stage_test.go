//go:build real && unix

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	recorded "github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/testkit/postgres"
	"github.com/headway/headway/internal/testkit/process"
)

// pairRound leaves a busy machine room within a gap of three rounds.
const pairRound = 3 * time.Second

// pairHost is the name in each request, as behind one load balancer.
const pairHost = "headway.example.com"

// A pair is the copies of `headway serve` on one PostgreSQL, and their webhook.
type pair struct {
	t        *testing.T
	kafka    *kafkatest.Cluster
	db       *postgres.Server
	link     *postgres.Link
	hook     *pairHook
	config   string
	password string
	started  int
}

func newPair(t *testing.T) *pair {
	t.Helper()
	p := &pair{t: t, kafka: kafkatest.Shared(t), db: postgres.ForTest(t, "fsync=off"), hook: &pairHook{}}
	p.link = p.db.Link(t)
	p.password, _ = p.storeURL().User.Password()
	server := httptest.NewServer(p.hook)
	t.Cleanup(server.Close)
	p.hook.url = server.URL
	return p
}

func (p *pair) storeURL() *url.URL {
	parsed, err := url.Parse(p.link.URL)
	if err != nil {
		p.t.Fatal(err)
	}
	return parsed
}

// healthyGroup has a member that has read everything.
func (p *pair) healthyGroup(name string) *stage {
	s := newStage(p.t, p.kafka, 1, nil)
	s.group = p.kafka.Name(p.t, name)
	p.kafka.Produce(p.t, s.topic, 0, 10)
	s.consume(1, 0)
	s.caughtUp(0)
	return s
}

func (p *pair) stall(s *stage) {
	s.dismiss()
	p.kafka.Produce(p.t, s.topic, 0, 100)
}

func (p *pair) heal(s *stage) { p.kafka.Commit(p.t, s.group, s.topic, map[int32]int64{0: 110}) }

// configure makes a cluster, named c0, c1 and so on, of each list of groups.
func (p *pair) configure(clusters ...[]*stage) {
	text := fmt.Appendf(nil,
		"{interval: %s, window: %s, objective: 1h, reaction-time: 1h, consumers-per-replica: 1, webhook: %q, clusters: [",
		pairRound, 2*pairRound, p.hook.url)
	for i, stages := range clusters {
		var groups []string
		for _, s := range stages {
			groups = append(groups, s.group)
		}
		text = fmt.Appendf(text, "{name: c%d, bootstrap-server: %q, include-group: [%s]},",
			i, p.kafka.Bootstrap(), strings.Join(groups, ", "))
	}
	p.config = filepath.Join(p.t.TempDir(), "headway.yaml")
	if err := os.WriteFile(p.config, append(text, "]}"...), 0o600); err != nil {
		p.t.Fatal(err)
	}
}

// A pairCopy is one running `headway serve`.
type pairCopy struct {
	*process.Process
	pair *pair
	name string
	url  string
}

// start returns a copy that is ready. Each is given the password in another way than the last.
func (p *pair) start() *pairCopy {
	p.t.Helper()
	cmd := exec.CommandContext(p.t.Context(), binary, "serve", "--config", p.config, "--listen", "127.0.0.1:0", "--compat", "burrow",
		"--external-url", "http://"+pairHost)
	switch bare := p.storeURL(); p.started % 3 {
	case 0:
		cmd.Env, cmd.Args = []string{}, append(cmd.Args, "--store", p.link.URL)
	case 1:
		cmd.Env = []string{"HEADWAY_STORE=" + p.link.URL}
	default:
		bare.User = url.User(bare.User.Username())
		cmd.Env, cmd.Args = []string{"PGPASSWORD=" + p.password}, append(cmd.Args, "--store", bare.String())
	}
	p.started++
	c := &pairCopy{Process: kafkatest.Background(p.t, cmd), pair: p, name: fmt.Sprint("copy ", p.started)}
	p.t.Cleanup(func() {
		if strings.Contains(c.Output(), p.password) {
			p.t.Errorf("%s logged the password", c.name)
		}
	})
	kafkatest.Eventually(p.t, func() error {
		found := regexp.MustCompile(`url=(http://127\.0\.0\.1:\d+)`).FindStringSubmatch(c.Output())
		if found == nil {
			return errors.New("it has not said where it serves: " + c.Output())
		}
		c.url = found[1]
		_, err := c.get("/readyz")
		return err
	})
	return c
}

// get fails the test on any answer that has the password.
func (c *pairCopy) get(route string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), kafkatest.Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url+route, nil)
	if err != nil {
		return "", err
	}
	request.Host = pairHost
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if strings.Contains(string(body), c.pair.password) {
		c.pair.t.Errorf("%s shows the password at %s", c.name, route)
	}
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s gives %s at %s: %s", c.name, response.Status, route, body)
	}
	return string(body), err
}

func (c *pairCopy) report() (r report.Report, err error) {
	body, err := c.get("/api/v1/groups")
	if err == nil {
		err = json.Unmarshal([]byte(body), &r)
	}
	if err == nil && !isRound(r) {
		err = errors.New("the first round has not ended")
	}
	return r, err
}

// showPages asks for all that may speak of the store.
func (c *pairCopy) showPages() {
	for _, route := range []string{"/", "/incidents", "/metrics", "/api/v1/groups", "/api/v1/incidents"} {
		if _, err := c.get(route); err != nil {
			c.pair.t.Error(err)
		}
	}
}

// awaitRounds waits for so many rounds that begin from now on.
func (c *pairCopy) awaitRounds(n int) {
	c.pair.t.Helper()
	last := time.Now()
	kafkatest.Eventually(c.pair.t, func() error {
		r, err := c.report()
		if err == nil && r.ObservedAt.After(last) {
			last, n = r.ObservedAt, n-1
		}
		if n > 0 {
			return errors.Join(err, fmt.Errorf("%s has served no round since %s", c.name, last))
		}
		return nil
	})
}

var leaderMetric = regexp.MustCompile(`(?m)^headway_leader\{cluster="(\w+)"\} 1$`)

// awaitShares waits until the copies reach the database, each cluster has one leader, and the copies lead so many each.
// It returns the copies in the order of the shares, which must fall.
func (p *pair) awaitShares(copies []*pairCopy, shares ...int) []*pairCopy {
	p.t.Helper()
	copies = slices.Clone(copies)
	kafkatest.Eventually(p.t, func() error {
		leaders, counts := map[string]string{}, map[*pairCopy]int{}
		for _, c := range copies {
			metrics, err := c.get("/metrics")
			if err != nil || !strings.Contains(metrics, "\nheadway_store_healthy 1\n") {
				return errors.Join(err, errors.New(c.name+" does not reach its store"))
			}
			for _, found := range leaderMetric.FindAllStringSubmatch(metrics, -1) {
				if other, led := leaders[found[1]]; led {
					return fmt.Errorf("%s and %s both lead %s", other, c.name, found[1])
				}
				leaders[found[1]] = c.name
				counts[c]++
			}
		}
		slices.SortFunc(copies, func(a, b *pairCopy) int { return counts[b] - counts[a] })
		if !slices.EqualFunc(copies, shares, func(c *pairCopy, share int) bool { return counts[c] == share }) {
			return fmt.Errorf("the leaders are %v, want shares of %v", leaders, shares)
		}
		return nil
	})
	return copies
}

// timeRounds notes each round that the copy serves, from now until the function that it returns is called.
// That fails the test if a round was older than the last, or more than three rounds after it.
func (c *pairCopy) timeRounds() (judge func()) {
	t := c.pair.t
	ctx, stop := context.WithCancel(t.Context())
	var rounds []time.Time
	var polling sync.WaitGroup
	look := func() {
		r, err := c.report()
		if err == nil {
			rounds = slices.Compact(append(rounds, r.ObservedAt.UTC()))
		} else if ctx.Err() == nil {
			t.Error(err)
			stop()
		}
	}
	look()
	polling.Go(func() {
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-time.After(pairRound / 10):
				look()
			}
		}
	})
	t.Cleanup(polling.Wait)
	return func() {
		t.Helper()
		stop()
		polling.Wait()
		var longest time.Duration
		for i := 1; i < len(rounds); i++ {
			gap := rounds[i].Sub(rounds[i-1])
			if longest = max(longest, gap); gap < 0 || gap > 3*pairRound {
				t.Errorf("%s served the round of %s after that of %s", c.name, rounds[i], rounds[i-1])
			}
		}
		if len(rounds) < 2 {
			t.Errorf("%s served only the rounds %v", c.name, rounds)
		}
		t.Logf("%s served %d rounds, and the longest gap was %.2f rounds", c.name, len(rounds), longest.Seconds()/pairRound.Seconds())
	}
}

// pairHook is a webhook that keeps each message about a group.
type pairHook struct {
	url string

	mu       sync.Mutex
	refusing bool
	refused  int
	told     []pairMessage
}

type pairMessage struct {
	at               time.Time
	group, state, id string
}

func (m pairMessage) String() string {
	return fmt.Sprint(m.at.Format("15:04:05.000 "), m.state, " ", m.id)
}

func (h *pairHook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var message incidentMessage
	if json.NewDecoder(r.Body).Decode(&message) != nil {
		return // Its sender was killed.
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.refusing {
		h.refused++
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	for _, in := range message.Incidents {
		h.told = append(h.told, pairMessage{time.Now(), in.Group, message.State, in.ID})
	}
}

func (h *pairHook) refuse(refusing bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refusing = refusing
}

func (h *pairHook) about(s *stage) []pairMessage {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(h.told), func(m pairMessage) bool { return m.group != s.group })
}

func (p *pair) awaitRefusal() {
	p.t.Helper()
	kafkatest.Eventually(p.t, func() error {
		p.hook.mu.Lock()
		defer p.hook.mu.Unlock()
		if p.hook.refused == 0 {
			return errors.New("the webhook has been offered nothing")
		}
		return nil
	})
}

func (p *pair) awaitTold(state string, stages ...*stage) {
	p.t.Helper()
	for _, s := range stages {
		kafkatest.Eventually(p.t, func() error {
			if told := p.hook.about(s); !slices.ContainsFunc(told, func(m pairMessage) bool { return m.state == state }) {
				return fmt.Errorf("of %s the webhook was told %v, and not %s", s.group, told, state)
			}
			return nil
		})
	}
}

// onlyIncident returns the ID of the one incident, which has ended, that every copy lists for a group.
func (p *pair) onlyIncident(s *stage, copies []*pairCopy) (id string) {
	p.t.Helper()
	for _, c := range copies {
		var list struct{ Incidents []recorded.Incident }
		body, err := c.get("/api/v1/incidents?group=" + s.group)
		if err = errors.Join(err, json.Unmarshal([]byte(body), &list)); err != nil ||
			len(list.Incidents) != 1 || list.Incidents[0].EndedAt == nil || (id != "" && list.Incidents[0].ID != id) {
			p.t.Errorf("the webhook was told %v, and %s lists %s: %v", p.hook.about(s), c.name, body, err)
			continue
		}
		id = list.Incidents[0].ID
	}
	return id
}

// An outage is the time in which the copies could not agree, and so each announced what it saw.
type outage struct{ from, to time.Time }

func (o outage) covers(m pairMessage) bool { return m.at.After(o.from) && m.at.Before(o.to) }

// wantOneIncidentEach wants one opening and then one closing, under the ID that the copies list. Any more must be owed to the outage.
func (p *pair) wantOneIncidentEach(stages []*stage, copies []*pairCopy, away outage) {
	p.t.Helper()
	repeats, strays := 0, 0
	for _, s := range stages {
		id, all := p.onlyIncident(s, copies), p.hook.about(s)
		var told []pairMessage
		for _, m := range all {
			first := slices.IndexFunc(told, func(earlier pairMessage) bool { return earlier.state == m.state })
			switch {
			case m.id != id && away.covers(m):
				strays++
			case m.id == id && first >= 0 && (away.covers(m) || away.covers(told[first])):
				repeats++
			default:
				told = append(told, m)
			}
		}
		if len(told) != 2 || told[0].state != "opened" || told[1].state != "closed" || told[0].id != id || told[1].id != id {
			p.t.Errorf("%s has the incident %s, and the webhook was told %v", s.group, id, all)
		}
	}
	p.t.Logf("%d incidents gave %d repeats, and %d messages under another copy's ID", len(stages), repeats, strays)
}
