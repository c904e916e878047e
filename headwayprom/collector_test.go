package headwayprom_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/headway/headway"
	"github.com/headway/headway/headwayprom"
	"github.com/headway/headway/internal/consume"
)

// troubledSource delivers four records to one partition, leaves another empty,
// and reports some of every trouble.
type troubledSource struct{}

func (s troubledSource) Open(consume.Setup) (consume.Feed, error) { return s, nil }

func (troubledSource) Run(ctx context.Context, e *consume.Engine) error {
	item := func(offset int64, class string, age time.Duration) *consume.Item {
		return consume.NewItem(consume.Record{
			Topic: "orders", Partition: 3, Offset: offset, Key: []byte("secret " + class), Value: []byte(class),
			Timestamp: time.Now().Add(-age),
		})
	}
	busy := e.Assign(consume.Assignment{Topic: "orders", Partition: 3, Refetchable: true})
	idle := e.Assign(consume.Assignment{Topic: "orders", Partition: 4, Refetchable: true})
	busy.Deliver(0, []*consume.Item{
		item(0, "refund", 2*time.Second), item(1, "sale", 7*time.Second), item(2, "\xff", -time.Hour), item(3, "slow", time.Second),
	}, 4)
	e.CountRebalance()
	e.CountCommitFailure()
	e.CountCommitFailure()
	e.CountExpired(70)
	e.SetProblem("broker", errors.New("secret problem"))
	<-ctx.Done()
	e.Drop(busy, idle)
	return nil
}

func newConsumer(t *testing.T) *headway.Consumer {
	t.Helper()
	consumer, err := headway.New(troubledSource{}, func(ctx context.Context, r *headway.Record) error {
		time.Sleep(250 * time.Millisecond)
		switch string(r.Value) {
		case "refund":
			return errors.New("secret failure")
		case "slow":
			<-ctx.Done()
		}
		return nil
	}, headway.Config{
		MinConcurrency: 8, MaxConcurrency: 8, MaxBufferBytes: 1 << 20,
		Logger: slog.New(slog.DiscardHandler),
		Retry:  headway.RetryPolicy{MinBackoff: time.Hour},
		Class:  func(r *headway.Record) string { return string(r.Value) },
	})
	if err != nil {
		t.Fatal(err)
	}
	return consumer
}

// afterASecond calls check with a consumer that has run for a second and is then paused.
func afterASecond(t *testing.T, check func(*testing.T, *headway.Consumer)) {
	synctest.Test(t, func(t *testing.T) {
		consumer := newConsumer(t)
		done := make(chan error)
		go func() { done <- consumer.Run(t.Context()) }()
		t.Cleanup(func() {
			if err := <-done; err != nil {
				t.Error(err)
			}
		})
		time.Sleep(time.Second)
		consumer.Pause()
		check(t, consumer)
	})
}

func scrape(t *testing.T, collectors ...prometheus.Collector) string {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collectors...)
	response := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(response,
		httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
	if response.Code != http.StatusOK {
		t.Fatalf("the scrape failed: %s", response.Body)
	}
	return response.Body.String()
}

func expectSeries(t *testing.T, text string, want ...string) {
	t.Helper()
	for _, line := range want {
		if !strings.Contains(text, "\nheadway_consumer_"+line+"\n") {
			t.Errorf("missing %s", line)
		}
	}
	if t.Failed() {
		t.Log(text)
	}
}

