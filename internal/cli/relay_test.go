package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.yaml.in/yaml/v3"

	"github.com/headway/headway/internal/flagset"
)

// relayTo relays the 100 records of orders.
func (c *cluster) relayTo(t *testing.T, handler http.HandlerFunc, args ...string) *running {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return leaveRunning(t, append([]string{
		"relay", "-b", c.address, "--group", "billing", "--topic", "orders", "--to", server.URL,
	}, args...)...)
}

func (c *cluster) produce(t *testing.T, n int, record func(int) *kgo.Record) {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(c.address), kgo.DefaultProduceTopic("orders"))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = record(i)
	}
	if err := client.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
		t.Fatal(err)
	}
}

func (r *running) awaitCount(metric string, want int) {
	r.t.Helper()
	r.await(fmt.Sprint(metric, " ", want), func() bool {
		_, body := r.get("/metrics")
		sum := 0
		for line := range strings.Lines(body) {
			if n := 0; strings.HasPrefix(line, "headway_consumer_"+metric+"{") {
				_, _ = fmt.Sscan(line[strings.LastIndex(line, " "):], &n)
				sum += n
			}
		}
		return sum == want
	})
}

func TestTheRelayWaitsForItsServiceBeforeJoining(t *testing.T) {
	t.Parallel()
	c, socket := newCluster(t), filepath.Join(t.TempDir(), "s")
	r := leaveRunning(t, "relay", "-b", c.address, "--group", "billing", "--topic", "orders", "--to", "unix:"+socket)
	r.await("the reason", func() bool { return strings.Contains(r.log(), "waiting for the service") })
	r.awaitBody("/healthz", "ok")
	if groups, _ := c.admin.ListGroups(t.Context()); len(groups) > 0 {
		t.Errorf("it has joined: %v", groups)
	}
	if status, _ := r.get("/readyz"); status != http.StatusServiceUnavailable {
		t.Errorf("/readyz is %d", status)
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	server := &httptest.Server{
		Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})},
	}
	server.Start()
	defer server.Close()
	r.awaitCount("handled_records_total", 100)
	r.awaitBody("/readyz", "ok")
}

func TestABadDeployDeadLettersNothingAndIsOvercomeByAMendedOne(t *testing.T) {
	t.Parallel()
	for _, status := range []int64{http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusNotFound} {
		var calls, answer atomic.Int64
		answer.Store(status)
		r := newCluster(t).relayTo(t, func(w http.ResponseWriter, _ *http.Request) { calls.Add(1); w.WriteHeader(int(answer.Load())) },
			"--dead-letter-topic", "clicks", "--max-backoff", "10ms", "--dead-letter-after", "1")
		r.awaitBody("/readyz", "failing every call")
		probed := calls.Load() + 3
		r.await("some probes", func() bool { return calls.Load() >= probed })
		answer.Store(http.StatusNoContent)
		r.awaitCount("handled_records_total", 100)
		r.awaitCount("dead_lettered_records_total", 0)
		r.awaitBody("/readyz", "ok")
	}
}

func TestAServiceThatTurnsBadCostsOnlyTheBucket(t *testing.T) {
	t.Parallel()
	var broken atomic.Bool
	c := newCluster(t)
	r := c.relayTo(t, func(w http.ResponseWriter, _ *http.Request) {
		if broken.Load() {
			w.WriteHeader(http.StatusBadRequest)
		}
	}, "--dead-letter-topic", "clicks", "--dead-letter-burst", "10", "--dead-letter-per-minute", "0.001", "--max-backoff", "1s",
		"--dead-letter-per-success", "0.001%")
	r.awaitCount("handled_records_total", 100)
	broken.Store(true)
	c.produce(t, 50, func(int) *kgo.Record { return &kgo.Record{} })
	r.awaitBody("/readyz", "rejecting every record")
	r.await("the advice", func() bool { return strings.Contains(r.log(), "POST /api/v1/release") })
	broken.Store(false)
	r.awaitCount("handled_records_total", 140)
	r.awaitCount("dead_lettered_records_total", 10)
}

