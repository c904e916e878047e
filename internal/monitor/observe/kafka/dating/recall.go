package dating

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/headway/headway/internal/kafkaconn"
	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// The ages at which a topic's past is looked up. Each is half as much again as the last, so any
// change is placed to within a fixed share of its age. Where requests are not capped, the recent
// ones lie closer, so that a group's past commits can be set against them.
var coarseAges, fineAges = pastAges(0), pastAges(recentAge)

const recentAge = 20 * time.Minute

func pastAges(fineUntil time.Duration) []time.Duration {
	const day, fineStep = 24 * time.Hour, 30 * time.Second
	var ages []time.Duration
	for age := 2 * time.Second; age < day; {
		ages = append(ages, age)
		step := (age / 2).Truncate(time.Millisecond)
		if age < fineUntil {
			step = min(step, fineStep)
		}
		age += step
	}
	return append(ages, day)
}

// Requests for up to stepsAtOnce ages are in flight together, so that a slow link is crossed a few times and not once for each age.
// They hold at most lookupsAtOnce lookups.
const stepsAtOnce, lookupsAtOnce = 16, 20_000

// A recall is one topic's lookups at each of some ages, which may take several rounds.
type recall struct {
	from time.Time
	ages []time.Duration
	// anchor is where the topic's records begin, if that is within the ages.
	// It is looked up last, because those ages may miss it by half its age.
	anchor time.Time
	logs   []logRecall
}

type logRecall struct {
	logRef    // As it was at from.
	from      time.Time
	ages      []time.Duration
	compacted bool
	// ends are those at the first of the ages.
	ends []maybe.Value[int64]
	// exhausted says that there is nothing more to ask; earlier ends are then all beyond.
	exhausted bool
	beyond    maybe.Value[int64]
	// cutShort says that its broker stopped answering.
	cutShort bool
	// began is the timestamp of the first retained record, if the lookups reached it.
	began time.Time
	// anchor is the topic's, once it is chosen, and anchorEnd is the end at that time.
	anchor    time.Time
	anchorEnd maybe.Value[int64]
}

// planRecalls starts on the topics that have lag for the first time, and returns the logs with steps to go. Under a cap, those
// wait until there is room in a request. What room the first round leaves goes to the other topics of groups that have a past.
func (d *Dater) planRecalls(snap *snapshot.Snapshot) []*logRecall {
	if !d.config.RecallPast {
		return nil
	}
	ages := coarseAges
	if d.config.MaxProbes == 0 {
		ages = fineAges
	}
	begun, allRecalled := 0, true
	for name := range snap.Topics {
		allRecalled = allRecalled && d.topics[name].recalled
		if recall := d.topics[name].recall; recall != nil {
			begun += len(recall.logs)
		}
	}
	begin := func(p *snapshot.Position) {
		room := d.config.MaxProbes == 0 || begun < cappedPartitions
		if topic := d.topics[p.Topic]; room && topic.recall == nil && !topic.recalled && !p.Unsubscribed {
			topic.recall = newRecall(p.Topic, snap.Topics[p.Topic], snap.At, ages)
			begun += len(topic.recall.logs)
		}
	}
	if !allRecalled {
		d.eachBacklog(snap, func(b backlog) { begin(b.position) })
	}
	for i := 0; d.round == 1 && i < len(snap.Groups); i++ {
		if g := &snap.Groups[i]; g.Log != nil {
			for _, positions := range snapshot.ByTopic(g.Positions) {
				begin(&positions[0])
			}
		}
	}
	var open []*logRecall
	for name, topic := range snap.Topics {
		recall := d.topics[name].recall
		if recall == nil {
			continue
		}
		for i := range recall.logs {
			r := &recall.logs[i]
			if i >= len(topic.Logs) || topic.Logs[i].Problem != nil {
				r.exhausted = true
			}
			if !r.exhausted {
				r.Leader = topic.Logs[i].Leader
				open = append(open, r)
			}
		}
	}
	return open
}