func TestMetricsShowWhatHappened(t *testing.T) {
	afterASecond(t, func(t *testing.T, consumer *headway.Consumer) {
		text, stats := scrape(t, headwayprom.NewCollector(consumer, "g")), consumer.Stats()
		expectSeries(t, text,
			`handled_records_total{class="sale",group="g"} 1`,
			`handled_records_total{class="refund",group="g"} 0`,
			`handled_records_total{class="\\xff",group="g"} 1`,
			`failed_attempts_total{class="refund",group="g"} 1`,
			`handler_duration_seconds_bucket{class="sale",group="g",le="0.1"} 0`,
			`handler_duration_seconds_bucket{class="sale",group="g",le="0.25"} 1`,
			`handler_duration_seconds_sum{class="sale",group="g"} 0.25`,
			`wait_seconds_bucket{group="g",le="0.0001"} 1`,
			`wait_seconds_bucket{group="g",le="5"} 2`,
			`wait_seconds_sum{group="g"} 9`,
			`wait_seconds_count{group="g"} 3`,
			`clock_ahead_records_total{group="g"} 1`,
			`running_calls{group="g"} 1`,
			`concurrency_limit{group="g"} 8`,
			`buffered_records{group="g"} 2`,
			`buffered_bytes{group="g"} `+strconv.FormatInt(stats.BufferedBytes, 10),
			`buffer_limit_bytes{group="g"} 1.048576e+06`,
			`assigned_partitions{group="g"} 2`,
			`paused_partitions{group="g",reason="requested"} 2`,
			`paused_partitions{group="g",reason="share_full"} 0`,
			`pauses_total{group="g",reason="requested"} 2`,
			`rebalances_total{group="g"} 1`,
			`commit_failures_total{group="g"} 2`,
			`expired_offsets_total{group="g"} 70`,
			`problems{group="g"} 1`,
			`breaker_open{group="g"} 0`,
			`partial_outage{group="g"} 0`,
			`partition_buffered_bytes{group="g",partition="3",topic="orders"} `+strconv.FormatInt(stats.Partitions[0].BufferedBytes, 10),
			`partition_buffered_bytes{group="g",partition="4",topic="orders"} 0`,
			`partition_retrying_records{group="g",partition="3",topic="orders"} 1`,
			`partition_oldest_record_age_seconds{group="g",partition="3",topic="orders"} 3`,
		)
		if strings.Contains(text, `age_seconds{group="g",partition="4"`) {
			t.Error("a partition with no buffered record has an age")
		}
		if strings.Contains(text, "secret") {
			t.Errorf("a key or an error is in the metrics:\n%s", text)
		}
	})
}

// failingSource delivers 40 records of which each says how it fares, and takes dead letters.
type failingSource struct{}

func (s failingSource) Open(consume.Setup) (consume.Feed, error) { return s, nil }

func (failingSource) DeadLetter(context.Context, consume.Letter) error { return nil }

func (failingSource) Postpone(context.Context, consume.Letter) error { return nil }

func (s failingSource) Run(ctx context.Context, e *consume.Engine) error {
	e.SetOutbox(s, true)
	lane := e.Assign(consume.Assignment{Topic: "orders", Refetchable: true})
	var offset int64
	for _, fates := range [][]string{{"bad", "bad", "bad", "stale", "stale", "stale", "stale"}, slices.Repeat([]string{"outage"}, 33)} {
		var items []*consume.Item
		from := offset
		for _, fate := range fates {
			items = append(items,
				consume.NewItem(consume.Record{
					Topic: "orders", Offset: offset, Value: []byte(fate), Timestamp: time.Now().Add(-time.Hour),
				}))
			offset++
		}
		lane.Deliver(from, items, offset)
		time.Sleep(time.Second)
	}
	<-ctx.Done()
	e.Drop(lane)
	return nil
}

func TestMetricsShowFailureAndOverload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		consumer, err := headway.New(failingSource{}, func(_ context.Context, r *headway.Record) error {
			if string(r.Value) == "bad" {
				return headway.Permanent(os.ErrInvalid)
			}
			return headway.Unavailable(os.ErrClosed)
		}, headway.Config{
			Logger:      slog.New(slog.DiscardHandler),
			DeadLetters: headway.DeadLetterPolicy{Burst: 2},
			Shed: headway.ShedPolicy{
				After: time.Minute, Sheddable: func(r *headway.Record) bool { return string(r.Value) == "stale" },
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		collector := headwayprom.NewCollector(consumer, "g")
		if strings.Contains(scrape(t, collector), "limited_by") {
			t.Error("a consumer that has not run has a limit")
		}
		done := make(chan error)
		go func() { done <- consumer.Run(t.Context()) }()
		t.Cleanup(func() {
			if err := <-done; err != nil {
				t.Error(err)
			}
		})
		time.Sleep(30 * time.Second)
		expectSeries(t, scrape(t, collector),
			`dead_lettered_records_total{group="g"} 2`,
			`held_records{group="g"} 1`,
			`shed_records_total{group="g"} 4`,
			`breaker_open{group="g"} 1`,
			`limited_by{group="g",limit="breaker"} 1`,
		)
	})
}

