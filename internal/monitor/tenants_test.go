package monitor_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/demo/actor"
	"github.com/headway/headway/internal/monitor"
	"github.com/headway/headway/internal/monitor/assess"
	observer "github.com/headway/headway/internal/monitor/observe/kafka"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/kafka"
)

// tenantRig has the real runtime, with a buffer so small that it must drop a tenant's records, and a monitor on it.
type tenantRig struct {
	t              *testing.T
	cluster        actor.Cluster
	producer       *actor.Producer
	watcher        *monitor.Monitor
	down, flooding atomic.Bool
	stop           func()
}

func withTenants(t *testing.T, test func(*tenantRig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		check := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		var network kfake.VirtualNetwork
		broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.ListenFn(network.Listen), kfake.SeedTopics(2, "hooks"))
		check(err)
		defer broker.Close()
		options := []kgo.Opt{kgo.Dialer(network.DialContext)}
		r := &tenantRig{t: t, cluster: actor.Cluster{Brokers: broker.ListenAddrs(), ClientOptions: options}}
		r.producer, err = r.cluster.StartProducer(t.Context(), actor.ProducerConfig{
			Topic: "hooks", Rate: 40, Record: func(n int64, _ int32) (key, value []byte) {
				tenant := n % 5
				if r.flooding.Load() && n%21 != 0 {
					tenant = 0
				}
				return fmt.Appendf(nil, "%d/%d", tenant, n%199), make([]byte, 1000)
			},
		})
		check(err)
		defer func() { check(r.producer.Close()) }()
		o, err := observer.New(observer.Config{Brokers: r.cluster.Brokers, ClientOptions: r.cluster.ClientOptions})
		check(err)
		defer o.Close()
		r.watcher = monitor.New(o, assess.Settings{Window: 90 * time.Second, Objective: 24 * time.Hour})
		r.start()
		defer func() { r.stop() }()
		r.watch(40, "")
		test(r)
	})
}

func (r *tenantRig) start() {
	consumer, err := headway.New(
		kafka.Source{Brokers: r.cluster.Brokers, ClientOptions: r.cluster.ClientOptions, Group: "hooks", Topics: []string{"hooks"}},
		func(_ context.Context, record *headway.Record) error {
			time.Sleep(50 * time.Millisecond)
			if record.Key[0] == '0' && r.down.Load() {
				return headway.Unavailable(errors.New("refused"))
			}
			return nil
		},
		headway.Config{
			Tenant:         func(record *headway.Record) string { return string(record.Key[:1]) },
			MaxConcurrency: 4, MaxBufferBytes: 1 << 20, Logger: slog.New(slog.DiscardHandler),
		},
	)
	if err != nil {
		r.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(r.t.Context())
	ended := make(chan error, 1)
	go func() { ended <- consumer.Run(ctx) }()
	r.stop = func() {
		cancel()
		if err := <-ended; err != nil {
			r.t.Error(err)
		}
	}
}

// watch returns the last verdict of some seconds, in which no other cause than one may be named.
func (r *tenantRig) watch(seconds int, only report.Cause, checks ...func(*report.Group)) (g *report.Group) {
	r.t.Helper()
	for range seconds / 2 {
		time.Sleep(2 * time.Second)
		groups := r.watcher.Round(r.t.Context()).Groups
		if len(groups) == 0 {
			continue
		}
		g = &groups[0]
		for _, f := range g.Findings {
			if f.Cause != only {
				r.t.Fatalf("%s: %s with %+v", time.Now().Format(time.TimeOnly), g.Status, f)
			}
		}
		for _, check := range checks {
			check(g)
		}
	}
	return g
}

func (r *tenantRig) named(g *report.Group) {
	r.t.Helper()
	if len(g.Findings) == 0 {
		r.t.Fatalf("%s: %s with no cause, and %+v", time.Now().Format(time.TimeOnly), g.Status, g.Tenants)
	}
}

func (r *tenantRig) othersOnTime(g *report.Group) {
	r.t.Helper()
	if split := g.Tenants.OrUnknown(); split.Others.TimeLagSeconds.Or(60) > 5 {
		r.t.Fatalf("%s: %s with %+v", time.Now().Format(time.TimeOnly), g.Status, split)
	}
}

func (r *tenantRig) wantHealthy(g *report.Group) {
	r.t.Helper()
	if g.Status != report.OK || g.InTrouble() || g.Tenants != nil {
		r.t.Errorf("it ends %s with %+v and %+v", g.Status, g.Findings, g.Tenants)
	}
}

func TestTheRuntimesTenantOutageThroughARestartAndItsRecovery(t *testing.T) {
	withTenants(t, func(r *tenantRig) {
		r.down.Store(true)
		r.watch(40, report.TenantOutage)
		g := r.watch(260, report.TenantOutage, r.named, r.othersOnTime)
		if backlog := g.Backlog.Or(0); backlog < 2300 || backlog > 2500 || g.Status != report.Stalled {
			r.t.Errorf("%s with a backlog of %d, want that of 8/s for 300 s", g.Status, backlog)
		}
		r.stop()
		r.watch(4, report.TenantOutage, r.named)
		r.start()
		r.watch(50, report.TenantOutage, r.named)
		r.watch(30, report.TenantOutage, r.named, r.othersOnTime)
		r.down.Store(false)
		if g = r.watch(60, report.TenantOutage, r.named); g.Status != report.CatchingUp {
			r.t.Errorf("it is %s with %+v", g.Status, g.Findings)
		}
		r.wantHealthy(r.watch(140, report.TenantOutage))
	})
}

func TestTheRuntimesTenantFlood(t *testing.T) {
	withTenants(t, func(r *tenantRig) {
		r.flooding.Store(true)
		r.producer.SetRate(840)
		r.watch(10, report.TenantFlood)
		r.flooding.Store(false)
		r.producer.SetRate(40)
		r.watch(40, report.TenantFlood)
		if g := r.watch(80, report.TenantFlood, r.named, r.othersOnTime); g.Status != report.CatchingUp {
			r.t.Errorf("it is %s with %+v", g.Status, g.Findings)
		}
		r.wantHealthy(r.watch(200, report.TenantFlood))
	})
}
