package cli

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/deadletter"
	"github.com/headway/headway/internal/testkit/kafkatest"
)

// refuses checks that --execute writes nothing, for exactly these risks.
func (p *postOffice) refuses(risks string, flags ...string) (out result) {
	p.t.Helper()
	before := len(p.contents(p.orders))
	refusal := decodeAs[replayJSON](p.t, p.run(exitCouldNotTell, "replay", append(flags, "--execute", "--json")...).stdout)
	var codes []string
	for _, risk := range refusal.Risks {
		if !risk.Allowed {
			codes = append(codes, string(risk.Code))
		}
	}
	if strings.Join(codes, ",") != risks || refusal.Executed || refusal.Records > 0 {
		p.t.Errorf("want a refusal for %s, got %+v", risks, refusal)
	}
	mentions(p.t, p.run(exitDone, "replay", flags...).stdout, "--execute would refuse")
	out = p.run(exitCouldNotTell, "replay", append(flags, "--execute")...)
	if after := len(p.contents(p.orders)); after != before {
		p.t.Errorf("a refused replay wrote %d records", after-before)
	}
	return out
}

// paste runs a command that was printed.
func (p *postOffice) paste(command string) result {
	p.t.Helper()
	return headway(p.t, strings.Fields(command)[1:]...).exits(p.t, exitDone)
}

func (p *postOffice) commitNote(group, topic string, offset int64, metadata string) {
	p.t.Helper()
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: topic, At: offset, LeaderEpoch: -1, Metadata: metadata})
	admin := p.Admin(p.t)
	kafkatest.Eventually(p.t, func() error { return admin.CommitAllOffsets(p.t.Context(), group, offsets) })
}

func TestBrokerAReplayIsRefusedWhereAnotherClientWouldGetIt(t *testing.T) {
	t.Parallel()
	for name, read := range map[string]func(p *postOffice, group string){
		"stopped": func(p *postOffice, group string) { p.commitNote(group, p.orders, 0, "") },
		"yet to commit": func(p *postOffice, group string) {
			assigned := make(chan struct{})
			tell := sync.OnceFunc(func() { close(assigned) })
			p.Client(p.t, kgo.ConsumerGroup(group), kgo.ConsumeTopics(p.orders), kgo.DisableAutoCommit(),
				kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) { tell() }))
			<-assigned
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := sharedPostOffice(t)
			values, other := p.post(2, "a", "x"), p.Name(t, "other")
			read(p, other)
			out := p.refuses("other_groups")
			mentions(t, out.stdout, other, "--to="+p.orders+".billing.replay")
			p.paste(lastLine(out.stdout))
			p.wantReplayed(values)
		})
	}
}

// releasedNote is what the first release committed at offset 1 of partition 0 of orders.
const releasedNote = "hw1.AQIagKqqqq40AAAAAAAACAAAAAAAAAAAAAAAAAC7G6Br"

func TestAReplayIsRefusedWhereTheFirstReleaseWouldGetIt(t *testing.T) {
	t.Parallel()
	p := newPostOffice(t, kafkatest.Fake(t, kfake.SeedTopics(3, "orders")))
	p.orders = "orders"
	p.post(1, "a", "x")
	p.commitNote("billing", p.orders, 1, releasedNote)
	p.run(exitDone, "replay", "--execute")
	p.commitNote("audit", p.orders, 1, releasedNote)
	mentions(t, p.refuses("other_groups", "--restart").stdout, "audit")
}

func TestAReplayIsRefusedWhereItsRisksCannotBeKnown(t *testing.T) {
	t.Parallel()
	p := newPostOffice(t, kafkatest.Fake(t))
	p.post(1, "a", "x")
	p.Commit(t, "audit", p.dlq, map[int32]int64{0: 0})
	for _, c := range []struct {
		fault kfake.Fault
		risks string
	}{
		{kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeConfigs}, Err: kerr.TopicAuthorizationFailed}, "compaction"},
		{kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeGroups}, Err: kerr.GroupAuthorizationFailed}, "other_groups"},
		{kfake.Fault{Keys: []kmsg.Key{kmsg.ListGroups}, Err: kerr.ClusterAuthorizationFailed}, "other_groups,repeats"},
	} {
		c.fault.Count = -1
		fault := p.Fake.Fault(c.fault)
		mentions(t, p.refuses(c.risks).stdout, "It is unknown")
		fault.Remove()
	}
}