func newRecall(name string, topic *snapshot.Topic, from time.Time, ages []time.Duration) *recall {
	r := &recall{from: from, ages: ages, logs: make([]logRecall, len(topic.Logs))}
	for i, log := range topic.Logs {
		id := cluster.Partition{Topic: name, Number: int32(i)}
		r.logs[i] = logRecall{logRef: logRef{id, &log}, from: from, ages: ages, compacted: topic.Compacted}
		if log.Problem == nil && log.Start == log.End {
			r.logs[i].exhaust()
		}
	}
	return r
}

// exhaust records that the oldest record has been passed. Before it the log
// was empty, unless records have been deleted.
func (r *logRecall) exhaust() {
	r.exhausted = true
	if r.Start == 0 {
		r.beyond = maybe.Of[int64](0)
	}
}

// question returns the time to ask for some steps after the next, if there is such a step.
func (r *logRecall) question(ahead int) (at int64, exists bool) {
	if !r.anchor.IsZero() {
		return r.anchor.UnixMilli(), ahead == 0
	}
	step := len(r.ends) + ahead
	if step >= len(r.ages) {
		return 0, false
	}
	return r.from.Add(-r.ages[step]).UnixMilli(), true
}

// learn takes in the first record stamped at or after the time asked, whose offset was then the end.
func (r *logRecall) learn(q *cluster.Lookup) {
	var end maybe.Value[int64]
	age := r.from.UnixMilli() - q.At
	switch found := q.Found; {
	case q.Err != nil:
		r.exhausted = true
	case found.Offset < 0 || found.Offset >= r.End:
		end = maybe.Of(r.End)
	case found.Millis > r.from.UnixMilli()+skewMillis:
		// A record stamped ahead hides all that follow it.
	case found.Offset <= r.Start:
		r.exhaust()
		end, r.began = r.beyond, time.UnixMilli(found.Millis)
	case r.compacted && found.Millis-q.At > age/10:
		// The records in between may have been cleaned away.
	default:
		end = maybe.Of(found.Offset)
		r.exhausted = found.Offset < r.LocalStart // The rest is not worth remote reads.
	}
	if !r.anchor.IsZero() {
		r.anchorEnd, r.exhausted = end, true
		return
	}
	r.ends = append(r.ends, end)
	r.exhausted = r.exhausted || len(r.ends) == len(r.ages)
}

// A recallStep is one request, which takes some logs one age further back.
type recallStep struct {
	logs    []*logRecall
	lookups []cluster.Lookup
	err     error
}

// recall takes every log through its ages.
func (p *prober) recall(ctx context.Context) {
	open := lists.Filter(p.recalls, func(r *logRecall) bool { return !r.exhausted })
	for answered := true; answered && len(open) > 0; {
		steps := p.askSteps(ctx, open)
		answered = len(steps) > 0
		for _, step := range steps {
			answered = answered && step.err == nil // A log's ends have no holes.
			for i, r := range step.logs {
				if answered && !r.exhausted {
					r.learn(&step.lookups[i])
				}
			}
		}
		open = slices.DeleteFunc(open, func(r *logRecall) bool { return r.exhausted })
	}
	if p.conn().Failure() != nil { // The other brokers' answers should not wait for this one.
		for _, r := range open {
			r.exhausted, r.cutShort = true, true
		}
	}
}

