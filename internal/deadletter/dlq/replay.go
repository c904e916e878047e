package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"github.com/headway/headway/internal/deadletter"
)

const (
	// A step is written and then committed, so it is the most that a crash repeats.
	maxStepRecords = 500
	// stepsPerSecond is how finely a rate is spread.
	stepsPerSecond = 10
)

var errNoCopy = errors.New("the broker wrote it without a copy of the key and value")

// A Replay says what to write back, and how.
type Replay struct {
	Filter Filter
	// To replaces the original topic, if it is set.
	To string
	// Rate is in records a second. Zero is no limit.
	Rate float64
	// Restart ignores what earlier runs have done.
	Restart bool
	// Execute writes. Without it the Outcome is what would happen.
	Execute bool

	// OnLeft is told of each entry that matches but cannot be replayed.
	OnLeft func(e Entry, why error)
	// OnProgress is told, after each step, the share of offsets that is done.
	OnProgress func(replayed int64, share float64)
}

// An Outcome is what a replay did.
type Outcome struct {
	// Group holds the progress.
	Group string
	// Resumed is whether an earlier run had done a part.
	Resumed bool
	// Replayed sums up the entries that were written, and Topics counts them by
	// where they went.
	Replayed *Summary
	Topics   map[string]int64
	// Left and LeftEarlier count the entries that this run and earlier ones could
	// not replay.
	Left, LeftEarlier int64
}

// A replay is one run of a Replay.
type replay struct {
	Replay
	Outcome
	topic *Topic

	checked     map[string]bool // The destinations that are known to exist.
	limiter     *rate.Limiter
	done, total int64 // In offsets.
}

// Replay writes the entries that match back, in the order of each partition. It
// commits its progress only past what is acknowledged, so a run that ends in any
// way may be repeated in part, but never skips. The Outcome holds with an error too.
func (t *Topic) Replay(ctx context.Context, plan Replay) (*Outcome, error) {
	r := &replay{Replay: plan, topic: t, checked: map[string]bool{}, limiter: rate.NewLimiter(rate.Inf, maxStepRecords)}
	r.Outcome = Outcome{Group: groupFor(t.name, t.id, plan.Filter, plan.To), Replayed: newSummary(), Topics: map[string]int64{}}
	if plan.Rate > 0 && plan.Execute {
		r.limiter = rate.NewLimiter(rate.Limit(plan.Rate), int(min(max(plan.Rate/stepsPerSecond, 1), maxStepRecords)))
	}
	return &r.Outcome, r.run(ctx)
}

func (r *replay) run(ctx context.Context) error {
	var marks []bookmark
	for _, s := range r.topic.spansFor(r.Filter) {
		marks = append(marks, bookmark{span: s})
	}
	if !r.Restart {
		if err := r.resume(ctx, marks); err != nil {
			return err
		}
	}
	if r.Execute {
		// This shows that progress can be saved, and forgets the old on a restart.
		if err := r.save(ctx, marks...); err != nil {
			return err
		}
	}
	for _, mark := range marks {
		r.total += mark.end - mark.next
	}
	for _, mark := range marks {
		if err := r.replayPartition(ctx, mark); err != nil {
			return err
		}
	}
	return nil
}

func (r *replay) replayPartition(ctx context.Context, mark bookmark) error {
	for ahead := mark.span; ahead.next < ahead.end; {
		records, err := r.topic.read(ctx, &ahead)
		if err != nil {
			return err
		}
		var entries []Entry
		for _, record := range records {
			if entry := newEntry(record); r.Filter.matches(entry) {
				entries = append(entries, entry)
			}
		}
		for mark.next < ahead.next {
			step, next := entries, ahead.next
			if size := r.limiter.Burst(); len(entries) > size {
				step, next = entries[:size], entries[size].Record.Offset
			}
			entries = entries[len(step):]
			if err := r.step(ctx, &mark, step, next); err != nil {
				return err
			}
		}
	}
	return nil
}

// step replays some entries, and moves the bookmark to next or to the first of
// them that fails.
func (r *replay) step(ctx context.Context, mark *bookmark, entries []Entry, next int64) error {
	if !pause(ctx, r.limiter.ReserveN(time.Now(), len(entries)).Delay()) {
		return ctx.Err()
	}
	outgoing, results := make([]*kgo.Record, len(entries)), make([]error, len(entries))
	var failure error
	for i, e := range entries {
		if outgoing[i], results[i] = r.restore(e); outgoing[i] == nil {
			continue
		}
		if failure = r.checkDestination(ctx, outgoing[i].Topic); failure != nil {
			entries, outgoing, next = entries[:i], outgoing[:i], e.Record.Offset
			break
		}
	}
	if r.Execute {
		if written, err := r.topic.write(context.WithoutCancel(ctx), outgoing); err != nil {
			at := entries[written].Record
			failure = fmt.Errorf("stopped at offset %d of partition %d: topic %q %w", at.Offset, at.Partition, outgoing[written].Topic, deadletter.ExplainWrite(err))
			entries, next = entries[:written], at.Offset
		}
	}

	for i, e := range entries {
		if outgoing[i] == nil {
			r.Left++
			mark.left++
			r.OnLeft(e, results[i])
		} else {
			r.Replayed.add(e)
			r.Topics[outgoing[i].Topic]++
		}
	}
	r.done, mark.next = r.done+next-mark.next, next
	if r.Execute {
		failure = cmp.Or(failure, r.save(ctx, *mark))
	}
	r.OnProgress(r.Replayed.Total, float64(r.done)/float64(r.total))
	return failure
}

// restore returns the record that an entry was made from, or why it cannot.
func (r *replay) restore(e Entry) (*kgo.Record, error) {
	record := &kgo.Record{Topic: e.Letter.Topic, Partition: e.Letter.Partition, Key: e.Record.Key, Value: e.Record.Value, Headers: e.Letter.Headers}
	switch {
	case e.Letter.Format == deadletter.Kafka && record.Key == nil && record.Value == nil:
		return nil, errNoCopy
	case r.To != "" && r.To != record.Topic:
		record.Topic, record.Partition = r.To, byKey
	case e.Unreadable != nil:
		return nil, e.Unreadable
	}
	return record, nil
}

// checkDestination lets a preview, too, tell of a topic that is not there.
func (r *replay) checkDestination(ctx context.Context, topic string) error {
	if r.checked[topic] {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if _, err := r.topic.describe(ctx, topic); err != nil {
		return fmt.Errorf("topic %q %w", topic, deadletter.ExplainWrite(err))
	}
	r.checked[topic] = true
	return nil
}

// pause reports whether ctx lasted for d.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