// steadySource delivers ten records a second.
type steadySource struct{}

func (s steadySource) Open(consume.Setup) (consume.Feed, error) { return s, nil }

func (steadySource) Run(ctx context.Context, e *consume.Engine) error {
	lane := e.Assign(consume.Assignment{Topic: "orders", Refetchable: true})
	for offset := int64(0); ctx.Err() == nil; offset++ {
		lane.Deliver(offset, []*consume.Item{consume.NewItem(consume.Record{Topic: "orders", Offset: offset})}, offset+1)
		time.Sleep(100 * time.Millisecond)
	}
	e.Drop(lane)
	return nil
}

func TestMetricsShowAPartialOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		consumer, err := headway.New(steadySource{}, func(_ context.Context, r *headway.Record) error {
			if r.Offset%10 == 5 {
				return headway.Unavailable(os.ErrClosed)
			}
			return nil
		}, headway.Config{Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		done := make(chan error)
		go func() { done <- consumer.Run(t.Context()) }()
		t.Cleanup(func() {
			if err := <-done; err != nil {
				t.Error(err)
			}
		})
		time.Sleep(time.Minute + 250*time.Millisecond)
		text := scrape(t, headwayprom.NewCollector(consumer, "g"))
		expectSeries(t, text, `partial_outage{group="g"} 1`, `outage_records{group="g"} 60`, `breaker_open{group="g"} 0`)
		if !regexp.MustCompile(`failing_ratio{group="g"} 0\.(09|10)`).MatchString(text) {
			t.Errorf("the failing share is not a tenth:\n%s", text)
		}
	})
}

func TestMetricsFollowPrometheusConventions(t *testing.T) {
	afterASecond(t, func(t *testing.T, consumer *headway.Consumer) {
		if problems, err := testutil.CollectAndLint(headwayprom.NewCollector(consumer, "g")); err != nil || len(problems) > 0 {
			t.Error(problems, err)
		}
	})
}

func TestConsumersShareARegistry(t *testing.T) {
	collector := func(group string) prometheus.Collector { return headwayprom.NewCollector(newConsumer(t), group) }
	expectSeries(t, scrape(t, collector("billing"), collector("a\"\n\xff")),
		`handled_records_total{class="",group="billing"} 0`,
		`handled_records_total{class="",group="a\"\n\\xff"} 0`,
	)
	expectSeries(t, scrape(t,
		prometheus.WrapCollectorWith(prometheus.Labels{"region": "east"}, collector("billing")),
		prometheus.WrapCollectorWith(prometheus.Labels{"region": "west"}, collector("billing"))),
		`problems{group="billing",region="east"} 0`,
		`problems{group="billing",region="west"} 0`,
	)
}

func TestTheGuideListsEveryMetric(t *testing.T) {
	guide, err := os.ReadFile("../docs/runtime.md")
	if err != nil {
		t.Fatal(err)
	}
	afterASecond(t, func(t *testing.T, consumer *headway.Consumer) {
		text := scrape(t, headwayprom.NewCollector(consumer, "g"))
		families := regexp.MustCompile(`# TYPE headway_consumer_(\w+)`).FindAllStringSubmatch(text, -1)
		if len(families) == 0 {
			t.Fatal("the scrape is empty")
		}
		for _, family := range families {
			if !strings.Contains(string(guide), "`"+family[1]+"`") {
				t.Errorf("docs/runtime.md does not list %s", family[1])
			}
		}
	})
}
