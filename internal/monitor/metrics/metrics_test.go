package metrics_test

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/model"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/metrics"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/names"
)

func TestEachFigureHasItsSeries(t *testing.T) {
	got := scrape(t, showing(billing()), metrics.Options{})
	ofBilling := strings.NewReplacer("{G", `{cluster="eu",group="billing"`).Replace
	got.want(t, "headway_group_", ofBilling(`
		headway_group_info{G,kind="classic"} 1
		headway_group_status{G,status="stalled"} 1
		headway_group_cause{G,cause="stuck_partition",certainty="observed",scaling_helps="false"} 1
		headway_group_finding{G,cause="stuck_partition"} 1
		headway_group_finding{G,cause="data_expired"} 1
		headway_group_problem{G,kind="no_leader"} 1
		headway_group_members{G} 3
		headway_group_lag{G} 15
		headway_group_backlog{G} 13
		headway_group_expired{G} 2
		headway_group_uncommitted{G} 60
		headway_group_unmeasured_partitions{G} 1
		headway_group_time_lag_seconds{G} 412.5
		headway_group_time_lag_error_seconds{G} 0.25
		headway_group_time_lag_at_least_seconds{G} 412.25
		headway_group_time_lag_at_most_seconds{G} 413
		headway_group_caught_up{G} 1
		headway_group_limited{G,revoked="true"} 1
		headway_group_in_per_second{G} 50.1
		headway_group_out_per_second{G} 33.4
		headway_group_growth_per_second{G} -4
		headway_group_catch_up_seconds{G} 70
		headway_group_data_loss_in_seconds{G} 85987
		headway_group_commit_interval_seconds{G} 5
		headway_group_warming_up{G} 1
		headway_group_urgent{G} 1
		headway_group_undecided{G} 1
		headway_group_usual_wait_seconds{G} 240
		headway_group_advised_replicas{G} 6
		headway_group_replica_capacity_per_second{G} 40
		headway_group_objective_seconds{G} 300
		headway_group_reaction_time_seconds{G} 1800`))
	got.want(t, "headway_topic_", ofBilling(`
		headway_topic_lag{G,topic="orders"} 15
		headway_topic_backlog{G,topic="orders"} 13
		headway_topic_time_lag_seconds{G,topic="orders"} 412.5
		headway_topic_in_per_second{G,topic="orders"} 5
		headway_topic_out_per_second{G,topic="orders"} 2
		headway_topic_unmeasured_partitions{G,topic="orders"} 1`))
	got.want(t, "headway_partition_", ofBilling(`
		headway_partition_lag{G,topic="orders",partition="0"} 10
		headway_partition_lag{G,topic="orders",partition="1"} 5
		headway_partition_backlog{G,topic="orders",partition="0"} 8
		headway_partition_backlog{G,topic="orders",partition="1"} 5
		headway_partition_time_lag_seconds{G,topic="orders",partition="0"} 412.5
		headway_partition_time_lag_seconds{G,topic="orders",partition="1"} 5`))
	got.want(t, "headway_disk_", `
		headway_disk_size_bytes{cluster="eu",broker="1",dir="/data"} 1000
		headway_disk_usable_bytes{cluster="eu",broker="1",dir="/data"} 400
		headway_disk_full_in_seconds{cluster="eu",broker="1",dir="/data"} 90`)
}

func TestThrottlingHasOnlyTheFiguresThatGatesGive(t *testing.T) {
	g := billing()
	g.Throttling = append(g.Throttling, report.Throttling{Topic: "users", Gates: 1, SilentGates: 1})
	got := scrape(t, showing(g), metrics.Options{Detail: metrics.Group})
	refused := slices.Collect(maps.Values(got.starting("headway_throttling_refused")))
	if !slices.Equal(refused, []float64{20}) || len(got.starting("headway_throttling_seconds")) != 2 {
		t.Errorf("got %v", got.starting("headway_throttling"))
	}
}

