package kafkaconn

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/offsets"
	"github.com/headway/headway/internal/testkit/rawbatch"
)

func readAll(t *testing.T, c *Cursor, l *testLog) (all []*kgo.Record, err error) {
	for !c.Done() && err == nil {
		var page []*kgo.Record
		page, err = c.Next(t.Context(), l)
		all = append(all, page...)
	}
	return all, err
}

func describe(records []*kgo.Record) (lines []string) {
	for _, r := range records {
		lines = append(lines, fmt.Sprintf("%s/%d %d %d %#v %#v %#v",
			r.Topic, r.Partition, r.Offset, r.Timestamp.UnixMilli(), r.Key, r.Value, r.Headers))
	}
	return lines
}

func survey(t *testing.T, l *testLog, span offsets.Range, budget int) (runs []Run, outcome Survey) {
	t.Helper()
	read := Read{Offset: span.From, answer: l.answer(span.From, math.MaxInt, ReadCommitted)}
	outcome, err := read.Survey(span.To, budget, func(r Run) { runs = append(runs, r) })
	if err != nil {
		t.Fatal(err)
	}
	return runs, outcome
}

func FuzzReadingAgreesWithKgo(f *testing.F) {
	for seed := range uint64(200) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		l := randomLog(random)
		span := offsets.Range{From: random.Int64N(l.end)}
		span.To = span.From + 1 + random.Int64N(l.end-span.From)
		exact, outcome := survey(t, l, span, MaxSurveyBytes)
		if outcome.Next != span.To {
			t.Errorf("seed %d: the survey of %v ends at %d", seed, span, outcome.Next)
		}

		for isolation, theirs := range []kgo.IsolationLevel{kgo.ReadUncommitted(), kgo.ReadCommitted()} {
			answer := l.answer(span.From, math.MaxInt, int8(isolation))
			options := kgo.ProcessFetchPartitionOpts{Offset: span.From, IsolationLevel: theirs, Topic: "orders", Partition: 2}
			decoded, _ := kgo.ProcessFetchPartition(options, &answer, kgo.DefaultDecompressor(), nil)
			want := slices.DeleteFunc(decoded.Records, func(r *kgo.Record) bool { return r.Offset >= span.To })
			got, err := readAll(t, ReadRange(somePartition, span, int8(isolation)), l)
			if err != nil || decoded.Err != nil || !slices.Equal(describe(got), describe(want)) {
				t.Fatalf("seed %d, isolation %d: got %v, %q\nwant %v, %q", seed, isolation, err, describe(got), decoded.Err, describe(want))
			}
			visible := slices.DeleteFunc(slices.Clone(exact), func(r Run) bool { return r.Aborted && int8(isolation) == ReadCommitted })
			same := func(run Run, r *kgo.Record) bool {
				return run.Offset == r.Offset && run.Count == 1 && run.Millis == r.Timestamp.UnixMilli() && !run.Estimated
			}
			if !slices.EqualFunc(visible, want, same) {
				t.Fatalf("seed %d, isolation %d: the survey gives %+v\nwant %q", seed, isolation, visible, describe(want))
			}
		}
	})
}

func FuzzDamageNeverPanicsOrLoops(f *testing.F) {
	for seed := range uint64(200) {
		f.Add(seed, uint16(seed*37), byte(seed+1))
	}
	f.Fuzz(func(t *testing.T, seed uint64, at uint16, flip byte) {
		random := rand.New(rand.NewPCG(seed, 0))
		l := randomLog(random)
		wire := l.batches[random.IntN(len(l.batches))].wire
		modern := wire[magicAt] == 2
		wire[int(at)%len(wire)] ^= flip
		if modern && seed%4 > 0 {
			rawbatch.Seal(wire) // Or else the checksum would catch all.
		}
		records, _ := readAll(t, ReadRange(somePartition, offsets.Range{To: l.end}, ReadCommitted), l)
		for i := 1; i < len(records); i++ {
			if records[i].Offset <= records[i-1].Offset {
				t.Fatalf("seed %d: offset %d follows %d", seed, records[i].Offset, records[i-1].Offset)
			}
		}
		read := Read{answer: l.answer(0, math.MaxInt, ReadCommitted)}
		_, _ = read.Survey(l.end, int(at), func(Run) {})
	})
}

func TestCursorStopsAtDamage(t *testing.T) {
	for name, damage := range map[string]func(wire []byte){
		"a flipped bit":             func(wire []byte) { wire[len(wire)-1] ^= 1 },
		"fewer records than stated": func(wire []byte) { wire[60]++; rawbatch.Seal(wire) },
		"more records than stated":  func(wire []byte) { wire[60]--; rawbatch.Seal(wire) },
		"an unknown codec":          func(wire []byte) { wire[22] |= codecBits; rawbatch.Seal(wire) },
	} {
		l := new(testLog)
		for range 3 {
			l.repeat(rawbatch.Gzip, 3, rawbatch.Record{Value: []byte("v")})
		}
		damage(l.batches[1].wire)
		c := ReadRange(somePartition, offsets.Range{To: l.end}, ReadCommitted)
		records, err := readAll(t, c, l)
		if at := c.Rest().From; !errors.Is(err, ErrDamaged) || at != int64(len(records)) || at < 3 || at > 6 {
			t.Errorf("%s: stopped at offset %d after %d records, with %v", name, at, len(records), err)
		}
	}
}

