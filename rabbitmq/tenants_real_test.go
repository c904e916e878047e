//go:build real

package rabbitmq_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/testkit/rabbittest"
)

func TestRealATenantsOutageStopsNoOtherWithinThePrefetch(t *testing.T) {
	t.Parallel()
	const messages, tenants = 800, 4
	s := newSite(t, rabbittest.Newest(t), quorum())
	s.source.Prefetch = messages / 2
	s.publish(messages)
	var (
		mended   atomic.Bool
		failures atomic.Int64
	)
	j, settings := newJournal(t), config()
	settings.Tenant = func(r *headway.Record) string { return strconv.Itoa(numberOf(r) % tenants) }
	c := s.run(settings, func(ctx context.Context, r *headway.Record) error {
		if numberOf(r)%tenants == 0 && !mended.Load() {
			failures.Add(1)
			return errors.New("its endpoint answered 500")
		}
		return j.handle(ctx, r)
	})
	await(t, "the others to finish, and the tenant to be probed", func() bool {
		stats := c.Stats()
		return stats.Handled == messages-messages/tenants && failures.Load() > 30 &&
			slices.ContainsFunc(stats.Tenants, func(t headway.TenantStats) bool { return t.Name == "0" && t.Reason == headway.TenantDown })
	})
	if c.Stats().BreakerOpen {
		t.Error("one tenant has opened the breaker of all")
	}
	mended.Store(true)
	j.await(messages)
	s.awaitReady(dead, 0)
}

func TestRealTenantsShareTheWorkersWithinThePrefetch(t *testing.T) {
	t.Parallel()
	const flood, others = 600, 20
	s := newSite(t, rabbittest.Newest(t), nil)
	s.source.Prefetch = flood + others
	s.publish(flood + others)
	settings := config()
	settings.Key = nil
	settings.Tenant = func(r *headway.Record) string { return strconv.FormatBool(numberOf(r) < flood) }
	var calls, lastOther atomic.Int64
	arrived := make(chan struct{})
	c := s.run(settings, func(ctx context.Context, r *headway.Record) error {
		if n := calls.Add(1); numberOf(r) >= flood {
			lastOther.Store(n)
		}
		select {
		case <-arrived:
		case <-ctx.Done():
		}
		time.Sleep(time.Millisecond)
		return nil
	})
	await(t, "every message to arrive", func() bool { return c.Stats().BufferedRecords == flood+others })
	close(arrived)
	await(t, "every message to be handled", func() bool { return c.Stats().Handled == flood+others })
	if n := lastOther.Load(); n > flood/2 {
		t.Errorf("the last of %d messages behind a flood of %d was call %d", others, flood, n)
	}
}