// askSteps sends the next steps side by side. Some may prove needless, so they go singly where requests are capped or costly.
// So do the few old ages: they are the likeliest to lie before a log's first record, whose batch the broker decompresses for each.
func (p *prober) askSteps(ctx context.Context, open []*logRecall) (steps []*recallStep) {
	most := min(stepsAtOnce, max(1, lookupsAtOnce/len(open)))
	if p.requests >= 0 || p.purpose == cluster.RemoteProbes {
		most = 1
	}
	var asking sync.WaitGroup
	for ahead := range most {
		step := new(recallStep)
		for _, r := range open {
			if at, exists := r.question(ahead); exists && (ahead == 0 || r.from.UnixMilli()-at <= recentAge.Milliseconds()) {
				step.logs, step.lookups = append(step.logs, r), append(step.lookups, cluster.Lookup{Partition: r.Partition, At: at})
			}
		}
		if len(step.logs) == 0 || !p.spend(ctx, 0) {
			break
		}
		steps = append(steps, step)
		asking.Go(func() { step.err = p.broker.ListOffsets(ctx, p.purpose, kafkaconn.ReadUncommitted, step.lookups) })
	}
	asking.Wait()
	return steps
}

// anchorRecalls gives the recalls that have been through their ages their last question.
func (d *Dater) anchorRecalls() {
	for _, memory := range d.topics {
		r := memory.recall
		if r == nil || !r.finished() || !r.anchor.IsZero() {
			continue
		}
		began := r.beginning()
		if began.IsZero() || !began.Before(r.from) {
			continue
		}
		r.anchor = began.Add(time.Millisecond)
		for i := range r.logs {
			log := &r.logs[i]
			log.anchor, log.anchorEnd = r.anchor, log.beyond
			log.exhausted = len(log.ends) == 0 || !log.began.Before(r.anchor) // Then beyond is the answer.
			if !log.exhausted {
				log.anchorEnd = maybe.Value[int64]{}
			}
		}
	}
}

func (r *recall) finished() bool {
	return !slices.ContainsFunc(r.logs, func(log logRecall) bool { return !log.exhausted })
}

// beginning returns the time from which every log is whole: that of the topic's
// first record or, where records were deleted, the latest of the first retained.
// It is zero if the ages do not reach that far.
func (r *recall) beginning() time.Time {
	var first, trimmed time.Time
	older := false
	for i := range r.logs {
		switch log := &r.logs[i]; {
		case log.began.IsZero():
			older = older || len(log.ends) > 0
		case log.Start > 0 && log.began.After(trimmed):
			trimmed = log.began
		case log.Start == 0 && (first.IsZero() || log.began.Before(first)):
			first = log.began
		}
	}
	if older || !trimmed.IsZero() {
		return trimmed
	}
	return first
}

// collectRecalls puts the finished recalls into the snapshot, and returns the topics whose past is still to come or was cut short.
func (d *Dater) collectRecalls(snap *snapshot.Snapshot) (unread []string) {
	for name, topic := range snap.Topics {
		memory := d.topics[name]
		if memory.recall == nil {
			continue
		}
		if slices.ContainsFunc(memory.recall.logs, func(log logRecall) bool { return !log.exhausted || log.cutShort }) {
			unread = append(unread, name)
		}
		if !memory.recall.finished() {
			continue
		}
		topic.Past = memory.recall.pastEnds(len(topic.Logs))
		memory.recall, memory.recalled = nil, true
	}
	return unread
}

func (r *recall) pastEnds(partitions int) []snapshot.PastEnds {
	steps := 0
	for i := range r.logs {
		steps = max(steps, len(r.logs[i].ends))
	}
	var past []snapshot.PastEnds
	if !r.anchor.IsZero() {
		ends := make([]maybe.Value[int64], partitions)
		for i := range min(partitions, len(r.logs)) {
			ends[i] = r.logs[i].anchorEnd
		}
		past = append(past, snapshot.PastEnds{At: r.anchor, Ends: ends})
	}
	for step := steps - 1; step >= 0; step-- {
		if !r.from.Add(-r.ages[step]).After(r.anchor) {
			continue
		}
		ends := make([]maybe.Value[int64], partitions)
		for i := range min(partitions, len(r.logs)) {
			if log := &r.logs[i]; step < len(log.ends) {
				ends[i] = log.ends[step]
			} else {
				ends[i] = log.beyond
			}
		}
		past = append(past, snapshot.PastEnds{At: r.from.Add(-r.ages[step]), Ends: ends})
	}
	return past
}