func TestBrokerNoLetterIsReplayedTwiceWhateverTheFilters(t *testing.T) {
	p := sharedPostOffice(t)
	start := time.Now().Add(-time.Hour).Truncate(time.Second)
	var letters []*kgo.Record
	for i := range 300 {
		message := []string{"Timeout", fmt.Sprint("no customer ", i), "card SECRET refused"}[i%3]
		origin := deadletter.Origin{Topic: p.orders, Group: []string{"billing", "hr"}[i/7%2], Message: message}
		letter := deadletter.Wrap(p.dlq, nil, fmt.Append(nil, i), nil, origin)
		letter.Partition, letter.Timestamp = int32(i%2), start.Add(time.Duration(i)*time.Second)
		letters = append(letters, letter)
	}
	p.ProduceRecords(t, letters...)

	at := func(d time.Duration) string { return start.Add(d).Format(time.RFC3339Nano) }
	for _, filter := range [][]string{
		{"--error=customer *", "--group=hr"}, {"--partition=1", "--offset=20-40"}, {"--error=secret", "--source-topic=" + p.orders},
		{"--since", at(100*time.Second + time.Nanosecond), "--until", at(200 * time.Second)}, {"--error=TIMEOUT", "--offset=100-"}, {},
	} {
		previewed := decodeAs[replayJSON](t, p.run(exitDone, "replay", append(filter, "--json")...).stdout)
		done := decodeAs[replayJSON](t, p.run(exitDone, "replay", append(filter, "--json", "--execute")...).stdout)
		if done.Records == 0 || done.Records != previewed.Records {
			t.Errorf("%s replayed %d, after a preview of %d", filter, done.Records, previewed.Records)
		}
		commits, err := p.Admin(t).FetchOffsets(t.Context(), done.ProgressGroup)
		if err != nil || strings.Contains(strings.ToLower(fmt.Sprint(commits)), "secret") {
			t.Errorf("the progress is %v, %v", commits, err)
		}
	}
	records, distinct := p.contents(p.orders), map[string]bool{}
	for _, r := range records {
		distinct[string(r.Value)] = true
	}
	if len(records) != len(letters) || len(distinct) != len(letters) {
		t.Errorf("%d records, %d of them distinct, from %d letters", len(records), len(distinct), len(letters))
	}
}

// releasedProgress stores what the first release did after a replay with --error, or with no filter.
func (p *postOffice) releasedProgress(errorText string, offset int64) (group string) {
	p.t.Helper()
	topics, err := p.Admin(p.t).ListTopics(p.t.Context(), p.dlq)
	if err != nil {
		p.t.Fatal(err)
	}
	never := time.Time{}.UnixMicro()
	sum := sha256.Sum256(fmt.Appendf(nil, `%x %q "" "" %d %d -1 -1 -1 ""`, [16]byte(topics[p.dlq].ID), errorText, never, never))
	group = fmt.Sprintf("headway-replay.%s.%x", p.dlq, sum[:6])
	p.commitNote(group, p.dlq, offset, "left=0")
	return group
}

func TestBrokerTheProgressOfTheFirstReleaseIsHonoured(t *testing.T) {
	p := sharedPostOffice(t)
	p.post(2, "unfiltered", "no customer")
	p.releasedProgress("", 2)
	mentions(t, p.run(exitDone, "replay", "--error=customer", "--execute").stdout, "Replayed nothing")

	p.post(2, "filtered", "timeout")
	passed := p.post(2, "passed", "no customer")
	group := p.releasedProgress("timeout", 6)
	later := p.post(1, "later", "timeout")
	mentions(t, p.refuses("repeats").stdout, "up to 4", group)
	p.run(exitDone, "replay", "--error=timeout", "--execute")
	p.run(exitDone, "replay", "--execute")
	p.wantReplayed(later, passed)
}

func TestBrokerWhatGotAheadOfARefusedRecordIsNotRepeated(t *testing.T) {
	p := sharedPostOffice(t)
	p.orders = p.Topic(t, 2, map[string]string{"max.message.bytes": "2000"})
	large := make([]byte, 4000)
	_, _ = rand.Read(large) // It never fails.
	for i, value := range [][]byte{large, []byte("ahead"), []byte("behind")} {
		p.ProduceRecords(t, deadletter.Wrap(p.dlq, nil, value, nil, deadletter.Origin{Topic: p.orders, Partition: int32(i % 2)}))
	}
	for range 2 {
		mentions(t, p.run(exitCouldNotTell, "replay", "--execute").stderr, "offset 0 of partition 0")
	}
	p.run(exitDone, "replay", "--offset=1-", "--execute")
	p.run(exitDone, "replay", "--to", p.Topic(t, 1, nil), "--offset=0", "--execute")
	mentions(t, p.run(exitDone, "replay", "--execute").stdout, "Replayed nothing")
	if got := len(p.contents(p.orders)); got != 2 {
		t.Errorf("%d records were written, want 2", got)
	}
}