func TestPagesAreSmallWhateverTheBatches(t *testing.T) {
	for _, codec := range rawbatch.Codecs {
		l := new(testLog)
		l.repeat(codec, 16, rawbatch.Record{Zeros: 1 << 20})
		l.repeat(codec, 50_000, rawbatch.Record{})
		for range 30 {
			l.repeat(codec, 1, rawbatch.Record{Zeros: 200 << 10})
		}
		var next int64
		for c := ReadRange(somePartition, offsets.Range{To: l.end}, ReadCommitted); !c.Done(); {
			page, err := c.Next(t.Context(), l)
			size := 0
			for _, r := range page {
				if r.Offset != next {
					t.Fatalf("%s: got offset %d, want %d", codec.Name, r.Offset, next)
				}
				next++
				size += len(r.Value) + recordOverhead
			}
			if err != nil || size > pageBytes+1<<20 {
				t.Fatalf("%s: a page of %d bytes, and %v", codec.Name, size, err)
			}
		}
		if next != l.end {
			t.Errorf("%s: read %d of %d records", codec.Name, next, l.end)
		}
	}
}

func TestCursorNamesWhatItCannotHold(t *testing.T) {
	for words, write := range map[string]func(*testLog){
		"none over 96 MiB": func(l *testLog) { l.repeat(rawbatch.Zstd, 1, rawbatch.Record{Zeros: MaxRecordBytes}) },
		"1000001 headers": func(l *testLog) {
			l.repeat(rawbatch.Zstd, 1, rawbatch.Record{Headers: make([]kgo.RecordHeader, maxHeaders+1)})
		},
		"pieces of over 128 MiB": func(l *testLog) {
			l.repeat(rawbatch.BareSnappy, 2, rawbatch.Record{Value: make([]byte, 20)})
			wire := l.batches[1].wire
			copy(wire[61:], "\xff\xff\xff\xff\x07") // The block's own statement of its size.
			rawbatch.Seal(wire)
		},
		"can only be decompressed": func(l *testLog) {
			l.repeat(rawbatch.Zstd, 2, rawbatch.Record{Zeros: 1 << 20})
			wire := l.batches[1].wire
			wire[61+5] = (28 - 10) << 3 // The frame's window: 256 MiB.
			rawbatch.Seal(wire)
		},
		"at most 16 MiB": func(l *testLog) { l.addLegacy(rawbatch.Gzip, 17, make([]byte, 1<<20)) },
		"100000 records": func(l *testLog) { l.addLegacy(rawbatch.Snappy, maxLegacyRecords+1, nil) },
	} {
		l := new(testLog)
		l.repeat(rawbatch.None, 1, rawbatch.Record{})
		write(l)
		l.repeat(rawbatch.None, 1, rawbatch.Record{})

		records, err := readAll(t, ReadRange(somePartition, offsets.Range{To: l.end}, ReadCommitted), l)
		large, ok := errors.AsType[*TooLargeError](err)
		if len(records) != 1 || !ok || large.Offsets != (offsets.Range{From: 1, To: l.end - 1}) || !strings.Contains(err.Error(), words) {
			t.Fatalf("got %d records and %#v, want one, and an error with %q", len(records), err, words)
		}
		records, err = readAll(t, ReadRange(somePartition, offsets.Range{From: large.Offsets.To, To: l.end}, ReadCommitted), l)
		if len(records) != 1 || err != nil {
			t.Errorf("%s: past it come %d records and %v", words, len(records), err)
		}
	}
}

func TestCursorPassesOverARecordThatItCouldNotHold(t *testing.T) {
	l := new(testLog)
	records := []rawbatch.Record{{Zeros: MaxRecordBytes + 1}, {Offset: 1, Value: []byte("small")}}
	l.add(2, rawbatch.Encode(kmsg.RecordBatch{}, rawbatch.Zstd, slices.Values(records)))
	got, err := readAll(t, ReadRange(somePartition, offsets.Range{From: 1, To: 2}, ReadCommitted), l)
	if err != nil || len(got) != 1 || string(got[0].Value) != "small" {
		t.Errorf("got %q and %v", describe(got), err)
	}
}

type answering kmsg.FetchResponse

func (a *answering) Request(_ context.Context, request kmsg.Request) (kmsg.Response, error) {
	if _, lists := request.(*kmsg.ListOffsetsRequest); lists {
		return localFrom(0), nil
	}
	return (*kmsg.FetchResponse)(a), nil
}

