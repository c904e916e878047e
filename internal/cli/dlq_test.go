package cli

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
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

// A postOffice is an empty topic of three partitions, and its dead-letter topic of two.
type postOffice struct {
	*kafkatest.Cluster
	t           *testing.T
	orders, dlq string
}

func newPostOffice(t *testing.T, c *kafkatest.Cluster) *postOffice {
	t.Helper()
	return &postOffice{c, t, c.Topic(t, 3, nil), c.Topic(t, 2, nil)}
}

func sharedPostOffice(t *testing.T) *postOffice {
	t.Helper()
	t.Parallel()
	return newPostOffice(t, kafkatest.Shared(t))
}

func (p *postOffice) letter(value, message string) *kgo.Record {
	return deadletter.Wrap(p.dlq, []byte("k"), []byte(value), nil,
		deadletter.Origin{Topic: p.orders, Partition: 2, Offset: 7, Group: "billing", Attempts: 1, Message: message})
}

// post dead-letters n records, and returns their values.
func (p *postOffice) post(n int, prefix, message string) (values []string) {
	var records []*kgo.Record
	for i := range n {
		values = append(values, fmt.Sprint(prefix, i))
		records = append(records, p.letter(values[i], strings.ReplaceAll(message, "#", fmt.Sprint(i))))
	}
	p.ProduceRecords(p.t, records...)
	return values
}

func (p *postOffice) args(command string, more ...string) []string {
	return append([]string{"dlq", command, p.dlq, "-b", p.Bootstrap()}, more...)
}

func (p *postOffice) run(code int, command string, more ...string) result {
	p.t.Helper()
	return headway(p.t, p.args(command, more...)...).exits(p.t, code)
}

func (p *postOffice) contents(topic string) (records []*kgo.Record) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), patience)
	defer cancel()
	ends, err := p.Admin(p.t).ListEndOffsets(ctx, topic)
	if err := errors.Join(err, ends.Error()); err != nil {
		p.t.Fatal(err)
	}
	var total int
	ends.Each(func(end kadm.ListedOffset) { total += int(end.Offset) })
	for client := p.Client(p.t, kgo.ConsumeTopics(topic)); len(records) < total; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			p.t.Fatal(err)
		}
		records = append(records, fetches.Records()...)
	}
	return records
}

func (p *postOffice) wantReplayed(want ...[]string) {
	p.t.Helper()
	var got []string
	for _, r := range p.contents(p.orders) {
		got = append(got, string(r.Value))
	}
	if all := slices.Concat(want...); !slices.Equal(got, all) {
		p.t.Fatalf("the topic holds %d records, want %d:\n%.20q\n%.20q", len(got), len(all), got, all)
	}
}

func decodeAs[T any](t *testing.T, text string) (decoded T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &decoded); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return decoded
}

func TestBrokerDLQListGroupsAndFilters(t *testing.T) {
	p := sharedPostOffice(t)
	mentions(t, p.run(exitDone, "list").stdout, "holds no records")
	p.post(12, "a", "no customer # at 10.0.0.#:5432\nstack #")
	p.post(3, "b", "Timeout")
	old := &kgo.Record{Topic: p.dlq, Partition: 1, Timestamp: time.Now().Add(-3 * time.Hour), Headers: []kgo.RecordHeader{
		{Key: "kafka_dlt-original-topic", Value: []byte("clicks")}, {Key: "kafka_dlt-exception-message", Value: []byte("Timeout")}}}
	p.ProduceRecords(t, old, &kgo.Record{Topic: p.dlq, Partition: 1})

	mentions(t, p.run(exitDone, "list").stdout, "17 dead letters", "12 no customer * at * 12 from "+p.orders+", group billing",
		"4 Timeout 3 from", "1 from clicks written "+stamp(old.Timestamp), "1 (no readable origin)")
	for filter, want := range map[string]int64{
		"--error=TIMEOUT": 4, "--error=customer * at": 12, "--error=customer 11": 1, "--source-topic=clicks": 1, "--group=billing": 15,
		"--since=2h": 16, "--until=2 hours ago": 1, "--until=2001-01-01 10:00 local": 0, "--partition=1": 2,
		"--offset=1": 2, "--offset=3-5": 3, "--offset=13-": 2, "--offset=99": 0,
	} {
		if got := decodeAs[summaryJSON](t, p.run(exitDone, "list", "--json", filter).stdout).Records; got != want {
			t.Errorf("%s matches %d, want %d", filter, got, want)
		}
	}
	env := map[string]string{"HEADWAY_TOPIC": p.dlq, "HEADWAY_BOOTSTRAP_SERVER": p.Bootstrap(), "HEADWAY_ERROR": "timeout"}
	mentions(t, invocation{env: env}.run(t, "dlq", "list").exits(t, exitDone).stdout, "4 dead letters")
	mentions(t, p.run(exitUsage, "list", "--partition=2").stderr, "has 2 partitions")
	p.dlq = p.Topic(t, 1, map[string]string{"cleanup.policy": "compact"})
	mentions(t, p.run(exitDone, "list").stderr, "is compacted")
}

