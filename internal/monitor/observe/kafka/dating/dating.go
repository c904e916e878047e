// Package dating finds the timestamp of the oldest record that waits behind each
// commit, and where a topic's logs ended in the past.
//
// It searches by time with ListOffsets, which needs only Describe, and fetches records
// where that is allowed and adds something. Each round has a budget of requests,
// bytes and time. What it does not finish goes on in the next.
package dating

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// Config limits what a Dater asks of the brokers.
type Config struct {
	// DescribeOnly forbids fetching records.
	DescribeOnly bool
	// ReadCommitted says that the consumers skip aborted records, so those are not dated.
	ReadCommitted bool
	// RecallPast recovers, once per topic, where its logs ended in the past.
	RecallPast bool
	// MaxProbes caps a round's requests. With 0 only the deadline limits them.
	MaxProbes int
	// ProbeTime, if set, replaces the few seconds that a round has. It is for a look that no other follows.
	ProbeTime time.Duration
}

// A Dater works on one cluster, one round at a time.
type Dater struct {
	config  Config
	cluster *cluster.Client
	round   int
	// topics are those that the current round was given.
	topics map[string]*Topic
}

// New returns a Dater that uses the client's connections.
func New(client *cluster.Client, config Config) *Dater {
	return &Dater{config: config, cluster: client}
}

// Outcome is what a round has cost, and met with.
type Outcome struct {
	// Probes is how many requests were sent.
	Probes int
	// ReadDenied names the topics that refused a fetch, perhaps more than once.
	ReadDenied []string
	// PastUnread names the topics whose past was asked for, and did not all come in time.
	PastUnread []string
}

// Run writes the dates and the topics' past into the snapshot. Each of the snapshot's
// topics must be in topics, and have been given to [Topic.Advance].
func (d *Dater) Run(ctx context.Context, snap *snapshot.Snapshot, topics map[string]*Topic) Outcome {
	d.round++
	d.topics = topics

	probers := d.newProbers(snap)
	shareBudget(probers, d.config)
	runAll(ctx, probers, (*prober).run)
	d.anchorRecalls()
	runAll(ctx, probers, (*prober).recall)

	d.fillPositions(snap)
	outcome := Outcome{PastUnread: d.collectRecalls(snap)}
	for _, p := range probers {
		outcome.Probes += p.sent
		outcome.ReadDenied = slices.AppendSeq(outcome.ReadDenied, maps.Keys(p.deniedTopics))
	}
	return outcome
}

// newProbers plans the round, and returns a prober for each route that has work, the worst first.
func (d *Dater) newProbers(snap *snapshot.Snapshot) []*prober {
	var probers []*prober
	byRoute := map[route]*prober{}
	proberOf := func(log logRef) *prober {
		r := route{d.cluster.Broker(log.Leader), cluster.Probes}
		if d.topics[log.Topic].Tiered || log.LocalStart > log.Start {
			r.purpose = cluster.RemoteProbes
		}
		if byRoute[r] == nil {
			byRoute[r] = &prober{route: r, describeOnly: d.config.DescribeOnly, deniedTopics: map[string]bool{}}
			probers = append(probers, byRoute[r])
		}
		return byRoute[r]
	}
	for _, p := range d.planTasks(snap) {
		prober := proberOf(p.logRef)
		prober.partitions = append(prober.partitions, p)
	}
	for _, r := range d.planRecalls(snap) {
		prober := proberOf(r.logRef)
		prober.recalls = append(prober.recalls, r)
	}
	return probers
}

func runAll(ctx context.Context, probers []*prober, run func(*prober, context.Context)) {
	var all sync.WaitGroup
	for _, p := range probers {
		all.Go(func() { run(p, ctx) })
	}
	all.Wait()
}

// fillPositions gives each position what its task has found so far.
func (d *Dater) fillPositions(snap *snapshot.Snapshot) {
	d.eachBacklog(snap, func(b backlog) {
		t := b.topic.task(b.key())
		if t == nil {
			return
		}
		share := b.group.Kind == report.Share
		t.fill(b.position, b.log, snap.At.UnixMilli(), b.topic.Compacted, !share)
		if share && (b.offset > max(b.position.Committed.Or(0), b.log.Start) || !b.position.ShareLag.Known()) {
			b.position.Oldest.Error = maybe.Value[time.Duration]{} // Which records are finished is not revealed.
		}
	})
}