func localFrom(offset int64) kmsg.Response {
	return &kmsg.ListOffsetsResponse{Version: 8, Topics: []kmsg.ListOffsetsResponseTopic{
		{Partitions: []kmsg.ListOffsetsResponseTopicPartition{{Offset: offset}}},
	}}
}

// A remoteLog is all in remote storage, whose reads are cancelled unless the fetch waits for them.
type remoteLog struct {
	testLog
	takes time.Duration
}

func (l *remoteLog) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	fetch, fetches := request.(ByName)
	if !fetches {
		return localFrom(l.end), nil
	}
	response, err := l.testLog.Request(ctx, request)
	if int64(fetch.MaxWaitMillis) < l.takes.Milliseconds() {
		response.(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches = nil
	}
	return response, err
}

func TestSlowRemoteStorageIsNotTakenForAGap(t *testing.T) {
	for takes, want := range map[time.Duration]struct {
		records int
		err     error
	}{3 * time.Second: {5, nil}, time.Hour: {0, ErrNoRecords}} {
		l := &remoteLog{takes: takes}
		l.repeat(rawbatch.None, 5, rawbatch.Record{})
		cursor := ReadRange(somePartition, offsets.Range{To: 5}, ReadCommitted)
		records, err := cursor.Next(t.Context(), l)
		if len(records) != want.records || !errors.Is(err, want.err) || cursor.Rest().From != int64(want.records) {
			t.Errorf("a read of %s: got %d records and %v, with %v left", takes, len(records), err, cursor.Rest())
		}
	}
}

func TestAnEmptyAnswerEndsARangeOnlyIfNothingIsLeft(t *testing.T) {
	reaching := func(end int64) []kmsg.FetchResponseTopic {
		p := kmsg.FetchResponseTopicPartition{Partition: 2, HighWatermark: end, LastStableOffset: end}
		return []kmsg.FetchResponseTopic{{Topic: "orders", Partitions: []kmsg.FetchResponseTopicPartition{p}}}
	}
	for name, c := range map[string]struct {
		answer answering
		want   error
	}{
		"compacted away": {answering{Topics: reaching(5)}, nil},
		"throttled":      {answering{Topics: reaching(5), ThrottleMillis: 1}, ErrNoRecords},
		"left out":       {answering{}, ErrNoRecords},
		"a new leader":   {answering{Topics: reaching(4)}, ErrNoRecords},
	} {
		cursor := ReadRange(somePartition, offsets.Range{To: 5}, ReadCommitted)
		if _, err := cursor.Next(t.Context(), &c.answer); !errors.Is(err, c.want) || cursor.Done() != (c.want == nil) {
			t.Errorf("%s: got %v, with %v left", name, err, cursor.Rest())
		}
	}
}

func TestSurveyGoesByHeadersPastItsCap(t *testing.T) {
	for _, codec := range append(slices.Clone(rawbatch.Codecs), rawbatch.ZstdWindow(2*MaxSurveyBytes)) {
		l := new(testLog)
		var records []rawbatch.Record
		for i := range int64(20) {
			records = append(records, rawbatch.Record{Offset: i, Millis: 10 * i, Zeros: 1 << 20})
		}
		l.add(20, rawbatch.Encode(kmsg.RecordBatch{FirstTimestamp: someMillis}, codec, slices.Values(records)))
		l.repeat(codec, 5, rawbatch.Record{})

		runs, outcome := survey(t, l, offsets.Range{From: 15, To: 24}, math.MaxInt)
		want := []Run{
			{Offset: 15, Count: 5, Millis: someMillis, LatestMillis: someMillis + 190, Estimated: true},
			{Offset: 20, Count: 4, Millis: someMillis, LatestMillis: someMillis, Estimated: true},
		}
		if !slices.Equal(runs, want) || outcome.Next != 24 || outcome.Spent > MaxSurveyBytes {
			t.Errorf("%s: got %+v and %+v, want %+v", codec.Name, runs, outcome, want)
		}
	}
}

func TestSurveyTakesFromAHeaderOnlyWhatIsARecordsTime(t *testing.T) {
	for attributes, want := range map[int16]Run{
		appendTimeBit:    {Count: 2, Millis: someMillis + 5, LatestMillis: someMillis + 5},
		deleteHorizonBit: {Count: 2, Millis: -1, LatestMillis: someMillis + 5, Estimated: true},
	} {
		l := new(testLog)
		header := kmsg.RecordBatch{Attributes: attributes, FirstTimestamp: someMillis}
		l.add(2, rawbatch.Encode(header, rawbatch.Gzip, rawbatch.Repeat(2, rawbatch.Record{Millis: 5})))
		if runs, _ := survey(t, l, offsets.Range{To: 2}, 0); !slices.Equal(runs, []Run{want}) {
			t.Errorf("attributes %#x: got %+v, want %+v", attributes, runs, want)
		}
	}
}