func TestDetailIncludesTheCoarserLevels(t *testing.T) {
	for detail, want := range map[metrics.Detail][]string{
		metrics.Group:     {"headway_group_"},
		metrics.Topic:     {"headway_group_", "headway_topic_"},
		metrics.Partition: {"headway_group_", "headway_topic_", "headway_partition_"},
	} {
		got := scrape(t, showing(billing()), metrics.Options{Detail: detail})
		for _, prefix := range []string{"headway_group_", "headway_topic_", "headway_partition_", "kafka_"} {
			if n := len(got.starting(prefix)); (n > 0) != slices.Contains(want, prefix) {
				t.Errorf("at %s detail, %d series start with %s", detail, n, prefix)
			}
		}
	}
}

func TestATopicClaimsNoMoreThanItsPartitionsShow(t *testing.T) {
	left, undated := committed("left", 0, 0, 900), committed("undated", 1, 0, 4)
	left.Notes = []report.NoteCode{report.Unsubscribed}
	undated.TimeLag, undated.OutPerSecond = report.TimeLag{}, maybe.Value[float64]{}
	got := scrape(t, showing(report.Group{Cluster: "eu", Name: "g", Partitions: []report.Partition{
		left, {Topic: "offline", Notes: []report.NoteCode{report.Unmeasured}}, committed("undated", 0, 5, 5), undated,
	}}), metrics.Options{})
	got.want(t, "headway_topic_", `
		headway_topic_unmeasured_partitions{cluster="eu",group="g",topic="offline"} 1
		headway_topic_unmeasured_partitions{cluster="eu",group="g",topic="undated"} 0
		headway_topic_lag{cluster="eu",group="g",topic="undated"} 4
		headway_topic_backlog{cluster="eu",group="g",topic="undated"} 4
		headway_topic_in_per_second{cluster="eu",group="g",topic="undated"} 5`)
	got.want(t, "headway_partition_lag", `
		headway_partition_lag{cluster="eu",group="g",topic="undated",partition="0"} 0
		headway_partition_lag{cluster="eu",group="g",topic="undated",partition="1"} 4`)
}

func TestAClusterShowsFiguresOnlyWhileTheyAreFresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &board.Board{}
		b.Watch(board.Watched{Name: "eu", Interval: interval})
		h := metrics.Handler(b, metrics.Options{KafkaExporter: true})
		parse(t, text(t, h)).want(t, "headway_cluster_", `
			headway_cluster_blind{cluster="eu"} 1
			headway_cluster_stale{cluster="eu"} 0
			headway_cluster_problem{cluster="eu",kind="warming_up"} 1
			headway_cluster_interval_seconds{cluster="eu"} 10
			headway_cluster_rounds_total{cluster="eu"} 0
			headway_cluster_incomplete_rounds_total{cluster="eu"} 0`)

		b.Publish("eu", &report.Report{ObservedAt: time.Now()}, time.Second)
		b.Publish("eu", round(billing()), 1500*time.Millisecond)
		parse(t, text(t, h)).want(t, "headway_cluster_", fmt.Sprintf(`
			headway_cluster_info{cluster="eu",cluster_id="Mk3"} 1
			headway_cluster_blind{cluster="eu"} 0
			headway_cluster_stale{cluster="eu"} 0
			headway_cluster_problem{cluster="eu",kind="not_found"} 1
			headway_cluster_observed_timestamp_seconds{cluster="eu"} %d
			headway_cluster_round_duration_seconds{cluster="eu"} 1.5
			headway_cluster_interval_seconds{cluster="eu"} 10
			headway_cluster_rounds_total{cluster="eu"} 2
			headway_cluster_incomplete_rounds_total{cluster="eu"} 1`, time.Now().Unix()))

		time.Sleep(board.StaleAfter(interval) + time.Second)
		stale := parse(t, text(t, h))
		stale.want(t, "headway_cluster_blind", `headway_cluster_blind{cluster="eu"} 1`)
		stale.want(t, "headway_cluster_info", `headway_cluster_info{cluster="eu",cluster_id="Mk3"} 1`)
		stale.want(t, "headway_cluster_stale", `headway_cluster_stale{cluster="eu"} 1`)
		stale.want(t, "headway_group_", `
			headway_group_info{cluster="eu",group="billing",kind="classic"} 1
			headway_group_status{cluster="eu",group="billing",status="unknown"} 1
			headway_group_problem{cluster="eu",group="billing",kind="stale"} 1
			headway_group_unmeasured_partitions{cluster="eu",group="billing"} 3
			headway_group_objective_seconds{cluster="eu",group="billing"} 300
			headway_group_reaction_time_seconds{cluster="eu",group="billing"} 1800`)
		for _, prefix := range []string{"headway_topic_", "headway_partition_", "headway_disk_", "kafka_"} {
			stale.want(t, prefix, "")
		}
	})
}