func TestTheRelayFailsWhenItsLastCommitDoes(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	c.ControlKey(kmsg.OffsetCommit.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		return nil, errors.New("the connection is closed"), ctx.Err() != nil
	})
	service := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { stop() }))
	defer service.Close()
	var logged strings.Builder
	code := Run(ctx, Process{
		Args: []string{
			"headway", "relay", "-b", c.address, "--group", "billing", "--topic", "orders", "--to", service.URL, "--listen", "0",
		},
		Getenv: func(string) string { return "" }, Stdout: io.Discard, Stderr: &logged,
	})
	if code == exitDone || strings.Contains(logged.String(), "drained") {
		t.Errorf("it exited with %d, having said:\n%s", code, &logged)
	}
}

func TestADrainWaitsAsLongAsACallMayRun(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"": "5m0s 5m0s", "--timeout 1s": "5m0s 5m0s", "--timeout 2m": "20m0s 20m0s", "--abandon-after 1m": "1m0s 1m0s",
		"--drain-timeout 40s": "5m0s 40s", "--rebalance-timeout 1m": "5m0s 40s",
	} {
		flags := flagset.New()
		s := withVariables(nil).declareRelay(flags)
		if err := errors.Join(flags.Parse(strings.Fields(args)), s.resolveTimeouts()); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(s.Service.AbandonAfter, s.Consumer.DrainTimeout); got != want {
			t.Errorf("with %q a call is abandoned, and a drain ends, after %s; want %s", args, got, want)
		}
	}
}

func TestTheManifestLeavesTimeToDrain(t *testing.T) {
	t.Parallel()
	manifest, err := os.Open("../../deploy/kubernetes/relay.yaml")
	if err != nil {
		t.Fatal(err)
	}
	defer manifest.Close()
	var configMap struct{ Data map[string]string }
	var deployment struct {
		Spec struct {
			Template struct {
				Spec struct {
					Grace int `yaml:"terminationGracePeriodSeconds"`
				}
			}
		}
	}
	documents := yaml.NewDecoder(manifest)
	flags := flagset.New()
	s := withVariables(nil).declareRelay(flags)
	if err := errors.Join(documents.Decode(&configMap), documents.Decode(&deployment)); err != nil {
		t.Fatal(err)
	}
	file := save(t, "relay.yaml", "%s", configMap.Data["relay.yaml"])
	if err := errors.Join(flags.Parse([]string{"--config", file}), s.resolve()); err != nil {
		t.Fatal(err)
	}
	grace := time.Duration(deployment.Spec.Template.Spec.Grace) * time.Second
	if drain := s.Consumer.DrainTimeout; drain < s.Service.AbandonAfter || grace < drain+30*time.Second {
		t.Errorf("a call may run for %s, the drain for %s, and the pod for %s", s.Service.AbandonAfter, drain, grace)
	}
}

func TestATimeWithNoZoneIsReportedUntilItsZoneIsNamed(t *testing.T) {
	t.Parallel()
	for zone, shed := range map[string]int{"": 0, "--published-zone Asia/Tokyo": 10} {
		c := newCluster(t)
		c.produce(t, 20, func(i int) *kgo.Record {
			sent := time.Now().Add(-time.Duration(i%2) * time.Hour).In(time.FixedZone("", 9*60*60))
			return &kgo.Record{Value: fmt.Appendf(nil, `{"type": "view", "at": %q}`, sent.Format(time.DateTime))}
		})
		r := c.relayTo(t, func(http.ResponseWriter, *http.Request) {},
			strings.Fields("--published-at json:at --class json:type --shed-class view --shed-after 30m "+zone)...)
		r.awaitCount("handled_records_total", 120-shed)
		r.awaitCount("shed_records_total", shed)
		if warned := strings.Contains(r.log(), "--published-zone"); warned != (zone == "") {
			t.Errorf("with %q the log is:\n%s", zone, r.log())
		}
	}
}

