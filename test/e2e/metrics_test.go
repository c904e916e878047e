//go:build real

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	client "github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	library "github.com/headway/headway"
	"github.com/headway/headway/headwayprom"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/testkit/prometheus"
	"github.com/headway/headway/kafka"
)

const ruleFiles = "../../deploy/prometheus/*.rules.yml"

func TestRealPrometheusAnswersEveryQueryOfTheDashboard(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	abandoned, recovering := newStage(t, c, 2, nil), newStage(t, c, 2, nil)
	now, then := time.Now(), time.Now().Add(-time.Hour)
	c.ProduceAt(t, abandoned.topic, 0, then, then, then, then, now)
	c.Commit(t, abandoned.group, abandoned.topic, map[int32]int64{0: 1})
	recovering.steadyTraffic(20)

	server := prometheus.Start(t, prometheus.Config{
		Targets:   []string{exportingMonitor(t, c, abandoned.group, recovering.group), exportingConsumer(recovering)},
		RuleFiles: []string{ruleFiles},
	})
	queries := dashboardQueries(t)
	t.Logf("the dashboard has %d queries", len(queries))
	queries = append(queries, strings.Split(strings.NewReplacer("GROUP", abandoned.group, "TOPIC", abandoned.topic, "RUNTIME",
		recovering.group).Replace(
		`headway_group_cause{group="GROUP", cause="no_consumers"}
		kafkaConsumerLag{groupId="GROUP", partition="0"} == 4
		kafka_consumergroup_lag{consumergroup="GROUP", topic="TOPIC", partition="0"} == 4
		kafka_consumergroup_lag{consumergroup="GROUP", topic="TOPIC", partition="1"} == -1
		kafka_topic_partition_current_offset{topic="TOPIC", partition="0"} == 5
		ALERTS{alertname="HeadwayGroupStalled", group="GROUP"}
		ALERTS{alertname="HeadwayGroupOverObjective", group="GROUP"}
		ALERTS{alertname="HeadwayConsumerWaitNearObjective", group="RUNTIME"}`), "\n")...)
	for _, query := range queries {
		kafkatest.Eventually(t, func() error {
			// NaN is a point that Grafana does not draw, and it is unequal to itself.
			found, err := server.Query(t.Context(), fmt.Sprintf("(%[1]s) == (%[1]s)", query))
			if err == nil && len(found) == 0 {
				return errors.New("no data for " + query)
			}
			return err
		})
	}
}

// dashboardQueries fills in the variables as Grafana does when All is chosen.
func dashboardQueries(t *testing.T) (queries []string) {
	t.Helper()
	var dashboard struct {
		Templating struct {
			List []struct{ Name, Type, Query, AllValue string }
		}
		Panels []struct{ Targets []struct{ Expr string } }
	}
	file, err := os.ReadFile("../../deploy/grafana/headway.json")
	if err := errors.Join(err, json.Unmarshal(file, &dashboard)); err != nil {
		t.Fatal(err)
	}
	values := []string{"$__rate_interval", "10s"}
	labelValues := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			values = append(values, "$"+variable.Name, variable.AllValue)
			queries = append(queries, labelValues.ReplaceAllString(variable.Query, `count by ($2) ($1)`))
		}
	}
	variables := len(queries)
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.NewReplacer(values...).Replace(target.Expr))
		}
	}
	if len(queries) == variables {
		t.Fatal("no panel has a query")
	}
	return queries
}

// exportingMonitor runs headway serve, and returns its address.
func exportingMonitor(t *testing.T, c *kafkatest.Cluster, groups ...string) (address string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), binary, append([]string{
		"serve", "--bootstrap-server", c.Bootstrap(), "--listen", "127.0.0.1:0",
		"--interval", "500ms", "--window", "6s", "--compat", "kafka_exporter",
	}, groups...)...)
	cmd.Env = []string{}
	p := kafkatest.Background(t, cmd)
	serving := regexp.MustCompile(`url=http://([^/]+)/`)
	kafkatest.Eventually(t, func() error {
		found := serving.FindStringSubmatch(p.Output())
		if found == nil {
			return errors.New("headway does not say where it serves: " + p.Output())
		}
		address = found[1]
		return nil
	})
	return address
}

// exportingConsumer works off a stage's past for longer than the test can last,
// and returns the address of its metrics.
func exportingConsumer(s *stage) string {
	s.t.Helper()
	source := kafka.Source{Brokers: s.cluster.Addrs(), Group: s.group, Topics: []string{s.topic}}
	consumer, err := library.New(source, taking(time.Millisecond), library.Config{RateLimit: 80})
	if err != nil {
		s.t.Fatal(err)
	}
	ctx, stop := context.WithCancel(s.t.Context())
	stopped := make(chan error)
	go func() { stopped <- consumer.Run(ctx) }()
	registry := client.NewRegistry()
	registry.MustRegister(headwayprom.NewCollector(consumer, s.group))
	server := httptest.NewServer(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	s.t.Cleanup(func() {
		server.Close()
		stop()
		if err := <-stopped; err != nil {
			s.t.Error(err)
		}
	})
	return server.Listener.Addr().String()
}
