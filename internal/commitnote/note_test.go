package commitnote

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"regexp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/headway/headway/internal/leaderepoch"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/offsets"
)

// Brokers hold notes like this one. It must open in every release.
const version1 = "hw1.ydAHAQe1AHwAATGQPJlCwg"

var (
	samplePlace    = Place{Topic: "orders", Partition: 2, Commit: 125001}
	sampleFinished = []offsets.Range{{From: 125002, To: 125005}, {From: 125007, To: 125008}, {From: 126000, To: 130889}}
)

func TestVersion1(t *testing.T) {
	if note, ok := Decode(samplePlace, version1); !ok || !slices.Equal(note.Finished, sampleFinished) {
		t.Errorf("Decode = %v, %t; want %v", note, ok, sampleFinished)
	}
}

// inOneEpoch is a note whose log has had one leader.
func inOneEpoch(commit int64, finished []offsets.Range) Note {
	history := leaderepoch.History{Starts: []leaderepoch.Start{{Offset: commit}}, End: offsets.End(finished, commit)}
	return Note{Finished: finished, Log: maybe.Some(Log{History: history})}
}

func TestEncodeKeepsTheLongestPrefixThatFits(t *testing.T) {
	plain := regexp.MustCompile(`^[\w.-]*$`)
	rapid.Check(t, func(t *rapid.T) {
		place := Place{
			Topic:     rapid.String().Draw(t, "topic"),
			Partition: rapid.Int32Min(0).Draw(t, "partition"),
			Commit:    rapid.Int64Range(0, 1<<62).Draw(t, "commit"),
		}
		run := rapid.Int64Range(1, 1<<rapid.IntRange(0, 48).Draw(t, "scale"))
		finished := make([]offsets.Range, rapid.IntRange(0, 1500).Draw(t, "ranges"))
		end := place.Commit
		for i := range finished {
			from := end + run.Draw(t, "hole")
			end = from + run.Draw(t, "run")
			finished[i] = offsets.Range{From: from, To: end}
		}
		limit := rapid.IntRange(-1, 2*MaxLength).Draw(t, "limit")

		text, whole := Encode(place, inOneEpoch(place.Commit, finished), limit)
		limit = max(0, min(limit, MaxLength))
		if len(text) > limit || !plain.MatchString(text) {
			t.Fatalf("%q is not plain text of at most %d characters", text, limit)
		}
		note, ok := Decode(place, text)
		kept := len(note.Finished)
		if ok != (text != "") || kept > len(finished) || !slices.Equal(note.Finished, finished[:kept]) {
			t.Fatalf("Decode = %v, %t: not a prefix of %v", note, ok, finished)
		}
		if whole != (kept == len(finished)) {
			t.Fatalf("whole = %t with %d of %d ranges", whole, kept, len(finished))
		}
		if !whole && lengthOf(place, finished[:kept+1], end) <= limit {
			t.Fatalf("kept %d ranges, but one more fits in %d characters", kept, limit)
		}
	})
}

// lengthOf works out a note's length from the description of the format.
func lengthOf(place Place, finished []offsets.Range, historyEnd int64) int {
	size, at := 0, place.Commit
	for _, r := range finished {
		size += 2*bits.Len64(uint64(r.From-at)) + 2*bits.Len64(uint64(r.To-r.From)) - 2
		at = r.To
	}
	size = (size + 7) / 8
	size += len(binary.AppendUvarint(nil, uint64(place.Commit))) + 1 + len(binary.AppendUvarint(nil, uint64(size))) + 4
	size += 2 + 8 + 2*len(binary.AppendUvarint(nil, uint64(historyEnd-place.Commit))) + 1
	return len("hw1.") + (4*size+2)/3
}

// everyOther returns n ranges above offset 0 in the densest pattern.
func everyOther(n int) []offsets.Range {
	finished := make([]offsets.Range, n)
	for i := range int64(n) {
		finished[i] = offsets.Range{From: 2*i + 1, To: 2*i + 2}
	}
	return finished
}

func TestEveryLimitIsUsedInFull(t *testing.T) {
	finished := everyOther(MaxRanges + 1)
	kept := 0
	for limit := range MaxLength + 1 {
		if limit > 300 && limit < MaxLength-8 { // Every change of layout is outside this span.
			continue
		}
		text, _ := Encode(Place{}, inOneEpoch(0, finished), limit)
		note, _ := Decode(Place{}, text)
		kept = len(note.Finished)
		if len(text) > limit || lengthOf(Place{}, finished[:kept+1], offsets.End(finished, 0)) <= limit {
			t.Fatalf("limit %d: %d ranges in %d characters", limit, kept, len(text))
		}
	}
	const logSection = 2 + 8 + 3 + 3 + 1
	if want := MaxRanges - 4*logSection; kept != want {
		t.Errorf("the fullest note holds %d ranges, want %d", kept, want)
	}
}

func TestEncodeStopsAtARangeOutOfOrder(t *testing.T) {
	good := offsets.Range{From: 5, To: 8}
	for name, bad := range map[string]offsets.Range{
		"touching": {From: 8, To: 9}, "earlier": {From: 1, To: 2}, "empty": {From: 10, To: 10}, "reversed": {From: 12, To: 10},
	} {
		text, whole := Encode(Place{}, inOneEpoch(0, []offsets.Range{good, bad, {From: 20, To: 30}}), MaxLength)
		if note, _ := Decode(Place{}, text); whole || !slices.Equal(note.Finished, []offsets.Range{good}) {
			t.Errorf("%s: got %v, whole %t", name, note, whole)
		}
	}
	for _, commit := range []int64{-1, 5, 6} {
		text, whole := Encode(Place{Commit: commit}, inOneEpoch(commit, []offsets.Range{good}), MaxLength)
		if note, _ := Decode(Place{Commit: commit}, text); note.Finished != nil || whole {
			t.Errorf("commit %d: got %q, whole %t", commit, text, whole)
		}
	}
}

