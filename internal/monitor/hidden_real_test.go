//go:build real

package monitor_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/kafkaconn/acl"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/observe/kafka"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/testkit/kafkatest"
)

func may(operation kadm.ACLOperation) *kadm.ACLBuilder {
	return kadm.NewACLs().Allow(kafkatest.Anonymous).AllowHosts("*").Operations(operation).ResourcePatternType(kadm.ACLPatternLiteral)
}

func wantDenied(t *testing.T, g *report.Group, text string) {
	t.Helper()
	named := func(p report.Problem) bool { return p.Kind == report.Denied && strings.Contains(p.Fix, text) }
	if g.Status == report.OK || !slices.ContainsFunc(g.Problems, named) {
		t.Errorf("want a denial that mentions %q, got %s", text, dump(g))
	}
}

func wantWhole(t *testing.T, r *report.Report, groups int) {
	t.Helper()
	problems := slices.Clone(r.Problems)
	for _, g := range r.Groups {
		problems = append(problems, g.Problems...)
	}
	if r.Partial || len(problems) > 0 || len(r.Groups) != groups {
		t.Errorf("want %d groups and no problem, got %d and %s", groups, len(r.Groups), dump(problems))
	}
}

func TestRealWhatIsHiddenIsNeverHealthy(t *testing.T) {
	c := kafkatest.Start(t, kafkatest.ACLs())
	open, secret := c.Topic(t, 1, nil), c.Topic(t, 1, map[string]string{"retention.ms": "86400000"})
	c.ProduceAt(t, secret, 0, every(time.Second, ago(time.Hour), 500)...)
	c.Commit(t, "shop-mixed", open, offsets{0: 0})
	c.Commit(t, "shop-mixed", secret, offsets{0: 0})
	c.Commit(t, "hr-sync", secret, offsets{0: 0})
	scoped := func(t *testing.T, groups, topics acl.Scope) *watcher {
		return watchWith(t, kafka.Config{Brokers: c.Addrs(), GroupScope: groups, TopicScope: topics}, assess.Settings{})
	}

	t.Run("a limited principal", func(t *testing.T) {
		shop := may(kadm.OpDescribe).Groups("shop-").ResourcePatternType(kadm.ACLPatternPrefixed)
		c.Grant(t, shop)
		c.Grant(t, may(kadm.OpDescribe).Topics(open))
		r := watch(t, c).round()
		equal(t, "partial", r.Partial, true)
		wantProblem(t, r.Problems, report.Denied, "every group")
		wantDenied(t, groupIn(t, r, "shop-mixed"), "every topic")

		equal(t, "partial with a named group", watch(t, c, "shop-mixed").round().Partial, false)
		r = scoped(t, acl.Scope{Prefixes: []string{"shop-"}}, acl.Scope{Names: []string{open}}).round()
		wantWhole(t, r, 1)
		equal(t, "status with named topics", r.Groups[0].Status, report.OK)

		r = scoped(t, acl.Scope{Names: []string{"shop-mixed", "hr-sync"}}, acl.Scope{Names: []string{open, secret}}).round()
		wantProblem(t, r.Problems, report.Denied, "ACL on group hr-sync.")
		wantDenied(t, groupIn(t, r, "shop-mixed"), "ACL on topic "+secret+".")

		join(t, c, "shop-live", open)
		equal(t, "problems of a group whose members name its topics", len(watch(t, c).until("shop-live", settled(1)).Problems), 0)
		c.Revoke(t, shop)
		c.Revoke(t, may(kadm.OpDescribe).Topics(open))
	})

	// One group of each kind, with members and without.
	c.Commit(t, "modern", secret, offsets{0: 0})
	join(t, c, "modern", secret, kgo.ServerSideBalancer())
	c.Commit(t, "classic", secret, offsets{0: 0})
	join(t, c, "classic", secret)
	shareAll(t, c, "share", secret, 500).Close()
	readers := []string{"shop-mixed", "hr-sync", "modern", "classic", "share"}
	groups, topics := may(kadm.OpDescribe).Groups("*"), may(kadm.OpDescribe).Topics("*")
	c.Grant(t, groups)
	c.Grant(t, topics)
	// At this level, a backlog that stands before a member needs no Read to be believed.
	w := watchWith(t, kafka.Config{Brokers: c.Addrs(), WantGroup: func(name string) bool { return slices.Contains(readers, name) }},
		assess.Settings{Isolation: assess.ReadUncommitted})
	w.until("modern", settled(1))
	w.until("classic", settled(1))
	w.until("share", func(g *report.Group) bool { return g.Lag.Known() && g.Members.Or(1) == 0 })
	wantWhole(t, w.round(), len(readers))

	deny := kadm.NewACLs().Deny(kafkatest.Anonymous).DenyHosts("*").Operations(kadm.OpDescribe).
		Topics(secret).ResourcePatternType(kadm.ACLPatternLiteral)
	for name, right := range map[string]struct {
		acls       *kadm.ACLBuilder
		take, give func(testing.TB, *kadm.ACLBuilder)
		fix        string
	}{
		"groups revoked":   {groups, c.Revoke, c.Grant, "ACL on group"},
		"topics revoked":   {topics, c.Revoke, c.Grant, "topic"},
		"one topic denied": {deny, c.Grant, c.Revoke, "topic"},
	} {
		t.Run(name, func(t *testing.T) {
			right.take(t, right.acls)
			for range 3 {
				r := w.round()
				equal(t, "partial", r.Partial, right.acls == groups)
				for _, name := range readers {
					g := groupIn(t, r, name)
					wantDenied(t, g, right.fix)
					equal(t, name+" has unmeasured partitions", g.UnmeasuredPartitions > 0, true)
				}
			}
			right.give(t, right.acls)
			r := w.round()
			wantWhole(t, r, len(readers))
			known(t, "lag", groupIn(t, r, "hr-sync").Lag, 500)
		})
	}

	t.Run("an exception to a wide grant, on a first look", func(t *testing.T) {
		c.Grant(t, deny)
		c.Grant(t, may(kadm.OpDescribe).Clusters())
		wantProblem(t, watch(t, c).group("shop-mixed").Problems, report.Denied, "topic "+secret, "--exclude-topic")
		others := func(name string) bool { return name != secret }
		config := kafka.Config{Brokers: c.Addrs(), Groups: []string{"shop-mixed"}, WantTopic: others}
		wantWhole(t, watchWith(t, config, assess.Settings{}).round(), 1)
		c.Revoke(t, deny)
	})

	t.Run("optional rights", func(t *testing.T) {
		c.Grant(t, may(kadm.OpDescribe).Clusters()) // One that was never held is not tried for minutes.
		w := watch(t, c, "hr-sync")
		for text, acls := range map[string]*kadm.ACLBuilder{
			"DescribeConfigs ACL": may(kadm.OpDescribeConfigs).Topics(secret), "Read ACL": may(kadm.OpRead).Topics(secret),
			"ACL on the cluster": may(kadm.OpDescribe).Clusters(),
		} {
			for _, held := range []bool{true, false, true} {
				if held {
					c.Grant(t, acls)
				} else {
					c.Revoke(t, acls)
				}
				notes := w.group("hr-sync").Notes
				revoked := func(n report.Note) bool { return n.Revoked && strings.Contains(n.Message, text) }
				equal(t, "a note on the "+text, strings.Contains(dump(notes), text), !held)
				equal(t, "the "+text+" is said to be revoked", slices.ContainsFunc(notes, revoked), !held)
			}
		}
		c.Revoke(t, may(kadm.OpDescribeConfigs).Topics(secret))
		w.round()
		known(t, "retention as last read", w.snapshot.Topics[secret].RetentionTime, 24*time.Hour)
	})

	t.Run("deletions are believed", func(t *testing.T) {
		admin := c.Admin(t)
		_, err := admin.DeleteOffsets(t.Context(), "shop-mixed", kadm.TopicsSet{open: {0: {}}})
		must(t, err)
		_, err = admin.DeleteGroup(t.Context(), "hr-sync")
		must(t, err)
		r := w.round()
		wantWhole(t, r, len(readers)-1)
		equal(t, "partitions", len(groupIn(t, r, "shop-mixed").Partitions), 1)

		_, err = admin.DeleteTopic(t.Context(), secret)
		must(t, err)
		w.untilReport(func(r *report.Report) bool {
			return count(r.Groups, func(g report.Group) bool { return len(g.Partitions)+len(g.Problems) > 0 }) == 0
		})
	})
}
