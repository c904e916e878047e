package dlq

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/headway/headway/internal/backoff"
	"github.com/headway/headway/internal/deadletter"
	"github.com/headway/headway/internal/monitor/observe/kafka"
)

const (
	// A step is written and then committed, so it is the most that a crash repeats.
	maxStepRecords = 500
	// stepsPerSecond is how finely a rate is spread.
	stepsPerSecond = 10
)

// A Replay says what to write back, and how.
type Replay struct {
	Filter Filter
	// To replaces the original topic, and For the group that failed, if they are set.
	To, For string
	// Rate is in records a second. Zero is no limit.
	Rate float64
	// Restart ignores what earlier runs have done.
	Restart bool
	// Allow lists the harms that are no reason to refuse.
	Allow []Harm
	// Execute writes. Without it the Outcome is what would happen.
	Execute bool
	// Cluster has the brokers and the client's options, to find who reads the topics.
	Cluster kafka.Config

	// OnLeft is told of each entry that matches but cannot be replayed.
	OnLeft func(e Entry, why error)
	// OnProgress is told, after each step, the share of offsets that is done.
	OnProgress func(replayed int64, share float64)
}

// An Outcome is what a replay did.
type Outcome struct {
	// Group holds the progress.
	Group string
	// Resumed is whether an earlier run had done a part, with these filters or others.
	Resumed bool
	Routes  []Route
	// Risks includes those that are allowed.
	Risks []Risk
	// Replayed sums up the entries that were written, and Topics counts them by
	// where they went.
	Replayed *Summary
	Topics   map[string]int64
	// Left and LeftEarlier count the entries that this run and earlier ones could
	// not replay.
	Left, LeftEarlier int64
}

// Refuses is whether a risk stands in the way.
func (r Replay) Refuses(risk Risk) bool { return !slices.Contains(r.Allow, risk.Harm) }

// A replay is one run of a Replay.
type replay struct {
	Replay
	Outcome
	topic   *Topic
	history history

	partitions  map[string]int // Of each destination.
	limiter     *rate.Limiter
	done, total int64 // In offsets.
}

// Replay writes back the entries that match and that no earlier run has written,
// in the order of each partition. It commits its progress only past what is
// acknowledged, so a run that is killed may be repeated in part, but never skips.
// The Outcome holds with an error too.
func (t *Topic) Replay(ctx context.Context, plan Replay) (*Outcome, error) {
	r := &replay{Replay: plan, topic: t, partitions: map[string]int{}, limiter: rate.NewLimiter(rate.Inf, maxStepRecords)}
	r.Outcome = Outcome{Group: groupFor(t.name, t.id, plan.Filter, plan.To), Replayed: newSummary(), Topics: map[string]int64{}}
	if !plan.Execute {
		return &r.Outcome, r.run(ctx)
	}
	if plan.Rate > 0 {
		r.limiter = rate.NewLimiter(rate.Limit(plan.Rate), int(min(max(plan.Rate/stepsPerSecond, 1), maxStepRecords)))
	}
	return &r.Outcome, t.whileLeased(ctx, func(ctx context.Context) error {
		// The last holder may have got beyond the ends that were seen.
		if err := t.measure(ctx); err != nil {
			return err
		}
		return r.run(ctx)
	})
}

