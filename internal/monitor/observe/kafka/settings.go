package kafka

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/kafkaconn"
	"github.com/headway/headway/internal/kafkaconn/acl"
	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// The topic settings that matter to lag.
const (
	cleanupPolicy  = "cleanup.policy"
	retentionMs    = "retention.ms"
	retentionBytes = "retention.bytes"
	remoteStorage  = "remote.storage.enable"
)

const (
	noSettings  = "Retention and compaction are unknown: "
	oldSettings = "Retention and compaction are as last read: to follow them needs the DescribeConfigs ACL on the topic."
	noLogDirs   = "Disk space and log sizes are unknown: "
	noRead      = "Transaction markers and timestamps out of order cannot be checked: that needs the Read ACL on the topic."
)

// settings are a topic's settings, or the reason why they are missing.
type settings struct {
	known, compacted, tiered bool
	retentionTime            maybe.Value[time.Duration]
	retentionBytes           maybe.Value[int64]

	note    string
	expires time.Time
}

// readConfigs gives each topic its settings, asking only for those that are due.
func (o *Observer) readConfigs(ctx context.Context, snap *snapshot.Snapshot) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	for name := range snap.Topics {
		if snap.At.After(o.topics[name].settings.expires) {
			request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{
				ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name,
				ConfigNames: []string{cleanupPolicy, retentionMs, retentionBytes, remoteStorage},
			})
		}
	}
	if len(request.Resources) > 0 {
		response, err := cluster.AskAny[*kmsg.DescribeConfigsResponse](ctx, o.cluster, cluster.Extras, request)
		answers := map[string]*kmsg.DescribeConfigsResponseResource{}
		if err == nil {
			err = cluster.ErrUnanswered // For the topics that are left out.
			for i := range response.Resources {
				answers[response.Resources[i].ResourceName] = &response.Resources[i]
			}
		}
		for _, resource := range request.Resources {
			s := &o.topics[resource.ResourceName].settings
			switch answer := answers[resource.ResourceName]; {
			case answer == nil:
				s.fail(err)
			case answer.ErrorCode != 0:
				s.fail(kerr.ErrorForCode(answer.ErrorCode))
			default:
				*s = parseSettings(answer.Configs)
			}
		}
	}
	for name, topic := range snap.Topics {
		s := &o.topics[name].settings
		topic.Compacted, topic.RetentionTime, topic.RetentionBytes = s.compacted, s.retentionTime, s.retentionBytes
	}
}

// fail keeps what was known, so that no forecast ends for want of a right. A passing
// error is soon tried again.
func (s *settings) fail(err error) {
	const soon = 10 * time.Second
	switch {
	case errors.Is(err, kerr.TopicAuthorizationFailed) && s.known:
		s.note, s.expires = oldSettings, time.Now().Add(memoryTime)
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		*s = settings{note: noSettings + "they need the DescribeConfigs ACL on the topic.", expires: time.Now().Add(memoryTime)}
	case cluster.Unsupported(err):
		*s = settings{note: noSettings + "the broker lacks the DescribeConfigs API.", expires: time.Now().Add(memoryTime)}
	case s.known:
		s.expires = time.Now().Add(soon)
	default:
		*s = settings{note: noSettings + "the DescribeConfigs request failed.", expires: time.Now().Add(soon)}
	}
}

func parseSettings(configs []kmsg.DescribeConfigsResponseResourceConfig) settings {
	values := map[string]string{}
	for _, config := range configs {
		if config.Value != nil {
			values[config.Name] = *config.Value
		}
	}
	s := settings{
		known:     true,
		compacted: strings.Contains(values[cleanupPolicy], "compact"),
		tiered:    strings.EqualFold(values[remoteStorage], "true"),
		expires:   time.Now().Add(memoryTime),
	}
	if policy, stated := values[cleanupPolicy]; stated && !strings.Contains(policy, "delete") {
		return s
	}
	// People write "for ever" as a huge number, which a Duration cannot hold.
	const century = 100 * 365 * 24 * time.Hour
	if ms, err := strconv.ParseInt(values[retentionMs], 10, 64); err == nil && ms >= 0 && ms < century.Milliseconds() {
		s.retentionTime = maybe.Of(time.Duration(ms) * time.Millisecond)
	}
	if size, err := strconv.ParseInt(values[retentionBytes], 10, 64); err == nil && size >= 0 {
		s.retentionBytes = maybe.Of(size)
	}
	return s
}