// word spells a number in letters, so that it is not folded.
func word(n int) string {
	return strings.Map(func(digit rune) rune { return digit - '0' + 'g' }, fmt.Sprint(n))
}

func TestBrokerDLQShowsTheCommonestErrorHoweverLateItComes(t *testing.T) {
	p := sharedPostOffice(t)
	var records []*kgo.Record
	for i := range 5000 {
		origin := deadletter.Origin{Topic: p.orders, Group: "billing", Message: "rare " + word(i)}
		if i >= 3000 && i%4 == 0 {
			origin.Message = "common"
		}
		if i >= 3000 && i < 3200 {
			origin.Group = word(i)
		}
		records = append(records, deadletter.Wrap(p.dlq, nil, nil, nil, origin))
	}
	p.ProduceRecords(t, records...)

	for _, command := range []string{"list", "replay"} {
		mentions(t, p.run(exitDone, command).stdout, "500 common 450 from "+p.orders+", group billing")
		summary := decodeAs[summaryJSON](t, p.run(exitDone, command, "--json").stdout)
		counted := summary.Ungrouped
		for _, kind := range summary.Errors {
			counted += kind.Records
		}
		first := summary.Errors[0]
		if first.Records != 500 || first.Example.Offset != 3000 || counted != 5000 || len(summary.Errors) > 2000 {
			t.Errorf("%s counts %d in %d kinds, of which the first is %+v", command, counted, len(summary.Errors), first)
		}
	}
}

func TestBrokerDLQKeepsBytesExactAndTextInert(t *testing.T) {
	p := sharedPostOffice(t)
	const hostile = "\x1b[2J\u009b\u202e\r\n\\"
	headers := []kgo.RecordHeader{{Key: hostile}, {Key: "h", Value: []byte{}}, {Key: "h", Value: []byte(hostile)}}
	p.ProduceRecords(t, deadletter.Wrap(p.dlq, nil, []byte("\xff"+hostile), headers,
		deadletter.Origin{Topic: p.orders, Partition: 1, Offset: 9, Group: hostile, Message: hostile}))
	for _, args := range [][]string{{"list"}, {"show"}, {"replay"}, {"list", "--json"}, {"show", "--json"}} {
		if out := p.run(exitDone, args[0], args[1:]...); strings.ContainsAny(out.stdout+out.stderr, "\x1b\u009b\u202e\r") {
			t.Errorf("%s: %q", args, out.stdout+out.stderr)
		}
	}
	mentions(t, p.run(exitDone, "show").stdout, p.orders+"/1 at offset 9", "header h: ''", "key (none)", `value '\xff\x1b[2J`)
	shown := decodeAs[letterJSON](t, p.run(exitDone, "show", "--json").stdout)
	if shown.Key != nil || string(shown.Value) != "\xff"+hostile || shown.Headers[0].Value != nil ||
		*shown.Headers[1].ValueText != "" || *shown.Headers[2].ValueText != hostile {
		t.Errorf("JSON is not exact: %+v", shown)
	}
	p.wantReplayed()

	p.run(exitDone, "replay", "--execute")
	r := p.contents(p.orders)[0]
	if r.Partition != 1 || r.Key != nil || string(r.Value) != "\xff"+hostile || !reflect.DeepEqual(r.Headers[:len(r.Headers)-7], headers) {
		t.Errorf("replayed as %+v", r)
	}
}

func TestBrokerDLQReplayRemembersEachFilterApart(t *testing.T) {
	p := sharedPostOffice(t)
	first, second := p.post(700, "a", "timeout"), p.post(5, "b", "no customer")
	mentions(t, p.run(exitDone, "show").stderr, "more than these 20")
	preview := p.run(exitDone, "replay", "--error", "no customer").stdout
	mentions(t, preview, "Would replay 5 records", "5 to "+p.orders)
	if !strings.HasSuffix(lastLine(preview), "--error='no customer' --execute") {
		t.Errorf("the preview ends with %s", lastLine(preview))
	}

	p.run(exitDone, "replay", "--error", "no customer", "--execute")
	p.run(exitDone, "replay", "--error", "timeout", "--execute")
	mentions(t, p.run(exitDone, "replay", "--error", "timeout", "--execute").stdout, "Replayed nothing", "--restart")
	third := p.post(2, "c", "timeout")
	p.run(exitDone, "replay", "--error", "timeout", "--execute")
	p.run(exitDone, "replay", "--error", "no customer", "--execute", "--restart")
	p.wantReplayed(second, first, third, second)
}

