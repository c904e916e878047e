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

	"github.com/prometheus/common/model"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/headway/headway/internal/testkit/alertmanager"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/testkit/prometheus"
)

// lateAlerts are those of a group that stopped an hour ago.
var lateAlerts = []string{"HeadwayGroupNearObjective", "HeadwayGroupOverObjective", "HeadwayGroupStalled"}

func TestRealIncidentOutlastsTheLossOfEachRightAndEachBroker(t *testing.T) {
	t.Parallel()
	const nodes = 3
	// A frozen broker stays listed however slow the machine is, so the warning can name it.
	c := kafkatest.Start(t, kafkatest.Nodes(nodes), kafkatest.ACLs(), kafkatest.Override("broker.session.timeout.ms", "90000"))
	late, well := backlog{"late", c.TopicOn(t, 0, 1, 2)}, backlog{"well", c.TopicOn(t, 0, 1, 2)}
	then := time.Now().Add(-time.Hour)
	for partition := range int32(nodes) {
		c.ProduceAt(t, late.topic, partition, then, then, then, then)
		c.Produce(t, well.topic, partition, 1)
	}
	c.Commit(t, late.group, late.topic, map[int32]int64{0: 1, 1: 1, 2: 1})
	c.Commit(t, well.group, well.topic, map[int32]int64{0: 1, 1: 1, 2: 1})

	// One group stays in sight, or the monitor would be blind and not merely warn.
	c.Grant(t, anonymous(kadm.OpDescribe).Groups(well.group).Topics(well.topic))
	onGroups, onCluster := anonymous(kadm.OpDescribe).Groups("*"), anonymous(kadm.OpDescribe).Clusters()
	onTopics := anonymous(kadm.OpDescribe, kadm.OpRead).Topics("*") // Read includes Describe.
	configs := anonymous(kadm.OpDescribeConfigs).Topics("*")
	for _, right := range []*kadm.ACLBuilder{onGroups, onTopics, onCluster, configs} {
		c.Grant(t, right)
	}
	w := watchIncident(t, c, late.group)

	for _, loss := range []struct {
		right *kadm.ACLBuilder
		named string
	}{
		{onGroups, "describe group " + late.group},
		{onTopics, "describe topic " + late.topic},
		{anonymous(kadm.OpRead).Topics("*"), "the Read ACL"},
		{configs, "the DescribeConfigs ACL"},
		{onCluster, "the Describe ACL on the cluster"},
	} {
		w.lose(loss.named, func() { c.Revoke(t, loss.right) }, func() { c.Grant(t, loss.right) })
	}
	for node := range int32(nodes) {
		w.lose(fmt.Sprint("broker ", node), func() { c.Freeze(t, node) }, func() { c.Thaw(t, node) })
	}

	c.Commit(t, late.group, late.topic, map[int32]int64{0: 4, 1: 4, 2: 4})
	w.awaitRecovery()
}

func anonymous(operations ...kadm.ACLOperation) *kadm.ACLBuilder {
	return kadm.NewACLs().Allow(kafkatest.Anonymous).AllowHosts("*").ResourcePatternType(kadm.ACLPatternLiteral).Operations(operations...)
}

// A watchedIncident is one group's, as a webhook, an Alertmanager and a Prometheus see it.
type watchedIncident struct {
	t       *testing.T
	group   string
	manager *alertmanager.Server
	server  *prometheus.Server
	// activeSince is what Prometheus said of the alerts at first. It changes if one ends and begins again.
	activeSince string

	mu   sync.Mutex
	told []toldIncident
}

type toldIncident struct {
	ID, State string
	Group     *string
	Evidence  []string
}

func watchIncident(t *testing.T, c *kafkatest.Cluster, group string) *watchedIncident {
	t.Helper()
	w := &watchedIncident{t: t, group: group, manager: alertmanager.Start(t)}
	hook := httptest.NewServer(w)
	t.Cleanup(hook.Close)
	cmd := exec.CommandContext(t.Context(), binary, "serve", "--bootstrap-server", c.Bootstrap(), "--listen", "127.0.0.1:0",
		"--interval", "500ms", "--window", "2s", "--reaction-time", "1s", "--alertmanager", w.manager.URL, "--webhook", hook.URL)
	cmd.Env = []string{}
	address := awaitOutput(t, kafkatest.Background(t, cmd), `url=http://([^/]+)/`)

	// The rules are as shipped, but for the minutes that they wait before they fire.
	rules, err := os.ReadFile("../../deploy/prometheus/monitor.rules.yml")
	if err != nil {
		t.Fatal(err)
	}
	prompt := saved(t, "monitor.rules.yml", regexp.MustCompile(`for: \d+m`).ReplaceAllString(string(rules), "for: 1s"))
	w.server = prometheus.Start(t, prometheus.Config{Targets: []string{address}, RuleFiles: []string{prompt}})

	kafkatest.Eventually(t, func() error {
		w.activeSince = w.askActiveSince()
		return w.toldOnceAndOpen()
	})
	return w
}

