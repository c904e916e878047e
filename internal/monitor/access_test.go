package monitor_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/monitor"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/observe/kafka"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/testkit/kafkatest"
)

func TestDeniedGroupHidesNoOther(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t, kfake.NumBrokers(1))
	group, topic := lagging(t, c, 40, recent(100)...)
	c.Commit(t, "hr-sync", topic, offsets{0: 1})
	failing(c, kmsg.DescribeGroups, kerr.GroupAuthorizationFailed, kfake.Fault{Group: "hr-sync"})

	r := watch(t, c).round()
	known(t, "lag", groupIn(t, r, group).Lag, 60)
	denied := groupIn(t, r, "hr-sync")
	unknown(t, "lag of the denied group", denied.Lag)
	wantProblem(t, append(denied.Problems, r.Problems...), report.Denied, "Describe ACL on group hr-sync")
}

func TestDeniedReadIsNotedAndNotTriedAgain(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	stamps := every(time.Second, ago(time.Hour), 100)
	group, topic := lagging(t, c, 90, stamps...)
	failing(c, kmsg.Fetch, kerr.TopicAuthorizationFailed, kfake.Fault{})
	w := watch(t, c)
	for round, fetches := range []int{1, 0, 0} {
		g := w.afterCommit(c, group, topic, int64(90+round))
		equal(t, "fetches", w.sent(kmsg.Fetch), fetches)
		w.wantAge(g.TimeLag, stamps[90+round])
		wantNote(t, g, report.Limited, "Read ACL")
	}
	wantProblem(t, []report.Problem{*w.peek(group, report.StuckPartition).Problem}, report.Denied, "Read ACL on topic "+topic)
}

// peek takes a round, gives the group a finding about all of it, and looks at its records.
func (w *watcher) peek(group string, cause report.Cause) *report.Peek {
	w.t.Helper()
	r := w.round()
	g := groupIn(w.t, r, group)
	g.Findings = []report.Finding{{Cause: cause}}
	monitor.AddPeeks(w.t.Context(), r, w.observer)
	return g.Findings[0].Peek
}

func TestBrokerPeekShowsHotKeysAndTheBlockingRecord(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	group, topic := c.Name(t, "group"), c.Topic(t, 2, nil)
	keys := [][]byte{[]byte("whale"), []byte("whale"), []byte("whale"), nil, []byte("\xffsprat")}
	records := make([]*kgo.Record, 5000)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Partition: 1, Key: keys[i%len(keys)]}
	}
	records[14].Value = []byte("{" + strings.Repeat("é", 500))
	c.ProduceRecords(t, records...)
	c.Commit(t, group, topic, offsets{0: 0, 1: 14})

	w := watch(t, c, group)
	hot := w.peek(group, report.HotPartition)
	equal(t, "hot keys", dump(hot.HotKeys), `[{"key":"whale","share":0.6},{"key":null,"share":0.2},{"key":"\\xffsprat","share":0.2}]`)
	equal(t, "sampled", hot.Sampled, 2000)

	blocked := w.peek(group, report.GroupStalled)
	equal(t, "partition", blocked.PartitionRef, report.PartitionRef{Topic: topic, Partition: 1})
	equal(t, "record", dump(blocked.Record), dump(report.RecordHead{
		Offset: 14, Timestamp: records[14].Timestamp.Truncate(time.Millisecond).UTC(), Key: new(`\xffsprat`),
		Value: new("{" + strings.Repeat("é", 127)), ValueBytes: 1001, Truncated: true,
	}))
	equal(t, "peek for another cause", w.peek(group, report.UnderCapacity), nil)

	forbidden := watchWith(t, kafka.Config{Brokers: c.Addrs(), Groups: []string{group}, DescribeOnly: true}, assess.Settings{})
	wantProblem(t, []report.Problem{*forbidden.peek(group, report.HotPartition).Problem}, report.Denied, "--describe-only")
	equal(t, "fetches", forbidden.sent(kmsg.Fetch), 0)
}

func TestAssignedTopicThatWeMayNotDescribeIsAGap(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	group, open := lagging(t, c, 40, recent(100)...)
	secret := c.Topic(t, 2, nil)
	join(t, c, group, open).AddConsumeTopics(secret)
	w := watch(t, c)
	w.until(group, func(g *report.Group) bool { return settled(1)(g) && len(g.Partitions) == 3 })

	failing(c, kmsg.Metadata, kerr.TopicAuthorizationFailed, kfake.Fault{Topic: secret, When: func(request kmsg.Request) bool {
		return count(request.(*kmsg.MetadataRequest).Topics, func(t kmsg.MetadataRequestTopic) bool {
			return t.Topic != nil && *t.Topic == "__consumer_offsets" // The monitor asks for it; the member does not.
		}) > 0
	}})
	must(t, wantGap(w.group(group), secret))
}

// wantGap checks a group with a lag of 60 that also holds two partitions of a secret topic.
// Its problems must have that topic's fix and then the other fixes, and no more.
func wantGap(g *report.Group, secret string, otherFixes ...string) error {
	if g.Lag.Or(0) != 60 || g.UnmeasuredPartitions != 2 || g.Status == report.OK ||
		len(g.Problems) == 0 || !strings.Contains(g.Problems[0].Fix, "Describe ACL on topic "+secret) {
		return errors.New("want a lag of 60 and two denied partitions, got " + dump(g))
	}
	hasFix := func(p report.Problem, fix string) bool { return strings.Contains(p.Fix, fix) }
	if !slices.EqualFunc(g.Problems[1:], otherFixes, hasFix) {
		return fmt.Errorf("want the other fixes %q, got %s", otherFixes, dump(g.Problems))
	}
	return nil
}