func (r *replay) run(ctx context.Context) error {
	marks, old, err := r.bookmarks(ctx)
	if err != nil {
		return err
	}
	if r.Execute && old {
		// Other replays are refused until this one's filter is known, even if it is refused too.
		if err := r.save(ctx, marks...); err != nil {
			return err
		}
	}
	if err := r.prepare(ctx, marks); err != nil {
		return err
	}
	if r.Execute {
		if slices.ContainsFunc(r.Risks, r.Refuses) {
			return ErrRefused
		}
		// This shows that progress can be saved, and stores the wish for a restart.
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

// prepare reads all that is to be written, to find the risks beforehand.
func (r *replay) prepare(ctx context.Context, marks []bookmark) (err error) {
	if !r.Restart {
		r.history, err = r.readHistory(ctx)
		if err != nil {
			return err
		}
	}
	s, summary := survey{map[Route]bool{}, map[string]int64{}}, newSummary()
	expired := r.topic.Expired
	for _, mark := range marks {
		for unread := mark.span; unread.next < unread.end; {
			entries, err := r.readDue(ctx, &mark, &unread)
			if err != nil {
				return err
			}
			for _, e := range slices.DeleteFunc(entries, func(e Entry) bool { return e.whyNotReplayable(r.To != "") != nil }) {
				route := r.routeOf(e)
				if err := r.findDestination(ctx, route.To); err != nil {
					return err
				}
				s.routes[route] = true
				summary.add(e)
				if group, found := r.history.mayHaveReplayed(e); found && e.Record.Offset >= mark.repeatUntil {
					s.doubtful[group]++
				}
			}
		}
	}
	r.topic.Expired = expired // The second reading meets the same gaps.
	r.Replayed = summary.forSecondPass()
	r.Risks, err = r.risksOf(ctx, s)
	return err
}

// readDue reads on, and returns the entries that match and are still to be replayed.
func (r *replay) readDue(ctx context.Context, mark *bookmark, unread *span) (entries []Entry, err error) {
	records, err := r.topic.read(ctx, unread)
	for _, record := range records {
		switch entry := newEntry(record); {
		case !r.Filter.matches(entry):
		case slices.Contains(mark.ahead, record.Offset), record.Offset >= mark.repeatUntil && r.history.replayed(entry):
			r.Resumed = true
		default:
			entries = append(entries, entry)
		}
	}
	return entries, err
}

func (r *replay) replayPartition(ctx context.Context, mark bookmark) error {
	size := r.limiter.Burst()
	if len(mark.ahead) > 0 {
		size = 1 // The first was refused last time. If it is again, no more shall get ahead of it.
	}
	for unread := mark.span; unread.next < unread.end; {
		entries, err := r.readDue(ctx, &mark, &unread)
		if err != nil {
			return err
		}
		for mark.next < unread.next {
			step, next := entries, unread.next
			if len(entries) > size {
				step, next = entries[:size], entries[size].Record.Offset
			}
			entries = entries[len(step):]
			if err := r.step(ctx, &mark, step, next); err != nil {
				return err
			}
			size = r.limiter.Burst()
		}
	}
	return nil
}

// step replays some entries, and moves the bookmark to next or to the first of
// them that fails.
func (r *replay) step(ctx context.Context, mark *bookmark, entries []Entry, next int64) error {
	if !backoff.Sleep(ctx, r.limiter.ReserveN(time.Now(), len(entries)).Delay()) {
		return ctx.Err()
	}
	results := make([]error, len(entries))
	if r.Execute {
		outgoing, err := r.restore(ctx, entries)
		if err != nil {
			return err
		}
		results = r.topic.write(context.WithoutCancel(ctx), outgoing)
	}

	var failure error
	for i, e := range entries {
		to, unfit := r.routeOf(e).To, e.whyNotReplayable(r.To != "")
		switch {
		case unfit == nil && results[i] == nil:
			r.Replayed.add(e)
			r.Topics[to]++
			if failure != nil {
				mark.ahead = append(mark.ahead, e.Record.Offset)
			}
		case failure != nil: // The next run comes to it.
		case unfit != nil:
			r.Left++
			mark.left++
			r.OnLeft(e, unfit)
		default:
			next = e.Record.Offset
			failure = fmt.Errorf("stopped at offset %d of partition %d: topic %q %w",
				next, mark.partition, to, deadletter.ExplainWrite(results[i]))
		}
	}
	r.done += next - mark.next
	mark.next = next
	if r.Execute {
		failure = cmp.Or(failure, r.save(ctx, *mark))
	}
	r.OnProgress(r.Replayed.Total, float64(r.done)/float64(r.total))
	return failure
}
