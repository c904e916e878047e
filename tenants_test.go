package headway_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/headway/headway"
)

var outageLasts = flag.Duration("tenants.outage", 3*time.Minute, "how long a tenant is down; the manual's figures are for 1h")

const tenPartitions = 10

func TestOneTenantsOutageDelaysNoOther(t *testing.T) {
	skipIfShort(t)
	all := map[string]way{"timeout": {context.DeadlineExceeded, time.Hour}, "panic": {errPanics, time.Millisecond}}
	maps.Copy(all, ways)
	for name, w := range all {
		bubble(t, name, func(t *testing.T) {
			m := openMall(t, headway.Config{Timeout: 30 * time.Second}, tenPartitions)
			m.trade(10 * time.Second)
			m.fail(3, w)
			m.trade(*outageLasts)
			m.wantOthersServed(time.Second)
			s := m.Stats()
			if len(s.Tenants) != 1 || s.Tenants[0].Name != "t3" || s.Tenants[0].Reason != headway.TenantDown || s.BreakerOpen ||
				s.Tenants[0].Records < int64(180*outageLasts.Seconds()) || s.Tenants[0].Wait < *outageLasts-time.Second {
				t.Errorf("got %+v", s.Tenants)
			}
			if m.wantProblem(`hangs for "t3"`); len(s.Problems) != 1 || !errors.Is(s.Problems[0], headway.ErrOutage) || m.Ready() != nil {
				t.Errorf("got %v, and from Ready %v", s.Problems, m.Ready())
			}
			m.mend(3)
			m.tradeUntilDrained()
			m.wantOthersServed(time.Second)
			m.wantAllDone()
		})
	}
}

func TestThreeTenantsAreDownAtDifferentTimes(t *testing.T) {
	skipIfShort(t)
	bubble(t, "each in its own way", func(t *testing.T) {
		m := openMall(t, headway.Config{}, tenPartitions)
		for tenant, name := range []string{"plain", "slow Unavailable", "RetryAfter"} {
			m.fail(tenant, ways[name])
			m.trade(*outageLasts / 3)
		}
		for tenant := range 3 {
			m.mend(tenant)
			m.trade(*outageLasts / 3)
		}
		m.tradeUntilDrained()
		m.wantOthersServed(time.Second)
		m.wantAllDone()
	})
}

func TestAFloodDelaysNoOtherTenant(t *testing.T) {
	skipIfShort(t)
	bubble(t, "a million records at once", func(t *testing.T) {
		m := openMall(t, headway.Config{}, tenPartitions)
		m.trade(10 * time.Second)
		m.exempt(0)
		m.write(1_000_000, func() int { return 0 })
		m.trade(10 * time.Second)
		if s := m.Stats(); len(s.Tenants) != 1 || s.Tenants[0].Reason != headway.TenantFlooding || m.logged(`t0\"`) == 0 {
			t.Errorf("got %+v", s.Tenants)
		}
		m.tradeUntilDrained()
		m.wantOthersServed(5 * time.Second)
		m.wantAllDone()
	})
}

func TestTenantsUnderOtherConditions(t *testing.T) {
	skipIfShort(t)
	small := headway.Config{MaxBufferBytes: 4 << 20}
	for _, name := range []string{"plain", "slow Unavailable"} {
		bubble(t, "in batches that fail whole, "+name, func(t *testing.T) {
			m := newMall(t, small, 2)
			m.open(func(ctx context.Context, records []*headway.Record) error { return m.handle(ctx, records...) })
			m.trade(10 * time.Second)
			m.fail(3, ways[name])
			m.trade(20 * time.Second) // A batch that was mixed at the onset takes others with it.
			m.forgetWaits()
			m.trade(time.Minute)
			m.wantOthersServed(time.Second)
			m.mend(3)
			m.tradeUntilDrained()
			m.wantAllDone()
		})
	}
	bubble(t, "an even backlog is read once", func(t *testing.T) {
		m := openMall(t, headway.Config{}, 2)
		m.write(200_000, func() int { return m.rng.IntN(10) })
		m.tradeUntilDrained()
		if m.wantAllDone(); m.reread > 0 {
			t.Errorf("%d records were read again", m.reread)
		}
	})
	bubble(t, "a clean hand-over repeats nothing", func(t *testing.T) {
		m := openMall(t, small, 2)
		m.fail(3, ways["plain"])
		m.exempt(4)
		m.write(50_000, func() int { return 4 })
		for range 5 {
			m.trade(7 * time.Second)
			m.handOver()
		}
		m.mend(3)
		m.tradeUntilDrained()
		m.wantAllDone()
	})
}

