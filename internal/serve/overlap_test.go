package serve_test

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headway/headway/internal/monitor"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/serve"
	"github.com/headway/headway/internal/store"
)

// pod is a server whose cluster is down, unless it is well. It is its own source and its own log.
type pod struct {
	t                          *testing.T
	looks, announced, tookOver atomic.Int64
	stop                       func()
	// clusterID is that of its cluster, and url that of the server.
	clusterID, url string
	well           bool
}

func (p *pod) Open() (monitor.ClosingObserver, error) { return p, nil }
func (p *pod) Equal(other monitor.Source) bool        { return other == p }
func (p *pod) Close()                                 {}

func (p *pod) Observe(context.Context) *snapshot.Snapshot {
	p.looks.Add(1)
	if p.well {
		return &snapshot.Snapshot{Cluster: "default", ClusterID: p.clusterID, At: time.Now()}
	}
	return &snapshot.Snapshot{
		Cluster: "default", ClusterID: p.clusterID, At: time.Now(),
		Problems: []report.Problem{{Kind: report.Failed, Message: "it is down"}},
	}
}

func (p *pod) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("an incident changed")) {
		p.announced.Add(1)
	} else if bytes.Contains(line, []byte("the store works again")) {
		p.tookOver.Add(1)
	}
	return len(line), nil
}

func startPod(t *testing.T, path string, lockWait time.Duration) *pod {
	t.Helper()
	return (&pod{t: t}).start("kafka", store.Config{Place: store.Place{Path: path}, LockWait: lockWait})
}

func (p *pod) start(address string, kept store.Config) *pod {
	t := p.t
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, err := serve.Start(ctx, listener, serve.Config{
		Clusters: []serve.Cluster{{Name: "default", Address: address, Interval: 20 * time.Millisecond, Source: p}},
		Store:    kept,
	}, slog.New(slog.NewTextHandler(p, nil)))
	if err != nil {
		t.Fatal(err)
	}
	p.url = "http://" + listener.Addr().String()
	ended := make(chan error, 1)
	go func() { ended <- server.Run(ctx, nil, nil) }()
	p.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(p.stop)
	return p
}

func (p *pod) await(what string, count *atomic.Int64, least int64) {
	p.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); count.Load() < least; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatal("gave up waiting for " + what)
		}
	}
}

func TestAServerThatOverlapsTheLastAnnouncesNothingAgain(t *testing.T) {
	path := filepath.Join(t.TempDir(), "headway.db")
	old := startPod(t, path, time.Minute)
	old.await("the alert", &old.announced, 1)
	enough := 2 * old.looks.Load()

	next := startPod(t, path, time.Minute)
	next.await("rounds while the store is locked", &next.looks, enough)
	old.stop()
	next.await("the store", &next.tookOver, 1)
	next.await("rounds with the store", &next.looks, next.looks.Load()+enough)
	if n := next.announced.Load(); n > 0 {
		t.Errorf("%d announced again", n)
	}

	third := startPod(t, path, 100*time.Millisecond)
	third.await("an alert though the store stays locked", &third.announced, 1)
}