func TestBrokerAnInterruptedRestartGoesOn(t *testing.T) {
	p := sharedPostOffice(t)
	before := p.post(2, "a", "x")
	p.ProduceRecords(t, &kgo.Record{Topic: p.dlq, Value: []byte("stray")})
	after := p.post(3, "b", "x")
	p.run(exitCouldNotTell, "replay", "--execute")

	reachedStray := func(_, stderr string) bool { return strings.Contains(stderr, "cannot be replayed") }
	invocation{until: reachedStray}.run(t, p.args("replay", "--execute", "--restart", "--rate-limit=19/s")...)
	mentions(t, p.run(exitDone, "replay", "--error=x", "--execute").stdout, "Replayed nothing")
	p.run(exitCouldNotTell, "replay", "--execute")
	p.wantReplayed(before, after, before, after)
}

func TestBrokerOneReplayOfATopicRunsAtATime(t *testing.T) {
	p := sharedPostOffice(t)
	p.ProduceRecords(t, &kgo.Record{Topic: p.dlq, Value: []byte("stray")})
	values := p.post(3, "a", "x")
	var second *result
	meanwhile := func(_, stderr string) bool {
		if second == nil && strings.Contains(stderr, "cannot be replayed") {
			second = new(headway(t, p.args("replay", "--execute", "--error=x")...))
		}
		return false
	}
	invocation{until: meanwhile}.run(t, p.args("replay", "--execute", "--rate-limit=19/s")...)
	mentions(t, second.exits(t, exitCouldNotTell).stderr, "another replay")
	p.wantReplayed(values)
}

func TestProgressCountsOnlyAsFarAsTheLogIsTheSame(t *testing.T) {
	t.Parallel()
	p := newPostOffice(t, kafkatest.Fake(t, kfake.NumBrokers(3)))
	values := p.post(5, "a", "x")
	p.run(exitDone, "replay", "--execute")
	if err := p.Fake.MoveTopicPartition(p.dlq, 0, (p.Fake.LeaderFor(p.dlq, 0)+1)%3); err != nil {
		t.Fatal(err)
	}
	mentions(t, p.run(exitDone, "replay").stdout, "Would replay nothing")

	// The new leader had only three of them, so the last two are new letters.
	p.Fake.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		p.Fake.KeepControl()
		resp := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		resp.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{
			{Topic: p.dlq, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 3}}},
		}
		return resp, nil, true
	})
	mentions(t, p.run(exitDone, "replay", "--error=x").stdout, "Would replay 2 records")
	p.run(exitDone, "replay", "--execute")
	p.run(exitDone, "replay", "--execute")
	p.wantReplayed(values, values[3:])
}

func TestTheRelaysServiceSeesWhereAReplayedRecordWas(t *testing.T) {
	t.Parallel()
	p := newPostOffice(t, kafkatest.Fake(t))
	p.post(1, "a", "x")
	p.run(exitDone, "replay", "--execute")
	var headers atomic.Value
	service := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		headers.Store(r.Header.Get("Headway-Headers"))
	}))
	t.Cleanup(service.Close)
	relay := leaveRunning(t, "relay", "-b", p.Bootstrap(), "--group", "billing", "--topic", p.orders, "--to", service.URL)
	relay.await("a call", func() bool { return headers.Load() != nil })
	mentions(t, fmt.Sprint(headers.Load()), "headway.replay.topic="+p.orders+"&headway.replay.partition=2&headway.replay.offset=7&")
}

func TestAReplayThatWasKilledDoesNotBlockTheNext(t *testing.T) {
	t.Parallel()
	p := newPostOffice(t, kafkatest.Fake(t))
	values := p.post(2, "a", "x")
	p.commitNote("headway-replay."+p.dlq+".lease", p.dlq, 0, "KILLED 7")
	p.run(exitDone, "replay", "--execute")
	p.wantReplayed(values)
}

func TestProgressIsKeptForLongerThanABrokersDefault(t *testing.T) {
	t.Parallel()
	p := newPostOffice(t, kafkatest.Fake(t))
	p.post(1, "a", "x")
	kept := p.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Observe: true, Count: -1, When: func(r kmsg.Request) bool {
		return r.(*kmsg.OffsetCommitRequest).RetentionTimeMillis > (5 * 365 * 24 * time.Hour).Milliseconds()
	}})
	p.run(exitDone, "replay", "--execute")
	if kept.Hits() == 0 {
		t.Error("no commit asked to be kept")
	}
}