func (w *watchedIncident) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	var m struct {
		State     string
		Incidents []toldIncident
	}
	if err := json.NewDecoder(r.Body).Decode(&m); err != nil {
		w.t.Errorf("read the webhook's message: %v", err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, incident := range m.Incidents {
		incident.State = m.State
		w.told = append(w.told, incident)
	}
}

// messages returns what the webhook was told of the group, and of the monitor.
func (w *watchedIncident) messages() (states []string, ofMonitor []toldIncident) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, incident := range w.told {
		if incident.Group == nil {
			ofMonitor = append(ofMonitor, incident)
		} else if *incident.Group == w.group {
			states = append(states, incident.State)
		}
	}
	return states, ofMonitor
}

func (w *watchedIncident) query(expr string) (found model.Vector) {
	w.t.Helper()
	kafkatest.Eventually(w.t, func() (err error) {
		found, err = w.server.Query(w.t.Context(), strings.ReplaceAll(expr, "GROUP", w.group))
		return err
	})
	return found
}

func (w *watchedIncident) askActiveSince() string {
	var since []string
	for _, sample := range w.query(`ALERTS_FOR_STATE{group="GROUP", alertname=~"` + strings.Join(lateAlerts, "|") + `"}`) {
		since = append(since, fmt.Sprint(sample.Metric, sample.Value))
	}
	slices.Sort(since)
	return strings.Join(since, "\n")
}

// notified returns the names of the group's alerts that Alertmanager has told of with a status.
func (w *watchedIncident) notified(status string) (names []string) {
	for _, n := range w.manager.Notifications() {
		if n.Labels["group"] == w.group && n.Status == status {
			names = append(names, n.Labels["alertname"])
		}
	}
	slices.Sort(names)
	return names
}

func (w *watchedIncident) toldOnceAndOpen() error {
	if states, _ := w.messages(); !slices.Equal(states, []string{"opened"}) {
		return fmt.Errorf("the webhook was told %q", states)
	}
	if fired, resolved := w.notified("firing"), w.notified("resolved"); !slices.Equal(fired, lateAlerts) || len(resolved) > 0 {
		return fmt.Errorf("in Alertmanager %q fired and %q resolved", fired, resolved)
	}
	firing := w.query(`ALERTS{alertstate="firing", cluster_id!="", group="GROUP", alertname=~"` + strings.Join(lateAlerts, "|") + `"}`)
	if since := w.askActiveSince(); len(firing) != len(lateAlerts) || since != w.activeSince {
		return fmt.Errorf("in Prometheus these fire:\n%s\nsince\n%s\nand did since\n%s", firing, since, w.activeSince)
	}
	return nil
}

// outlast waits for more rounds than would close the incident, and checks that they have not.
func (w *watchedIncident) outlast(when string) {
	w.t.Helper()
	rounds := func() model.SampleValue {
		return w.query(`max(last_over_time(headway_cluster_rounds_total[1h]))`)[0].Value
	}
	until := rounds() + outlastCalm
	kafkatest.Eventually(w.t, func() error {
		if rounds() < until {
			return errors.New("the monitor takes no rounds")
		}
		return nil
	})
	if err := w.toldOnceAndOpen(); err != nil {
		w.t.Fatalf("%s: %v", when, err)
	}
}

// awaitSight waits until the monitor has closed all that it opened about itself, and counts the messages.
func (w *watchedIncident) awaitSight() (messages int) {
	w.t.Helper()
	kafkatest.Eventually(w.t, func() error {
		_, told := w.messages()
		last := map[string]toldIncident{}
		for _, incident := range told {
			last[incident.ID] = incident
		}
		for _, incident := range last {
			if incident.State != "closed" {
				return fmt.Errorf("this is still open: %+v", incident)
			}
		}
		messages = len(told)
		return nil
	})
	return messages
}

// lose takes something away and gives it back. A starved broker can bring a warning of its own, so
// only those count that name the thing, and only until it is given back.
func (w *watchedIncident) lose(named string, take, giveBack func()) {
	w.t.Helper()
	began, before := time.Now(), w.awaitSight()
	warnings := func() (naming, all []toldIncident) {
		_, told := w.messages()
		return slices.DeleteFunc(slices.Clone(told[before:]), func(in toldIncident) bool {
			return in.State != "opened" || !strings.Contains(strings.Join(in.Evidence, "\n"), named)
		}), told[before:]
	}
	take()
	kafkatest.Eventually(w.t, func() error {
		if naming, all := warnings(); len(naming) == 0 {
			return fmt.Errorf("no warning names %q among %+v", named, all)
		}
		return nil
	})
	w.outlast("without " + named)
	naming, all := warnings()
	if len(naming) != 1 {
		w.t.Errorf("%d warnings name %q: %+v", len(naming), named, naming)
	}
	giveBack()
	w.awaitSight()
	w.t.Logf("losing %q took %s, and brought %+v", named, time.Since(began).Round(time.Second), all)
}

func (w *watchedIncident) awaitRecovery() {
	w.t.Helper()
	kafkatest.Eventually(w.t, func() error {
		states, _ := w.messages()
		fired, resolved, firing := w.notified("firing"), w.notified("resolved"), w.query(`ALERTS{group="GROUP"}`)
		once := slices.Equal(fired, lateAlerts) && slices.Equal(resolved, lateAlerts)
		if !slices.Equal(states, []string{"opened", "closed"}) || !once || len(firing) > 0 {
			return fmt.Errorf("the webhook has %q; %q fired and %q resolved; Prometheus has %s", states, fired, resolved, firing)
		}
		return nil
	})
}