// forge returns a note for samplePlace that has a valid checksum.
func forge(sections ...[]byte) string {
	return seal(samplePlace, append(binary.AppendUvarint(nil, uint64(samplePlace.Commit)), slices.Concat(sections...)...))
}

func runsSection(lengths ...int64) []byte {
	var w bitWriter
	for _, n := range lengths {
		w.gamma(n)
	}
	return appendSection(nil, tagFinishedInAnyLog, w.bytes)
}

func TestDecodeSkipsUnknownSections(t *testing.T) {
	text := forge(appendSection(nil, 30, bytes.Repeat([]byte{tagFinishedInAnyLog}, 40)), runsSection(1, 3), appendSection(nil, 255, nil))
	if note, ok := Decode(samplePlace, text); !ok || !slices.Equal(note.Finished, sampleFinished[:1]) {
		t.Errorf("Decode = %v, %t", note, ok)
	}
}

func TestDecodeRefusesBadText(t *testing.T) {
	for name, text := range map[string]string{
		"empty":                   "",
		"a member ID":             "kgo-6f1d7c0e-52a4-4c1b-9d53-0f6c2f6b8a11",
		"only the prefix":         Prefix,
		"a later version":         "hw2." + version1[len(Prefix):],
		"too long":                forge(appendSection(nil, 2, make([]byte, MaxLength))),
		"no commit":               seal(samplePlace, nil),
		"a tag without a length":  forge([]byte{tagFinishedInAnyLog}),
		"a section cut short":     forge([]byte{tagFinishedInAnyLog, 2, 0xff}),
		"an enormous section":     forge(binary.AppendUvarint([]byte{2}, math.MaxUint64)),
		"two finished sections":   forge(runsSection(1, 1), runsSection(1, 1)),
		"no runs":                 forge(runsSection()),
		"a hole without a run":    forge(runsSection(1, 1, 4)),
		"a whole byte of padding": forge([]byte{tagFinishedInAnyLog, 2, 0xff, 0}),
		"a run that overflows":    forge(runsSection(1, math.MaxInt64)),
		"a hole that overflows":   forge(runsSection(math.MaxInt64, 1)),
		"a length of over 63 digits": forge(appendSection(nil, tagFinishedInAnyLog,
			slices.Concat(make([]byte, 8), bytes.Repeat([]byte{0xff}, 9)))),
	} {
		if note, ok := Decode(samplePlace, text); ok || note.Finished != nil {
			t.Errorf("%s: Decode = %v, %t", name, note, ok)
		}
	}
}

func TestDecodeRefusesAnotherPlace(t *testing.T) {
	for _, place := range []Place{{"order", 2, 125001}, {"orders", 3, 125001}, {"orders", 2, 125000}, {"orders", 2, -1}} {
		if note, ok := Decode(place, version1); ok {
			t.Errorf("%v: accepted %v", place, note)
		}
	}
}

func TestDecodeNoticesDamage(t *testing.T) {
	for i := range len(version1) {
		if _, ok := Decode(samplePlace, version1[:i]); ok {
			t.Errorf("accepted the first %d characters", i)
		}
		damaged := []byte(version1)
		for range 255 {
			damaged[i]++
			if _, ok := Decode(samplePlace, string(damaged)); ok {
				t.Errorf("accepted %q", damaged)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(version1))
	f.Add(runsSection(1, 3, 2, 1))
	f.Add(append(appendSection(nil, 2, []byte("later")), runsSection(1<<40, 1<<61)...))
	f.Add(append(vitalsSection(), failuresSection(failureNumbers...)...))
	f.Add(append(vitalsSection(), runsSection(1, 3)...))
	f.Add(slices.Concat(appendLog(nil, samplePlace.Commit, sampleLog), appendFirstRun(nil, sampleFirstRun)))
	f.Fuzz(func(t *testing.T, data []byte) {
		// Random text never passes the checksum, so the data is also tried under a valid one.
		for _, text := range []string{string(data), forge(data)} {
			checkDecoded(t, text)
		}
	})
}

func checkDecoded(t *testing.T, text string) {
	t.Helper()
	note, ok := Decode(samplePlace, text)
	if !ok && note.Finished != nil || len(note.Finished) > MaxRanges {
		t.Fatalf("Decode = %v, %t", note, ok)
	}
	at := samplePlace.Commit
	for _, r := range note.Finished {
		if r.From <= at || r.To <= r.From {
			t.Fatalf("range %v after offset %d", r, at)
		}
		at = r.To
	}
	if log, known := note.Log.Get(); known {
		ascending := slices.IsSortedFunc(log.History.Starts, func(a, b leaderepoch.Start) int { return cmp.Compare(a.Offset, b.Offset) })
		if !ascending || log.History.End < at {
			t.Fatalf("%+v does not cover the offsets up to %d", log.History, at)
		}
	}
	alone, _ := Encode(samplePlace, Note{Vitals: note.Vitals}, MaxLength)
	if reread, _ := Decode(samplePlace, alone); reread.Vitals != note.Vitals {
		t.Fatalf("%+v became %+v", note.Vitals, reread.Vitals)
	}
	again, whole := Encode(samplePlace, inOneEpoch(samplePlace.Commit, note.Finished), MaxLength)
	reread, _ := Decode(samplePlace, again)
	if whole && !slices.Equal(reread.Finished, note.Finished) || !whole && len(again) < MaxLength-50 {
		t.Fatalf("%v became %v", note, reread)
	}
}