func TestABatchThatIsTooLargeIsSplit(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.produce(t, 1900, func(i int) *kgo.Record { return &kgo.Record{Key: fmt.Append(nil, i%50), Value: []byte("x")} })
	r := c.relayTo(t, func(w http.ResponseWriter, r *http.Request) {
		var batch struct{ Records []any }
		if json.NewDecoder(r.Body).Decode(&batch) != nil || len(batch.Records) > 10 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
	}, "--batch-size", "100", "--dead-letter-topic", "clicks")
	r.awaitCount("handled_records_total", 2000)
	r.awaitCount("dead_lettered_records_total", 0)
}

func TestTheRelayShedsByTheFieldsInItsFile(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.produce(t, 40, func(i int) *kgo.Record {
		sent := time.Now().Add(-time.Duration(i%2) * time.Hour)
		return &kgo.Record{
			Value:   fmt.Appendf(nil, `{"meta": {"type": %q}}`, []string{"view", "order"}[i/20]),
			Headers: []kgo.RecordHeader{{Key: "sent-at", Value: fmt.Append(nil, sent.Unix())}},
		}
	})
	sample, err := os.ReadFile("testdata/relay-v1.yaml")
	if err != nil {
		t.Fatal(err)
	}
	r := c.relayTo(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Caller") != "relay" || r.Header.Get("Content-Type") != "application/json" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}, "--config", save(t, "relay.yaml", "%s", sample))
	r.awaitCount("handled_records_total", 130)
	r.awaitCount("shed_records_total", 10)
}

func TestTheRelayRefusesBadSettingsInItsOwnWords(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"--min-concurrency 9 --max-concurrency 8":           "--min-concurrency (9) is above --max-concurrency (8)",
		"--max-concurrency 0":                               "above 0",
		"--dead-letter-topic orders":                        "--dead-letter-topic \"orders\" is one of --topic",
		"--session-timeout 6s --heartbeat-interval 5s":      "--heartbeat-interval (5s) is more than half of --session-timeout",
		"--amqp amqp://u:hunter2@h":                         "--group is for Kafka",
		"--queue jobs":                                      "needs --amqp",
		"--shed-after 1m":                                   "needs --shed-class",
		"--class type":                                      "header:NAME or json:PATH",
		"--max-buffer 64":                                   "--max-buffer is only 64 bytes",
		"--batch-size 5 --forward-header a":                 "does not apply to a batch",
		"--abandon-after 5s":                                "is below --timeout",
		"--published-at json:at --published-zone Mars":      "such as UTC",
		"--header Authorization: hunter2":                   "takes only flags",
		"--config " + save(t, "relay.yaml", "max-bufer: 1"): `"max-buffer"`,
	} {
		out := headway(t, strings.Fields("relay --group g --topic orders --to "+"unix:"+t.TempDir()+"/s "+args)...).exits(t, exitUsage)
		mentions(t, out.stderr, want)
		if strings.Contains(out.stderr, "hunter2") {
			t.Errorf("a secret was printed: %s", out.stderr)
		}
	}
}

func TestARelayRefusesAnEmptyFile(t *testing.T) {
	t.Parallel()
	out := headway(t, "relay", "--config", save(t, "relay.yaml", "# %s\n", "Nothing was rendered.")).exits(t, exitUsage)
	mentions(t, out.stderr, "holds no settings")
}

func TestTheRelayQuotesATopicAsItIs(t *testing.T) {
	t.Parallel()
	const topic = "auth.SessionTimeout"
	c := newCluster(t)
	relay := []string{"relay", "-b", c.address, "--group", "g", "--topic", topic, "--to", "unix:" + t.TempDir() + "/s"}
	out := headway(t, append(relay, "--dead-letter-topic", topic)...).exits(t, exitUsage)
	mentions(t, out.stderr, `--dead-letter-topic "auth.SessionTimeout" is one of --topic`)

	r := c.relayTo(t, func(http.ResponseWriter, *http.Request) {}, "--dead-letter-topic", topic)
	r.await("the warning", func() bool { return strings.Contains(r.log(), "will be held until their topic can be written") })
	mentions(t, r.log(), topic, "(--dead-letter-topic)")
}
