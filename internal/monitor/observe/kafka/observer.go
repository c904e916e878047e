// Package kafka reads the facts of a Kafka cluster into a [snapshot.Snapshot].
//
// A round checks which brokers answer, reads the groups and their commits, then the
// ends of their topics, then the optional facts, and last dates the commits.
// The commit log is read beside those last steps. A look at a past moment is in hindsight.go.
// Each step is batched per broker and has a deadline of its own, so a failure
// costs only the facts that depend on it.
package kafka

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/kafkaconn/acl"
	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/monitor/observe/kafka/dating"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// Config says which cluster to observe and how much of it.
type Config struct {
	// Cluster is the name that snapshots carry.
	Cluster string
	// Brokers are the bootstrap addresses.
	Brokers []string
	// ClientOptions carry the security settings.
	ClientOptions []kgo.Opt
	// Groups are the raw names of the groups to watch. Empty means all.
	Groups []string
	// WantGroup and WantTopic filter by raw name. Nil means all.
	WantGroup, WantTopic func(raw string) bool
	// GroupScope and TopicScope bound what the filters can want. Unless the principal
	// may describe all of that, the snapshot says that something may be hidden.
	GroupScope, TopicScope acl.Scope
	// DescribeOnly forbids fetching records.
	DescribeOnly bool
	// ReadCommitted says that the consumers skip aborted records, so those are not dated.
	ReadCommitted bool
	// RecallPast follows the commit log, where that may be read. It also recovers where a topic's logs
	// ended in the past, once, if the topic has lag or the first look has the past of one of its groups.
	RecallPast bool
	// At, if set, is the past moment that Observe looks at. It needs RecallPast.
	At time.Time
	// MaxProbes caps the requests that a round spends on dating and recalling,
	// worst partitions first. With 0 only the deadline limits them.
	MaxProbes int
	// Inventory also lists the brokers and every wanted topic, read by a group or not.
	Inventory bool
}

// Observer watches one cluster. It remembers groups, dated commits and failing
// brokers between rounds, so its methods must not be called concurrently.
type Observer struct {
	config  Config
	cluster *cluster.Client

	// groups are those of the last snapshot. They and their commits are asked for
	// by name before they are taken for deleted.
	groups map[string]groupMemory
	topics map[string]*topicMemory
	dater  *dating.Dater
	probes int
	// looked says that a round has reached the cluster.
	looked bool
	// commitLog is nil unless it is wanted.
	commitLog *commitLog
	shares    shareMemory

	hiddenGroups, hiddenTopics          visibility
	listsEveryGroup, commitsMayBeHidden bool
	// deniedByACL has the topics that an ACL denies to somebody, as last read.
	deniedByACL                                      *acl.Scope
	aclsRefusal, offsetsTopicRefusal, logDirsRefusal refusal
}

// New returns an Observer. It connects in the first round.
func New(config Config) (*Observer, error) {
	client, err := cluster.New(config.Brokers, config.ClientOptions)
	if err != nil {
		return nil, err
	}
	all := func(string) bool { return true }
	if config.WantGroup == nil {
		config.WantGroup = all
	}
	if config.WantTopic == nil {
		config.WantTopic = all
	}
	limits := dating.Config{
		DescribeOnly: config.DescribeOnly, ReadCommitted: config.ReadCommitted, RecallPast: config.RecallPast, MaxProbes: config.MaxProbes,
	}
	if !config.At.IsZero() {
		limits.ProbeTime = hindsightProbeTime
	}
	dater := dating.New(client, limits)
	return &Observer{config: config, cluster: client, dater: dater, topics: map[string]*topicMemory{}, commitLog: newCommitLog(config)}, nil
}

// Close drops the connections and waits for the work in the background.
func (o *Observer) Close() { o.cluster.Close() }

// Cluster returns the observer's connections, for other requests between its rounds.
func (o *Observer) Cluster() *cluster.Client { return o.cluster }

// Probes is how many of the last round's requests count towards [Config.MaxProbes].
func (o *Observer) Probes() int { return o.probes }

// Observe takes one look. It cannot fail: whatever could not be read is in the
// snapshot as a problem.
func (o *Observer) Observe(ctx context.Context) *snapshot.Snapshot {
	o.probes = 0
	snap := &snapshot.Snapshot{Cluster: o.config.Cluster, Hindsight: !o.config.At.IsZero(), Topics: map[string]*snapshot.Topic{}}
	problem := o.cluster.Connect(ctx)
	snap.ClusterID = o.cluster.ID()
	if problem != nil {
		snap.At = cmp.Or(o.config.At, time.Now())
		snap.Problems = []report.Problem{*problem}
		for _, name := range slices.Sorted(maps.Keys(o.groups)) {
			snap.Groups = append(snap.Groups, snapshot.Group{Name: name, Kind: o.groups[name].kind, Problem: problem})
		}
		return snap
	}

	if snap.Hindsight {
		o.lookBack(ctx, snap)
		return snap
	}

	began := time.Now()
	groups := o.readGroups(ctx, snap)
	o.readTopics(ctx, snap, groups)
	o.publishGroups(snap, groups)
	snap.ShowEarly(ctx)
	addLogs := o.readCommitLog(ctx, snap, groups, began)
	o.verifyNotes(ctx, snap)
	addUnassigned(snap)
	o.readInventory(ctx, snap)
	var configs sync.WaitGroup
	configs.Go(func() { o.readConfigs(ctx, snap) })
	logDirsNote := o.readLogDirs(ctx, snap)
	configs.Wait()
	o.readLocalStarts(ctx, snap)
	if !o.looked {
		addLogs() // The groups that have a past need that of their topics.
	}
	o.looked = true
	o.dateCommits(ctx, snap)
	o.readShares(ctx, snap)
	addLogs()
	o.markUnreadable(snap)
	o.noteLimits(snap, logDirsNote)
	return snap
}

// dateCommits gives the positions with a backlog the time of their oldest record.
func (o *Observer) dateCommits(ctx context.Context, snap *snapshot.Snapshot) {
	topics := make(map[string]*dating.Topic, len(o.topics))
	for name, memory := range o.topics {
		memory.dating.Traits = dating.Traits{
			Compacted: memory.settings.compacted, Tiered: memory.settings.tiered,
			ReadDenied: memory.readRefusal.active(), HasID: memory.topic.HasID(),
		}
		topics[name] = &memory.dating
	}
	outcome := o.dater.Run(ctx, snap, topics)
	o.probes = outcome.Probes
	tellOfUnreadPast(snap, outcome.PastUnread)
	for _, name := range outcome.ReadDenied {
		o.topics[name].readRefusal.refuse(noRead)
	}
}