func TestAnOutageOfAllTenantsIsOneTrickle(t *testing.T) {
	skipIfShort(t)
	for _, tenants := range []int{1, 3, 10, 100_000} {
		bubble(t, fmt.Sprint(tenants), func(t *testing.T) {
			m := openMall(t, headway.Config{MaxBufferBytes: 4 << 20}, 2)
			m.tenants = tenants
			m.trade(5 * time.Second)
			m.fail(everyone, ways["plain"])
			m.trade(20 * time.Second)
			before := m.Stats().Failed
			m.trade(30 * time.Second)
			if s := m.Stats(); s.Failed-before > 60 || s.Failed-before < 30 || !s.BreakerOpen || !errors.Is(m.Ready(), headway.ErrOutage) {
				t.Errorf("%d calls in 30 s; the breaker is open: %t", s.Failed-before, s.BreakerOpen)
			}
			m.mend(everyone)
			m.tradeUntilDrained()
			m.wantAllDone()
		})
	}
}

func byPrefix(r *headway.Record) string {
	tenant, _, _ := strings.Cut(string(r.Key), "/")
	return tenant
}

func keysOf(tenant string, n int) []string {
	keys := distinctKeys(n)
	for i := range keys {
		keys[i] = tenant + "/" + keys[i]
	}
	return keys
}

func TestEachTenantHasItsOwnDeadLetters(t *testing.T) {
	config := headway.Config{Tenant: byPrefix, DeadLetters: headway.DeadLetterPolicy{Burst: 5, PerMinute: 0.001, PerSuccess: 0.0001}}
	reject := func(context.Context, *headway.Record) error { return headway.Permanent(errBoom) }
	bubble(t, "one cannot spend another's tokens", func(t *testing.T) {
		r := start(t, config, reject)
		r.send(0, keysOf("a", 20)...)
		r.send(0, keysOf("b", 2)...)
		pass(time.Second)
		if dead := r.deadLetters(); len(dead) != 7 || dead[6] != 21 || r.Stats().Held != 15 {
			t.Errorf("got %v, and %d held", dead, r.Stats().Held)
		}
		r.ReleaseHeld()
		pass(time.Second)
		r.wantProgress(0, "{22 []}")
	})
	bubble(t, "a bad deploy is bounded however many there are", func(t *testing.T) {
		r := start(t, config, reject)
		r.send(0, distinctKeys(500)...)
		if pass(time.Second); len(r.deadLetters()) != 50 {
			t.Errorf("%d were dead-lettered", len(r.deadLetters()))
		}
	})
	bubble(t, "only its own successes prove a record bad", func(t *testing.T) {
		r := start(t, headway.Config{Tenant: byPrefix}, func(_ context.Context, r *headway.Record) error {
			if strings.HasSuffix(string(r.Key), "bad") {
				return errBoom
			}
			return nil
		})
		r.send(0, "a/bad", "b/bad")
		for range 600 {
			r.send(0, "a/good")
			pass(100 * time.Millisecond)
		}
		if dead := r.deadLetters(); !slices.Equal(dead, []int64{0}) || r.logged("offset=0 tenant=a") == 0 {
			t.Errorf("got %v", dead)
		}
	})
}

func TestWorkersAreSharedFairly(t *testing.T) {
	for _, workers := range []int{1, 16} {
		bubble(t, fmt.Sprint(workers), func(t *testing.T) {
			config := fixed(workers)
			config.Tenant = byPrefix
			r := start(t, config, sleeper(10*time.Millisecond))
			r.send(0, keysOf("large", 5000)...)
			r.send(0, keysOf("small", 2*workers)...)
			pass(65 * time.Millisecond)
			if got := r.lane(0).Progress(1000).Finished; len(got) == 0 || got[len(got)-1].To != int64(5000+2*workers) {
				t.Errorf("finished %v", got)
			}
		})
	}
}

func TestAMillionTenantsCostNoMoreThanTheBudget(t *testing.T) {
	skipIfShort(t)
	bubble(t, "of which a hundredth fail", func(t *testing.T) {
		const budget = 32 << 20
		heap := func() int64 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return int64(stats.HeapAlloc)
		}
		before, most := heap(), int64(0)
		config := headway.Config{Tenant: byPrefix, MaxBufferBytes: budget, MinConcurrency: 256}
		r := start(t, config, func(_ context.Context, r *headway.Record) error {
			if r.Offset%100 == 0 {
				return headway.RetryAfter(errBoom, time.Hour)
			}
			return nil
		})
		keys := make([]string, 1000)
		for sent := 0; sent < 1_000_000; sent += len(keys) {
			for i := range keys {
				keys[i] = strconv.FormatUint(rand.Uint64(), 36)
			}
			if r.send(0, keys...); sent%200_000 == 199_000 {
				most = max(most, heap()-before)
			}
		}
		s := r.Stats()
		t.Logf("heap %d MiB, charged %d MiB, %d tenants known", most>>20, s.BufferedBytes>>20, s.KnownTenants)
		if s.Handled != 990_000 || most > s.BufferedBytes+2<<20 || s.BufferedBytes > budget {
			t.Errorf("%d were handled", s.Handled)
		}
	})
}

func TestTenantIsRefusedWithPartitionOrder(t *testing.T) {
	_, err := headway.New(flood{}, sleeper(0), headway.Config{Tenant: byPrefix, Ordering: headway.ByPartition})
	if err == nil || !strings.Contains(err.Error(), "Config.Tenant is set, but Config.Ordering is ByPartition") {
		t.Errorf("got %v", err)
	}
}
