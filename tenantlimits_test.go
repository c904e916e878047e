package headway_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/commitnote"
)

func TestAFloodDelaysNoOtherTenantUnderARateLimit(t *testing.T) {
	skipIfShort(t)
	bubble(t, "with calls that take no time", func(t *testing.T) {
		m := openMall(t, headway.Config{MaxBufferBytes: 16 << 20, RateLimit: 3000}, 2)
		m.failing[everyone] = way{}
		m.trade(10 * time.Second)
		m.exempt(0)
		m.write(30_000, func() int { return 0 })
		m.trade(20 * time.Second)
		m.wantOthersServed(time.Second)
		m.tradeUntilDrained()
		m.wantAllDone()
	})
}

func TestOneTenantsStuckKeyDelaysNoOther(t *testing.T) {
	skipIfShort(t)
	bubble(t, "through a share that shrinks, and hand-overs", func(t *testing.T) {
		var stuck atomic.Bool
		stuck.Store(true)
		m := newMall(t, headway.Config{MaxBufferBytes: 16 << 20}, 1)
		m.exempt(3)
		m.hotKey = func(tenant int32) bool { return tenant == 3 && m.rng.IntN(2) == 0 }
		m.open(func(ctx context.Context, r *headway.Record) error {
			if stuck.Load() && string(r.Key) == "t3/0" {
				return headway.RetryAfter(errBoom, 5*time.Second)
			}
			return m.handle(ctx, r)
		})
		m.trade(40 * time.Second)
		for p := range int32(3) {
			m.assign(1+p, 0, commitnote.Note{})
		}
		m.trade(20 * time.Second)
		m.wantOthersServed(time.Second)
		m.handOver()
		m.trade(10 * time.Second)
		m.forgetWaits()
		m.trade(10 * time.Second)
		m.wantOthersServed(time.Second)
		m.handOver()
		stuck.Store(false)
		m.hotKey = nil
		m.tradeUntilDrained()
		m.wantAllDone()
	})
}

func TestSlowTenantsLeaveWorkersForTheOthers(t *testing.T) {
	skipIfShort(t)
	for tenants, w := range map[int]way{1: {nil, 3 * time.Second}, 5: {context.DeadlineExceeded, time.Hour}} {
		bubble(t, fmt.Sprint(tenants), func(t *testing.T) {
			m := openMall(t, headway.Config{MaxBufferBytes: 8 << 20, Timeout: 30 * time.Second}, 2)
			m.trade(5 * time.Second)
			for tenant := range tenants {
				m.fail(tenant, w)
			}
			m.trade(20 * time.Second)
			m.wantOthersServed(time.Second)
			for _, tenant := range m.Stats().Tenants {
				if (tenant.Reason == headway.TenantDown) != (w.err != nil) {
					t.Errorf("got %+v", tenant)
				}
			}
			for tenant := range tenants {
				m.mend(tenant)
			}
			m.tradeUntilDrained()
			m.wantAllDone()
		})
	}
}

func TestTenantsDoNotHideAnOverload(t *testing.T) {
	const runs = 4 // The pauses after a failure are of random length, so one run strays by a quarter now and then.
	for _, tenants := range []int{3, 1000} {
		var handled, failed int
		for range runs {
			bubble(t, fmt.Sprint(tenants), func(t *testing.T) {
				s := tradeWithOverloadedDownstream(t, tenants)
				handled, failed = handled+int(s.Handled), failed+int(s.Failed)
			})
		}
		if handled/runs < 15_000 || failed > handled/10 { // Without Tenant, about 17,000 and 740.
			t.Errorf("with %d tenants, a run handled %d and failed %d calls on average", tenants, handled/runs, failed/runs)
		}
	}
}

// tradeWithOverloadedDownstream trades for 30 s with a downstream that takes 12 calls at a time.
func tradeWithOverloadedDownstream(t *testing.T, tenants int) headway.Stats {
	t.Helper()
	var running atomic.Int32
	m := newMall(t, headway.Config{MaxBufferBytes: 4 << 20}, 2)
	m.tenants = tenants
	m.open(func(ctx context.Context, r *headway.Record) error {
		defer running.Add(-1)
		if running.Add(1) > 12 {
			time.Sleep(time.Millisecond)
			return headway.Unavailable(errBoom)
		}
		return m.handle(ctx, r)
	})
	m.trade(30 * time.Second)
	return m.Stats()
}