// readLogDirs reads the disks and the logs' sizes, and returns a note if any are missing.
func (o *Observer) readLogDirs(ctx context.Context, snap *snapshot.Snapshot) string {
	if o.logDirsRefusal.stands() {
		return o.logDirsRefusal.note
	}
	brokers := o.cluster.Reachable()
	responses := make([]*kmsg.DescribeLogDirsResponse, len(brokers))
	errs := make([]error, len(brokers))
	var all sync.WaitGroup
	for i, b := range brokers {
		all.Go(func() {
			responses[i], errs[i] = cluster.Ask[*kmsg.DescribeLogDirsResponse](ctx, b.Conn(cluster.Extras), kmsg.NewPtrDescribeLogDirsRequest())
		})
	}
	all.Wait()

	note, refused, blank := "", false, true
	for i, err := range errs {
		if err == nil {
			err = logDirsError(responses[i])
		}
		switch {
		case errors.Is(err, kerr.ClusterAuthorizationFailed):
			refused = true
		case cluster.Unsupported(err):
			note = noLogDirs + "the broker lacks the DescribeLogDirs API."
		case err != nil:
			note = noLogDirs + "a broker failed the DescribeLogDirs request."
		default:
			for j := range responses[i].Dirs {
				dir := &responses[i].Dirs[j]
				addLogDir(snap, brokers[i].ID, dir)
				blank = blank && len(dir.Topics) == 0 && dir.TotalBytes <= 0
			}
		}
	}
	// Redpanda refuses with empty folders and no error.
	if refused || note == "" && blank && len(snap.Topics) > 0 {
		o.logDirsRefusal.refuse(o.whyNoLogDirs(ctx))
		return o.logDirsRefusal.note
	}
	if note == "" {
		o.logDirsRefusal = refusal{held: true}
	}
	return note
}

// whyNoLogDirs advises an ACL only if it is missing: Confluent Cloud refuses everyone.
func (o *Observer) whyNoLogDirs(ctx context.Context) string {
	if rights, _ := acl.OnCluster(ctx, o.cluster); rights.MayDescribe() {
		return noLogDirs + "this service does not reveal them."
	}
	return noLogDirs + "they need the Describe ACL on the cluster."
}

func logDirsError(response *kmsg.DescribeLogDirsResponse) error {
	const firstVersionWithError = 3
	if response.Version < firstVersionWithError && len(response.Dirs) == 0 { // How they used to deny it.
		return kerr.ClusterAuthorizationFailed
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

func addLogDir(snap *snapshot.Snapshot, broker int32, dir *kmsg.DescribeLogDirsResponseDir) {
	if dir.ErrorCode != 0 {
		return
	}
	disk := snapshot.Disk{Broker: broker, Dir: dir.Dir, TotalBytes: dir.TotalBytes, UsableBytes: dir.UsableBytes}
	for _, t := range dir.Topics {
		topic := snap.Topics[t.Topic]
		for _, p := range t.Partitions {
			disk.LogBytes += p.Size
			if topic != nil && topic.HasPartition(p.Partition) && !p.IsFuture && topic.Logs[p.Partition].Leader == broker {
				topic.Logs[p.Partition].Bytes = maybe.Of(p.Size)
			}
		}
	}
	if disk.TotalBytes > 0 && disk.UsableBytes >= 0 {
		snap.Disks = append(snap.Disks, disk)
	}
}

// readLocalStarts finds where remote storage ends, on the topics that may use it.
func (o *Observer) readLocalStarts(ctx context.Context, snap *snapshot.Snapshot) {
	candidates := map[string]*snapshot.Topic{}
	for name, topic := range snap.Topics {
		if s := &o.topics[name].settings; s.tiered || !s.known {
			candidates[name] = topic
		}
	}
	work := map[*cluster.Broker][]logRef{}
	for _, log := range logsOf(candidates) {
		if b := o.cluster.Broker(log.Leader); b.KnowsLocalStart() {
			work[b] = append(work[b], log)
		}
	}
	inParallel(work, func(b *cluster.Broker, logs []logRef) {
		lookups := appendLookups(nil, logs, cluster.AtLocalStart)
		if err := b.ListOffsets(ctx, cluster.Core, kafkaconn.ReadUncommitted, lookups); err != nil {
			return
		}
		for i, q := range lookups {
			if log := logs[i]; q.Err == nil {
				log.LocalStart = max(log.Start, min(q.Found.Offset, log.End))
			}
		}
	})
}

// noteLimits tells each group, once, about each optional fact that it lacks.
func (o *Observer) noteLimits(snap *snapshot.Snapshot, logDirsNote string) {
	for i := range snap.Groups {
		g := &snap.Groups[i]
		add := func(message string, revoked bool) {
			if message == "" {
				return
			}
			at := slices.IndexFunc(g.Notes, func(n report.Note) bool { return n.Message == message })
			if at < 0 {
				at, g.Notes = len(g.Notes), append(g.Notes, report.Note{Code: report.Limited, Message: message})
			}
			g.Notes[at].Revoked = g.Notes[at].Revoked || revoked
		}
		for name := range snapshot.ByTopic(g.Positions) {
			memory := o.topics[name]
			if memory.unreadable() {
				add(noRead, memory.readRevoked)
			}
			add(memory.settings.note, memory.settings.note == oldSettings)
		}
		if len(g.Positions) > 0 {
			add(logDirsNote, o.logDirsRefusal.held && o.logDirsRefusal.note != "")
		}
	}
}

// markUnreadable says of each topic whose records cannot be fetched why that is.
func (o *Observer) markUnreadable(snap *snapshot.Snapshot) {
	for name, topic := range snap.Topics {
		switch {
		case o.config.DescribeOnly:
			topic.ReadProblem = cluster.NewProblem(report.Denied, "Grant this principal the Read ACL on topic "+name+", and drop --describe-only.",
				"--describe-only forbids reading it")
		case o.topics[name].unreadable():
			topic.ReadProblem = denied("Read", "topic", name)
		}
	}
}
