package headway_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/headway/headway"
)

// A market has one tenant whose dependency is down for a while. Each order has two records.
type market struct {
	*rig
	perSecond int
	// down says which orders are that tenant's.
	down func(order int) bool

	mu     sync.Mutex
	outage bool
	total  bool
	sent   int
	// healthy counts the records of the other tenants that were sent and handled.
	healthySent, healthyDone int
	last                     map[string]int64
	calls                    []time.Time
	retrying, mostRetrying   int
}

type way struct {
	err   error
	after time.Duration
}

var ways = map[string]way{
	"Unavailable":      {headway.Unavailable(errBoom), 20 * time.Millisecond},
	"at once":          {headway.Unavailable(errBoom), 0},
	"RetryAfter":       {headway.RetryAfter(errBoom, time.Minute), time.Millisecond},
	"slow Unavailable": {headway.Unavailable(errBoom), 5 * time.Second},
	"slow RetryAfter":  {headway.RetryAfter(errBoom, 10*time.Second), 5 * time.Second},
	"plain":            {errBoom, 20 * time.Millisecond},
	"slow plain":       {errBoom, 5 * time.Second},
}

func openMarket(t *testing.T, config headway.Config, perSecond int, down func(order int) bool, w way) *market {
	t.Helper()
	m := &market{perSecond: perSecond, down: down, outage: true, last: map[string]int64{}}
	m.rig = start(t, config, func(_ context.Context, r *headway.Record) error {
		m.mu.Lock()
		failing := r.Key[0] == '!'
		fails := m.total || failing && m.outage
		retry := 0
		if fails && r.Attempt > 1 {
			retry = 1
		}
		if m.total {
			m.calls = append(m.calls, time.Now())
		}
		m.retrying += retry
		m.mostRetrying = max(m.mostRetrying, m.retrying)
		m.mu.Unlock()
		if fails {
			time.Sleep(w.after)
		} else {
			time.Sleep(20 * time.Millisecond)
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.retrying -= retry
		if fails {
			return w.err
		}
		if last, seen := m.last[string(r.Key)]; seen && last >= r.Offset {
			t.Errorf("key %s: offset %d came after %d", r.Key, r.Offset, last)
		}
		m.last[string(r.Key)] = r.Offset
		if !failing {
			m.healthyDone++
		}
		return nil
	})
	return m
}

func byChance(share float64) func(int) bool {
	return func(order int) bool { return rand.New(rand.NewPCG(uint64(order), 7)).Float64() < share }
}

// trade returns the share of the healthy records that it offered which were handled meanwhile.
func (m *market) trade(d time.Duration) float64 {
	m.mu.Lock()
	sent, done := m.healthySent, m.healthyDone
	m.mu.Unlock()
	const step = 100 * time.Millisecond
	for range d / step {
		keys := make([]string, m.perSecond/10)
		for i := range keys {
			order := m.sent / 2
			keys[i] = fmt.Sprint(order)
			if m.down(order) {
				keys[i] = "!" + keys[i]
			} else {
				m.healthySent++
			}
			m.sent++
		}
		m.send(0, keys...)
		pass(step)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return float64(m.healthyDone-done) / float64(m.healthySent-sent)
}

func (m *market) set(outage, total bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.outage, m.total = outage, total
}

// keepsUp checks every half minute of a partial outage.
func (m *market) keepsUp(d time.Duration) {
	m.t.Helper()
	worst := 1.0
	for at := time.Duration(0); at < d; at += 30 * time.Second {
		share := m.trade(30 * time.Second)
		worst = min(worst, share)
		if share < 0.95 {
			m.t.Errorf("from %s, %.0f%% of the healthy records were handled; limit %d", at, 100*share, m.Stats().Concurrency)
		}
	}
	m.t.Logf("worst half minute %.1f%%; at most %d retries at once", 100*worst, m.mostRetrying)
}

func TestHealthyRecordsKeepTheirRateInAPartialOutage(t *testing.T) {
	skipIfShort(t)
	for name, w := range ways {
		for _, share := range []float64{0.01, 0.1, 0.4} {
			bubble(t, fmt.Sprintf("%s, %.0f%%", name, 100*share), func(t *testing.T) {
				m := openMarket(t, headway.Config{}, 50, byChance(share), w)
				m.keepsUp(10 * time.Minute)
				marked := w.err != errBoom //nolint:errorlint // The others wrap it.
				stats := m.Stats()
				if marked && (!stats.PartialOutage || stats.OutageRecords < int(share*14_000*0.8) || stats.FailingShare > share+0.1) {
					t.Errorf("partial %t, with %d records and a share of %.2f",
						stats.PartialOutage, stats.OutageRecords, stats.FailingShare)
				}
				if m.mostRetrying > 256/4 {
					t.Errorf("retries held %d workers", m.mostRetrying)
				}
				if marked {
					m.wantProblem("a partial outage")
				}
				m.set(false, false)
				pass(2 * time.Minute)
				m.wantProgress(0, fmt.Sprintf("{%d []}", m.sent))
				m.wantProblem("")
				if dead := len(m.deadLetters()); marked && dead > 0 {
					t.Errorf("%d records were dead-lettered", dead)
				}
			})
		}
	}
}

func TestAPartialOutageUnderOtherConditions(t *testing.T) {
	skipIfShort(t)
	inRuns := func(order int) bool { return order%1000 >= 200 && order%1000 < 500 }
	for name, c := range map[string]struct {
		config    headway.Config
		perSecond int
		down      func(int) bool
		slowToo   bool
	}{
		"at 2,000 a second":       {perSecond: 2000, down: byChance(0.4)},
		"at 500 a second":         {perSecond: 500, down: byChance(0.1), slowToo: true},
		"in runs of 600 records":  {perSecond: 500, down: inRuns},
		"with a timeout":          {config: headway.Config{Timeout: 30 * time.Second}, perSecond: 50, down: byChance(0.4), slowToo: true},
		"with one worker":         {config: fixed(1), perSecond: 20, down: byChance(0.1)},
		"with a few slow workers": {config: fixed(32), perSecond: 50, down: byChance(0.1), slowToo: true},
	} {
		for wayName, w := range ways {
			if w.after > time.Second && !c.slowToo {
				continue
			}
			bubble(t, name+", "+wayName, func(t *testing.T) {
				m := openMarket(t, c.config, c.perSecond, c.down, w)
				m.set(false, false)
				m.trade(5 * time.Second)
				m.set(true, false)
				m.keepsUp(time.Minute)
				if m.mostRetrying > 256/4 {
					t.Errorf("retries held %d workers", m.mostRetrying)
				}
			})
		}
	}
}

func TestAPartialOutageThatHasFilledTheBufferIsStillPartial(t *testing.T) {
	bubble(t, "though only its records are left to try", func(t *testing.T) {
		m := openMarket(t, headway.Config{MaxBufferBytes: 256 << 10}, 10, byChance(0.4), ways["Unavailable"])
		for m.lane(0).Want().Room > 0 {
			m.trade(100 * time.Millisecond)
		}
		pass(time.Minute)
		if stats := m.Stats(); !stats.PartialOutage || len(stats.Partitions[0].Paused) == 0 {
			t.Errorf("partial %t, paused %v", stats.PartialOutage, stats.Partitions[0].Paused)
		}
	})
}

func TestHealthyRecordsInBatchesKeepTheirRate(t *testing.T) {
	skipIfShort(t)
	for _, whole := range []bool{false, true} {
		for _, perSecond := range []int{50, 1000} {
			bubble(t, fmt.Sprintf("failing whole: %t, %d a second", whole, perSecond), func(t *testing.T) {
				m := &market{perSecond: perSecond, down: byChance(0.1)}
				m.rig = start(t, headway.Config{}, func(_ context.Context, records []*headway.Record) error {
					time.Sleep(20 * time.Millisecond)
					failed := headway.BatchError{}
					for i, r := range records {
						if r.Key[0] == '!' {
							failed[i] = errBoom
						}
					}
					if whole && len(failed) > 0 {
						return headway.Unavailable(errBoom)
					}
					m.mu.Lock()
					defer m.mu.Unlock()
					m.healthyDone += len(records) - len(failed)
					return headway.Unavailable(failed)
				})
				m.trade(30 * time.Second)
				m.keepsUp(2 * time.Minute)
			})
		}
	}
}

func TestATotalOutageAfterAPartialOneGetsTwoCallsASecond(t *testing.T) {
	skipIfShort(t)
	for name, w := range ways {
		for _, traffic := range []bool{true, false} {
			bubble(t, fmt.Sprint(name, ", with traffic: ", traffic), func(t *testing.T) {
				m := openMarket(t, headway.Config{}, 50, byChance(0.4), w)
				m.trade(time.Minute)
				m.set(true, true)
				settled := time.Now().Add(45 * time.Second)
				if traffic {
					settled = time.Now().Add(10*time.Second + w.after)
					m.trade(2 * time.Minute)
				} else {
					pass(2 * time.Minute)
				}
				m.mu.Lock()
				defer m.mu.Unlock()
				for i := 2; i < len(m.calls); i++ {
					if m.calls[i-2].After(settled) && m.calls[i].Sub(m.calls[i-2]) < time.Second {
						t.Fatalf("three calls in a second, %s after it should have settled", m.calls[i].Sub(settled))
					}
				}
			})
		}
	}
}

func TestReleasingHeldRecords(t *testing.T) {
	keys := func(n int) (keys []string) {
		for i := range n {
			keys = append(keys, fmt.Sprint(i%50))
		}
		return keys
	}
	bubble(t, "one call releases them, and those behind them", func(t *testing.T) {
		r := start(t, headway.Config{}, func(_ context.Context, r *headway.Record) error {
			time.Sleep(time.Millisecond) // So that no key runs ahead, to its good records.
			if r.Offset < 500 || r.Offset >= 1000 {
				return headway.Permanent(errBoom)
			}
			return nil
		})
		r.send(0, keys(1000)...)
		pass(time.Second)
		r.wantProblem("a person must decide")
		if released := r.ReleaseHeld(); released != 50 {
			t.Errorf("%d were released", released)
		}
		pass(time.Second)
		r.wantProgress(0, "{1000 []}")

		// The next bad deploy stops at the bucket again.
		r.send(0, keys(1000)...)
		pass(time.Second)
		if dead := len(r.deadLetters()); dead < 500 || dead > 600 {
			t.Errorf("%d dead letters", dead)
		}
	})
	bubble(t, "those with a plain error too", func(t *testing.T) {
		config := headway.Config{DeadLetters: headway.DeadLetterPolicy{Burst: 1, PerSuccess: 1e-9, PerMinute: 1e-9}}
		s := openShop(t, config, 0, false, func(_ *shop, r *headway.Record) error {
			if r.Offset%100 == 50 && r.Offset < 500 {
				return errBoom
			}
			return nil
		})
		s.trade(100, time.Minute)
		pass(30 * time.Millisecond) // Between two ticks, none is in a retry.
		if held, released := s.Stats().Held, s.ReleaseHeld(); held != 4 || released != 4 {
			t.Errorf("%d were held, and %d released", held, released)
		}
		pass(time.Second)
		s.wantDead(func(offset int64) bool { return offset%100 == 50 && offset < 500 })
	})
	bubble(t, "each is tried once more, and the handler may take it by then", func(t *testing.T) {
		mended := time.Now().Add(10 * time.Second)
		r := start(t, headway.Config{}, func(context.Context, *headway.Record) error {
			if time.Now().Before(mended) {
				return headway.Permanent(errBoom)
			}
			return nil
		})
		r.send(0, distinctKeys(300)...)
		pass(62 * time.Second)
		r.wantProgress(0, "{300 []}")
		if len(r.deadLetters()) != 100 {
			t.Errorf("%d dead letters, want only the bucket's", len(r.deadLetters()))
		}
	})
}