func TestBrokerDLQReplayResumesAndStopsAtTheEndThatItSaw(t *testing.T) {
	p := sharedPostOffice(t)
	before := p.post(5, "a", "x")
	p.ProduceRecords(t, &kgo.Record{Topic: p.dlq, Value: []byte("stray")})
	after := p.post(20, "b", "x")

	reachedStray := func(_, stderr string) bool { return strings.Contains(stderr, "Offset 5 of partition 0 cannot") }
	interrupted := invocation{until: reachedStray}.run(t, p.args("replay", "--execute", "--rate-limit=19/s")...).exits(t, exitCouldNotTell)
	mentions(t, interrupted.stdout, "Replayed 5 records", "To go on")
	p.wantReplayed(before)
	mentions(t, p.run(exitCouldNotTell, "replay", "--execute").stdout, "Replayed 20 records", "passes over 1 record")
	p.wantReplayed(before, after)

	var late []string
	postLate := func(stdout, stderr string) bool {
		if late == nil && reachedStray(stdout, stderr) {
			late = p.post(3, "late", "x")
		}
		return false
	}
	invocation{until: postLate}.run(t, p.args("replay", "--execute", "--rate-limit=100", "--restart")...).exits(t, exitCouldNotTell)
	p.wantReplayed(before, after, before, after)

	other := p.Topic(t, 1, nil)
	p.run(exitDone, "replay", "--execute", "--to", other)
	if got := len(p.contents(other)); got != 4 {
		t.Errorf("--to wrote %d records, want the stray and the 3 late ones", got)
	}
	p.run(exitDone, "replay", "--execute", "--to", other, "--restart")
	if got := len(p.contents(other)); got != 4+29 {
		t.Errorf("--restart wrote %d records, want all 29", got-4)
	}
}

func TestBrokerDLQReplayStopsAtARefusedRecord(t *testing.T) {
	p := sharedPostOffice(t)
	p.orders = p.Topic(t, 1, map[string]string{"max.message.bytes": "2000"}) // It lacks the original partition, too.
	before, large := p.post(400, rand.Text(), "x"), make([]byte, 4000)
	_, _ = rand.Read(large) // It never fails.
	p.ProduceRecords(t, p.letter(string(large), "x"))
	after := p.post(3, "b", "x")

	mentions(t, p.run(exitCouldNotTell, "replay", "--execute").stderr, "offset 400 of partition 0", "max.message.bytes")
	p.wantReplayed(before)
	limit := []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("9000")}}
	if _, err := p.Admin(t).AlterTopicConfigs(t.Context(), limit, p.orders); err != nil {
		t.Fatal(err)
	}
	kafkatest.Eventually(t, func() error {
		if out := headway(t, p.args("replay", "--execute")...); out.code != exitDone {
			return errors.New(out.stderr)
		}
		return nil
	})
	p.wantReplayed(before, []string{string(large)}, after)
}

func TestBrokerDLQEndsAtTransactionMarkers(t *testing.T) {
	p := sharedPostOffice(t)
	begin := func(value string) *kgo.Client {
		client := p.Client(t, kgo.TransactionalID(p.Name(t, "txn")))
		if err := errors.Join(client.BeginTransaction(), client.ProduceSync(t.Context(), p.letter(value, "x")).FirstErr()); err != nil {
			t.Fatal(err)
		}
		return client
	}
	committed, aborted := begin("committed"), begin("aborted")
	begin("open") // The readable log now ends in an aborted record, whose marker lies beyond.
	ended := errors.Join(committed.EndTransaction(t.Context(), kgo.TryCommit), aborted.EndTransaction(t.Context(), kgo.TryAbort))
	if ended != nil {
		t.Fatal(ended)
	}
	kafkatest.Eventually(t, func() error {
		ends, err := p.Admin(t).ListCommittedOffsets(t.Context(), p.dlq)
		if end, _ := ends.Lookup(p.dlq, 0); err != nil || end.Offset != 2 {
			return errors.Join(err, fmt.Errorf("the stable end is %d", end.Offset))
		}
		return nil
	})
	p.run(exitDone, "replay", "--execute")
	p.wantReplayed([]string{"committed"})
}

func TestDLQEndsInAGapThatCompactionLeft(t *testing.T) {
	t.Parallel()
	p := newPostOffice(t, kafkatest.Fake(t))
	p.post(3, "a", "x")
	p.Fake.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		resp := request.ResponseKind().(*kmsg.FetchResponse)
		resp.Topics = []kmsg.FetchResponseTopic{{Partitions: []kmsg.FetchResponseTopicPartition{{HighWatermark: 3, LastStableOffset: 3}}}}
		resp.Topics[0].TopicID = request.(*kmsg.FetchRequest).Topics[0].TopicID
		return resp, nil, true
	})
	mentions(t, p.run(exitDone, "list").stdout, "holds no records")
}

