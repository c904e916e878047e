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

// A mixture is a partial outage with a second trouble beside it. The failing tenant has a key for each record.
type mixture struct {
	perSecond int
	share     float64
	way       way
	// run is how many of the failing tenant's records come first, as a backlog.
	run int
	// hotKeys, if set, is how many keys the healthy records share.
	hotKeys int
	// call is the length of a healthy call, and flaky the share of them that fail by chance.
	call  time.Duration
	flaky float64
	// blip is the length of a total outage that begins after a minute.
	blip time.Duration
	// longestWait is what the test allows a healthy record.
	longestWait time.Duration
}

func (m mixture) check(t *testing.T) {
	var mu sync.Mutex
	rng := rand.New(rand.NewPCG(1, 2))
	blipAt := time.Now().Add(time.Minute)
	waiting := map[int64]time.Time{}
	r := start(t, headway.Config{}, func(_ context.Context, r *headway.Record) error {
		if r.Key[0] == '!' {
			time.Sleep(m.way.after)
			return m.way.err
		}
		mu.Lock()
		fails := rng.Float64() < m.flaky || time.Since(blipAt) > 0 && time.Since(blipAt) < m.blip
		mu.Unlock()
		if fails {
			time.Sleep(time.Millisecond)
			return headway.Unavailable(errBoom)
		}
		time.Sleep(max(m.call, 20*time.Millisecond))
		mu.Lock()
		defer mu.Unlock()
		delete(waiting, r.Offset)
		return nil
	})
	down, sent := byChance(m.share), 0
	send := func(n int) {
		keys := make([]string, n)
		mu.Lock()
		for i := range keys {
			keys[i] = fmt.Sprint(sent)
			if sent < m.run || down(sent) {
				keys[i] = "!" + keys[i]
			} else {
				waiting[int64(sent)] = time.Now()
				if m.hotKeys > 0 {
					keys[i] = fmt.Sprint(sent % m.hotKeys)
				}
			}
			sent++
		}
		mu.Unlock()
		r.send(0, keys...)
	}
	send(m.run)
	for range 2 * 4 * 60 {
		send(m.perSecond / 2)
		pass(time.Second / 2)
		mu.Lock()
		longest := time.Duration(0)
		for _, since := range waiting {
			longest = max(longest, time.Since(since))
		}
		mu.Unlock()
		if longest > m.longestWait {
			t.Fatalf("a healthy record has waited for %s; the limit is %d", longest, r.Stats().Concurrency)
		}
	}
}

func TestHealthyRecordsPassATenantThatIsDown(t *testing.T) {
	skipIfShort(t)
	const second = time.Second
	quick, slow := ways["Unavailable"], ways["slow Unavailable"]
	putOff := way{headway.RetryAfter(errBoom, 5*time.Minute), time.Millisecond}
	for name, m := range map[string]mixture{
		"after a short total outage": {
			perSecond: 50, share: 0.1, way: quick, hotKeys: 10, blip: 5 * second, longestWait: 20 * second,
		},
		"with passing errors on hot keys":  {perSecond: 50, share: 0.1, way: slow, hotKeys: 50, flaky: 0.01, longestWait: 20 * second},
		"with passing errors on new keys":  {perSecond: 50, share: 0.1, way: slow, flaky: 0.01, longestWait: 20 * second},
		"behind a run that is put off":     {perSecond: 50, share: 0.1, way: putOff, run: 2000, longestWait: 30 * second},
		"behind a run on a quiet topic":    {perSecond: 2, share: 0.1, way: putOff, run: 30, longestWait: 20 * second},
		"behind a run that fails":          {perSecond: 50, share: 0.1, way: quick, run: 2000, longestWait: 40 * second},
		"behind a run that fails slowly":   {perSecond: 50, share: 0.1, way: slow, run: 2000, longestWait: 90 * second},
		"in slow calls, beside RetryAfter": {perSecond: 50, share: 0.1, way: putOff, call: second / 2, longestWait: 30 * second},
	} {
		bubble(t, name, m.check)
	}
}

func TestALongRetryAfterFromAnOverloadedDependencyLowersTheLimit(t *testing.T) {
	bubble(t, "8 slots", func(t *testing.T) {
		slots := make(chan struct{}, 8)
		r := start(t, headway.Config{}, func(context.Context, *headway.Record) error {
			select {
			case slots <- struct{}{}:
				time.Sleep(20 * time.Millisecond)
				<-slots
				return nil
			default:
				time.Sleep(time.Millisecond)
				return headway.RetryAfter(errBoom, time.Minute)
			}
		})
		r.send(0, distinctKeys(10_000)...)
		pass(20 * time.Second)
		if stats := r.Stats(); stats.Failed*10 > stats.Handled {
			t.Errorf("%d refused, %d handled", stats.Failed, stats.Handled)
		}
	})
}

func TestAnOutageOpensTheBreakerThoughSlowCallsSucceedAfterItBegan(t *testing.T) {
	bubble(t, "with plain errors", func(t *testing.T) {
		config := fixed(32)
		config.Retry = headway.RetryPolicy{MinBackoff: 10 * time.Millisecond, MaxBackoff: 100 * time.Millisecond}
		r := start(t, config, func(_ context.Context, r *headway.Record) error {
			if r.Offset >= 10 {
				return errBoom
			}
			time.Sleep(time.Duration(r.Offset) * 100 * time.Millisecond)
			return nil
		})
		r.send(0, distinctKeys(26)...)
		pass(20 * time.Second)
		r.wantProblem("breaker is open")
	})
}
