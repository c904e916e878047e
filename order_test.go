package headway_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/consume"
)

func byValue(r *headway.Record) []byte { return r.Value }

func TestARecordWithoutTheFieldKeepsItsPlaceInItsOwnKey(t *testing.T) {
	bubble(t, "a row that moves between customers, is deleted and returns", func(t *testing.T) {
		var calls journal
		config := fixed(8)
		config.Key = byValue
		took := []time.Duration{3 * time.Second, time.Second, time.Second, 0, 0}
		r := start(t, config, func(_ context.Context, r *headway.Record) error {
			time.Sleep(took[r.Offset])
			calls.add("%d", r.Offset)
			return nil
		})
		row := []byte("row")
		r.sendRecords(0,
			consume.Record{Key: row, Value: []byte("ann")}, consume.Record{Key: row, Value: []byte("bob")},
			consume.Record{Key: row}, consume.Record{Key: row, Value: []byte("cy")},
			consume.Record{Key: []byte("another row")},
		)
		pass(time.Minute)
		calls.want(t, "4 1 0 2 3")
	})

	for _, batches := range []bool{false, true} {
		bubble(t, fmt.Sprint("every deleted row is gone, in batches: ", batches), func(t *testing.T) {
			var mu sync.Mutex
			rows := map[string]bool{}
			apply := func(_ context.Context, r *headway.Record) error {
				if r.Value != nil {
					time.Sleep(rand.N(50 * time.Millisecond))
				}
				mu.Lock()
				defer mu.Unlock()
				rows[string(r.Key)] = r.Value != nil
				return nil
			}
			config := fixed(16)
			config.Key = byValue
			var handler any = apply
			if batches {
				config.Batch.MaxRecords = 7
				handler = func(ctx context.Context, records []*headway.Record) error {
					for _, r := range records {
						_ = apply(ctx, r)
					}
					return nil
				}
			}
			r := start(t, config, handler)
			for i, key := range distinctKeys(200) {
				r.sendRecords(0,
					consume.Record{Key: []byte(key), Value: fmt.Append(nil, "customer", i%5)},
					consume.Record{Key: []byte(key)})
			}
			pass(time.Minute)
			r.wantProgress(0, "{400 []}")
			for key, present := range rows {
				if present {
					t.Errorf("row %s outlived its tombstone", key)
				}
			}
		})
	}
}

func TestATimeThatCannotBeTrueIsNeverShed(t *testing.T) {
	const millis = 1798561663025
	for name, at := range map[string]time.Time{
		"milliseconds read as seconds": time.Unix(millis, 0),
		"microseconds read as seconds": time.Unix(millis*1000, 0),
		"seconds read as milliseconds": time.UnixMilli(millis / 1000),
	} {
		bubble(t, name, func(t *testing.T) {
			config := fixed(1)
			config.Shed = headway.ShedPolicy{Sheddable: func(*headway.Record) bool { return true }, After: time.Minute}
			r := start(t, config, sleeper(0))
			for day := range 400 {
				r.sendRecords(0, consume.Record{Timestamp: at.Add(time.Duration(day) * 24 * time.Hour * 9)})
			}
			pass(time.Minute)
			if stats := r.Stats(); stats.Shed != 0 || stats.Handled != 400 {
				t.Errorf("%d were shed and %d handled, want 0 and 400", stats.Shed, stats.Handled)
			}
		})
	}
}

func TestASlowDrainNamesItsCall(t *testing.T) {
	bubble(t, "until it ends", func(t *testing.T) {
		r := start(t, headway.Config{}, sleeper(15*time.Second))
		r.send(0, "a")
		lane := r.lane(0)
		go r.engine.Drain(lane)
		pass(11 * time.Second)
		r.wantProblem("for the call with offset 0 of partition 0")
		pass(5 * time.Second)
		r.wantProblem("")
	})
}
