package headway_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/consume"
)

func TestShedding(t *testing.T) {
	policy := headway.ShedPolicy{After: time.Minute, Sheddable: func(r *headway.Record) bool { return string(r.Value) == "view" }}
	record := func(value string, age time.Duration) consume.Record {
		return consume.Record{Key: []byte("a"), Value: []byte(value), Timestamp: time.Now().Add(-age)}
	}
	mixed := func() []consume.Record {
		return []consume.Record{record("view", time.Hour), record("order", time.Hour), record("view", time.Second), {Value: []byte("view")}}
	}
	for name, topic := range map[string]string{"dropped": "", "moved": "later"} {
		bubble(t, "only late, marked records are "+name, func(t *testing.T) {
			var calls journal
			config := fixed(1)
			config.Shed, config.Ordering = policy, headway.ByPartition
			config.Shed.Topic = topic
			r := start(t, config, func(_ context.Context, r *headway.Record) error { calls.add("%d", r.Offset); return nil })
			r.sendRecords(0, mixed()...)
			pass(time.Second)
			calls.want(t, "1 2 3")
			r.wantProgress(0, "{4 []}")
			if s := r.Stats(); s.Shed != 1 || s.Handled != 3 || r.logged("shed records") != 1 ||
				slices.Equal(r.later, []int64{0}) != (topic != "") {
				t.Errorf("moved %v; stats %+v", r.later, s)
			}
		})
	}
	bubble(t, "a move that fails holds the record", func(t *testing.T) {
		config := headway.Config{Shed: policy}
		config.Shed.Topic = "later"
		r := start(t, config, sleeper(0))
		r.refuse(errBoom)
		r.sendRecords(0, record("view", time.Hour))
		pass(time.Minute)
		r.wantProgress(0, "{0 []}")
		r.wantProblem("cannot be set aside")
	})
	bubble(t, "a BatchError counts only the records handed over", func(t *testing.T) {
		r := start(t, headway.Config{Shed: policy, Ordering: headway.Unordered}, func(context.Context, []*headway.Record) error {
			return headway.BatchError{0: headway.Permanent(errBoom)}
		})
		r.sendRecords(0, mixed()...)
		pass(time.Second)
		if dead := r.deadLetters(); !slices.Equal(dead, []int64{1}) {
			t.Errorf("dead-lettered %v", dead)
		}
	})
	bubble(t, "a sample is kept", func(t *testing.T) {
		config := headway.Config{Shed: policy}
		config.Shed.Keep = 0.25
		r := start(t, config, sleeper(0))
		r.sendRecords(0, slices.Repeat([]consume.Record{record("view", time.Hour)}, 10_000)...)
		pass(time.Second)
		// The margin is eleven standard deviations.
		if s := r.Stats(); s.Handled+s.Shed != 10_000 || s.Handled < 2000 || s.Handled > 3000 {
			t.Errorf("%d handled and %d shed", s.Handled, s.Shed)
		}
	})
}