func TestSeriesEndWithTheirGroup(t *testing.T) {
	b := showing(billing())
	h := metrics.Handler(b, metrics.Options{KafkaExporter: true})
	if !strings.Contains(text(t, h), "billing") {
		t.Fatal("the group has no series")
	}
	b.Publish("eu", round(), time.Second)
	if after := text(t, h); strings.Contains(after, "billing") {
		t.Errorf("the deleted group still has series:\n%s", after)
	}
}

func jobs() report.Group {
	return report.Group{
		Cluster: "eu", Vhost: "/", Name: "jobs", Kind: report.Queue,
		Queue: &report.QueueState{Ready: offsets(0), Unacknowledged: offsets(1)},
	}
}

func TestAQueueHasItsDepthsOnlyWhileTheyAreKnown(t *testing.T) {
	down, stale := jobs(), jobs()
	down.Name, down.Queue = "down", &report.QueueState{}
	stale.Name, stale.Queue = "stale", nil
	got := scrape(t, showing(jobs(), down, stale), metrics.Options{})
	got.want(t, "headway_queue_", `
		headway_queue_ready{cluster="eu",group="jobs",vhost="/"} 0
		headway_queue_unacknowledged{cluster="eu",group="jobs",vhost="/"} 1`)
	got.want(t, "headway_group_unmeasured_partitions", "")
}

func TestQueuesOfOneNameAreToldApartByVhost(t *testing.T) {
	queue := func(vhost string, backlog int64) report.Group {
		return report.Group{
			Cluster: "eu", Vhost: vhost, Name: "jobs", Kind: "queue", Members: maybe.Of(1),
			Counts: report.Counts{Backlog: offsets(backlog)},
		}
	}
	got := scrape(t, showing(queue("/", 3), queue("a/b", 70)), metrics.Options{KafkaExporter: true})
	got.want(t, "headway_group_backlog", `
		headway_group_backlog{cluster="eu",group="jobs",vhost="/"} 3
		headway_group_backlog{cluster="eu",group="jobs",vhost="a/b"} 70`)
	got.want(t, "kafka_consumergroup_", "")
}

func TestOddNamesStayDistinctAndInert(t *testing.T) {
	got := scrape(t, showing(oddGroups()...), metrics.Options{KafkaExporter: true})
	got.want(t, "forged", "")
	for name, label := range map[model.LabelValue]model.LabelName{
		"headway_group_lag": "group", "kafka_consumergroup_members": "consumergroup",
	} {
		var raw []string
		for _, sample := range got {
			if sample.Metric[model.MetricNameLabel] == name {
				raw = append(raw, names.Unescape(string(sample.Metric[label])))
			}
		}
		if !slices.Equal(raw, oddNames) {
			t.Errorf("%s names the groups %q, want %q", name, raw, oddNames)
		}
	}
}

func FuzzAnyNameSurvivesAScrape(f *testing.F) {
	f.Add("a\\\"\n\xff")
	f.Add(strings.Repeat(`"`, 40_000))
	f.Fuzz(func(t *testing.T, raw string) {
		g := billing()
		g.Name, g.Kind = names.Escape(raw), report.Kind(raw)
		for _, sample := range scrape(t, showing(g), metrics.Options{}) {
			if name, ok := sample.Metric["group"]; ok && string(name) != g.Name {
				t.Fatalf("%s does not name the group %q", sample.Metric, g.Name)
			}
		}
	})
}