func TestDLQReplayRepeatsButNeverSkipsWhenProgressIsLost(t *testing.T) {
	t.Parallel()
	p := newPostOffice(t, kafkatest.Fake(t))
	values := p.post(600, "a", "x")
	// As in a crash, the first step is written and its commit is not.
	fault := p.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Count: -1, When: func(r kmsg.Request) bool {
		return slices.ContainsFunc(r.(*kmsg.OffsetCommitRequest).Topics[0].Partitions,
			func(p kmsg.OffsetCommitRequestTopicPartition) bool { return p.Offset > 0 })
	}})
	mentions(t, p.run(exitCouldNotTell, "replay", "--execute").stderr, "save the replay's progress")
	fault.Remove()
	written := len(p.contents(p.orders))
	p.run(exitDone, "replay", "--execute")
	p.wantReplayed(values[:written], values)
}

func TestDLQReplayTellsOfLettersThatExpiredBetweenRuns(t *testing.T) {
	t.Parallel()
	p := newPostOffice(t, kafkatest.Fake(t))
	first := p.post(2, "a", "x")
	p.run(exitDone, "replay", "--execute")
	second := p.post(5, "b", "x")
	if err := p.Fake.DeleteRecords(p.dlq, 0, 5); err != nil {
		t.Fatal(err)
	}
	mentions(t, p.run(exitCouldNotTell, "replay", "--execute").stderr, "Up to 3 records were deleted")
	p.wantReplayed(first, second[3:])
}

func TestDLQNamesWhatIsDeniedOrMissing(t *testing.T) {
	t.Parallel()
	p := newPostOffice(t, kafkatest.Fake(t))
	values := p.post(2, "a", "x")
	for _, c := range []struct {
		key     kmsg.Key
		refusal *kerr.Error
		want    string
	}{
		{kmsg.Fetch, kerr.TopicAuthorizationFailed, "grant this client Read on it"},
		{kmsg.Produce, kerr.TopicAuthorizationFailed, "grant this client Write on it"},
		{kmsg.OffsetFetch, kerr.GroupAuthorizationFailed, `groups that start with "headway-replay."`},
		{kmsg.OffsetCommit, kerr.GroupAuthorizationFailed, `groups that start with "headway-replay."`},
	} {
		fault := p.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{c.key}, Err: c.refusal, Count: -1})
		mentions(t, p.run(exitCouldNotTell, "replay", "--execute").stderr, c.want)
		fault.Remove()
	}
	mentions(t, p.run(exitCouldNotTell, "replay", "--to", "nowhere").stderr, `"nowhere" does not exist`)
	mentions(t, headway(t, "dlq", "show", "nowhere", "-b", p.Bootstrap()).exits(t, exitCouldNotTell).stderr, `"nowhere" does not exist`)

	// A broker's letter without a copy would come back as an empty record.
	empty := p.letter("", "x")
	empty.Key = nil
	empty.Value = nil
	empty.Headers = empty.Headers[:6]
	p.ProduceRecords(t, empty)
	mentions(t, p.run(exitCouldNotTell, "replay", "--execute").stderr, "without a copy")
	p.wantReplayed(values)
}

func TestDLQRefusesBadUsage(t *testing.T) {
	t.Parallel()
	broker := kafkatest.Fake(t).Bootstrap()
	for args, want := range map[string]string{
		"list":                          "name the dead-letter topic",
		"list a b":                      "name one topic",
		"list a,b":                      "a topic's name is",
		"list a --topic b":              "--source-topic",
		"list a --error=":               "it is empty",
		"list a --since 5":              "write an age",
		"list a --since 1h --until 2h":  "nothing can match",
		"show a --offset 9-2":           "FIRST-LAST",
		"show a --limit x":              "whole number",
		"replay a --rate-limit 0":       "above 0",
		"replay a --allow all":          "choose one of compaction",
		"replay a --for-group=":         "name a group",
		"replay a --to a":               "itself",
		"replay a --since 1h --execute": "could not resume: use --since=2",
	} {
		out := invocation{env: map[string]string{"HEADWAY_BOOTSTRAP_SERVER": broker}}.run(t, strings.Fields("dlq "+args)...)
		mentions(t, out.exits(t, exitUsage).stderr, want)
	}
	mentions(t, headway(t, "dlq", "lisst").exits(t, exitUsage).stderr, "did you mean list")
}
