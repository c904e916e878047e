package serve_test

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor"
	"github.com/headway/headway/internal/monitor/burrow"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/serve"
)

// slowDating is a cluster whose looks stop once they have the offsets, until they are let go.
type slowDating struct{ read, dated chan struct{} }

func (s *slowDating) Open() (monitor.ClosingObserver, error) { return s, nil }
func (s *slowDating) Equal(other monitor.Source) bool        { return other == s }
func (s *slowDating) Close()                                 {}

func (s *slowDating) Observe(ctx context.Context) *snapshot.Snapshot {
	at := func(name string, offset int64) snapshot.Group {
		positions := []snapshot.Position{{Topic: "orders", Committed: maybe.Of(offset)}}
		return snapshot.Group{Name: name, Kind: report.Classic, Positions: positions}
	}
	snap := &snapshot.Snapshot{
		Cluster: "default", ClusterID: "one", At: time.Now(), Groups: []snapshot.Group{at("billing", 58), at("idle", 100)},
		Topics: map[string]*snapshot.Topic{"orders": {Logs: []snapshot.Log{{End: 100, Stable: 100}}}},
	}
	snap.ShowEarly(ctx)
	select {
	case s.read <- struct{}{}:
	case <-ctx.Done():
	}
	select {
	case <-s.dated:
	case <-ctx.Done():
	}
	snap.Groups[0].Positions[0].Oldest = snapshot.Stamp{At: snap.At.Add(-time.Minute), Method: report.Fetch}
	return snap
}

func TestEarlyOffsetsAreShownButAreNoRound(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	source := &slowDating{make(chan struct{}), make(chan struct{})}
	var rounds atomic.Int64
	server, err := serve.Start(ctx, listener, serve.Config{
		Clusters: []serve.Cluster{{
			Name: "default", Interval: time.Millisecond, Source: source, AfterRound: func(*report.Report) { rounds.Add(1) },
		}},
		Burrow: burrow.Config{Enabled: true, Clusters: []string{"default"}},
	}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Run(ctx, nil, nil) }()
	defer func() { stop(); <-ended }()
	get := func(route string, status int, parts ...string) string {
		t.Helper()
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+listener.Addr().String()+route, nil)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		if response.StatusCode != status {
			t.Errorf("%s answers %d, not %d: %s", route, response.StatusCode, status, body)
		}
		for _, part := range parts {
			if !strings.Contains(string(body), part) {
				t.Errorf("%s lacks %s: %s", route, part, body)
			}
		}
		return string(body)
	}

	<-source.read
	var early report.Report
	if err := json.Unmarshal([]byte(get("/api/v1/groups", http.StatusOK)), &early); err != nil || len(early.Groups) != 2 || !early.Partial {
		t.Fatalf("the early report is %+v: %v", early, err)
	}
	for _, g := range early.Groups {
		if g.Status != report.Unknown || !g.Lag.Known() || g.Backlog.Known() || g.TimeLagSeconds.Known() || g.Scale.Replicas.Known() {
			t.Errorf("the early group is %+v", g)
		}
	}
	get("/api/v1/group?group=billing", http.StatusOK, `"committed":58`, `"lag":42`)
	get("/", http.StatusOK, "billing", "No verdict on 2")
	get("/group?group=billing", http.StatusOK, "not dated yet")
	scrape := get("/metrics", http.StatusOK, `partition="0"} 42`, `headway_cluster_rounds_total{cluster="default"} 0`)
	for _, claim := range []string{`status="ok"`, "time_lag_seconds{", "backlog{", "replicas{"} {
		if strings.Contains(scrape, claim) {
			t.Errorf("the early scrape has %s", claim)
		}
	}
	for _, route := range []string{
		"/readyz", "/burrow/admin/ready", "/api/v1/scale?group=idle", "/api/v1/pressure?topic=orders",
		"/api/v1/pressure?topic=orders&group=idle", "/api/v1/history?group=billing", "/api/v1/group?group=other",
	} {
		get(route, http.StatusServiceUnavailable)
	}
	get("/v3/kafka/default/consumer/idle/status", http.StatusOK, `"ERR"`)
	if rounds.Load() != 0 {
		t.Error("the early offsets were passed on as a round")
	}

	source.dated <- struct{}{}
	<-source.read // The second look has its offsets, which must not replace the first round.
	get("/readyz", http.StatusOK)
	get("/api/v1/group?group=billing", http.StatusOK, `"lag":42`, `"time_lag_seconds":60`, `"partial":false`)
	get("/metrics", http.StatusOK, `headway_cluster_rounds_total{cluster="default"} 1`)
	if points := strings.Count(get("/api/v1/history?group=billing", http.StatusOK), `"coarse"`); points != 1 || rounds.Load() != 1 {
		t.Errorf("%d points of history and %d rounds after one", points, rounds.Load())
	}
}