func TestAFailingCollectorCostsOnlyItsOwnSeries(t *testing.T) {
	desc := prometheus.NewDesc("broken", "Fails.", nil, nil)
	got := scrape(t, showing(billing()), metrics.Options{Extra: []prometheus.Collector{
		prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { out <- prometheus.NewInvalidMetric(desc, errors.New("no")) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "working"}, func() float64 { return 7 }),
	}})
	got.want(t, "working", "working 7")
	got.want(t, "headway_group_lag", `headway_group_lag{cluster="eu",group="billing"} 15`)
}

func TestCompressesOnlyWhenAsked(t *testing.T) {
	h := metrics.Handler(showing(billing()), metrics.Options{})
	for accept, want := range map[string]string{"": "", "gzip;q=0": "", "br": "", "zstd, gzip": "gzip"} {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil)
		r.Header.Set("Accept-Encoding", accept)
		h.ServeHTTP(w, r)
		if got := w.Header().Get("Content-Encoding"); got != want {
			t.Fatalf("Accept-Encoding %q gives %q, want %q", accept, got, want)
		}
		body := w.Body.Bytes()
		if want != "" {
			unzipped, err := gzip.NewReader(w.Body)
			if err == nil {
				body, err = io.ReadAll(unzipped)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		parse(t, string(body)).want(t, "headway_group_lag", `headway_group_lag{cluster="eu",group="billing"} 15`)
	}
}

func TestTheManualListsEveryMetricWithItsLabels(t *testing.T) {
	served, owned := map[string]string{}, billing()
	owned.Team = report.Team{Owner: "payments", Alerts: report.WarningAlerts}
	owned.Findings = append(owned.Findings, report.Finding{Cause: report.PartitionOffline})
	wait := report.Wait{Backlog: maybe.Of[int64](1), TimeLagSeconds: maybe.Of(1.0)}
	owned.Tenants = &report.Tenants{Down: maybe.Of(1), LeftBehind: wait, Others: wait}
	owned.Partitions[0].Tenants = owned.Tenants
	owned.ObjectiveTopic, owned.Partitions[0].ObjectiveSeconds = owned.Partitions[0].Topic, owned.ObjectiveSeconds
	for _, sample := range scrape(t, showing(owned, jobs()), metrics.Options{KafkaExporter: true}) {
		name := string(sample.Metric[model.MetricNameLabel])
		if sample.Metric["vhost"] != "" && strings.HasPrefix(name, "headway_group_") {
			continue // The manual says once that a queue adds this label.
		}
		delete(sample.Metric, model.MetricNameLabel)
		if strings.HasPrefix(name, "headway_") || strings.HasPrefix(name, "kafka_") {
			served[name] = fmt.Sprint(slices.Sorted(maps.Keys(sample.Metric)))
		}
	}
	manual, err := os.ReadFile("../../../docs/metrics.md")
	if err != nil {
		t.Fatal(err)
	}
	words := regexp.MustCompile(`\w+`)
	var shared []string
	// A section may name the labels that all of its rows have.
	parts := regexp.MustCompile("(?m)^## |^All have the labels? (.*)\\.$|^\\| (`(?:headway|kafka)_.*?) \\|(.*?)\\|")
	for _, part := range parts.FindAllStringSubmatch(string(manual), -1) {
		if part[2] == "" {
			shared = words.FindAllString(strings.ReplaceAll(part[1], " and ", " "), -1)
		}
		labels := fmt.Sprint(slices.Sorted(slices.Values(slices.Concat(shared, words.FindAllString(part[3], -1)))))
		for _, name := range words.FindAllString(part[2], -1) {
			if served[name] != labels {
				t.Errorf("the manual gives %s the labels %s, and a scrape %q", name, labels, served[name])
			}
			delete(served, name)
		}
	}
	for name := range served {
		t.Errorf("the manual lacks %s", name)
	}
}
