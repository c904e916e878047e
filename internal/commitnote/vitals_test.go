package commitnote

import (
	"encoding/binary"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/vitals"
)

// Brokers hold notes like this one too.
const version1WithVitals = "hw1.ydAHAiWAqqqqrjQAgPcC4F30iyd9HyAF3AuAiXq9BQQBnSbjBygFCQUDAQe1AHwAATGQvMdEHw"

var sampleVitals = vitals.Vitals{
	WrittenAt:   time.Date(2027, 1, 5, 10, 0, 0, 0, time.UTC),
	HandlerTime: 48 * time.Millisecond, BestHandlerTime: 12 * time.Millisecond,
	CallsPerSecond: 640.5, ErrorRate: 0.0125, Running: 31, Concurrency: 32, Limit: vitals.LimitSaturation,
	BreakerOpenFor: 1500 * time.Millisecond, RateLimit: 2000,
	CPUShare: maybe.Of(0.07), Processors: 4, Retransmits: maybe.Of(0.0),
	Finished: 4893, Buffered: 995, LongestKey: 40,
	Blocker: maybe.Some(vitals.Blocker{Offset: 125005, Attempts: 9, Counted: 5, Held: vitals.HeldNoDestination}),
}

// sampleNumbers are sampleVitals, worked out from the description of the format.
var sampleNumbers = []uint64{1799143200000, 0, 48000, 12000, 640500, 125, 31, 32, 5, 1500, 2000000, 701, 4, 1, 4893, 995, 40, 5, 9, 5, 3}

// vitalsSection holds sampleNumbers, after some edits.
func vitalsSection(edits ...func([]uint64) []uint64) []byte {
	numbers := slices.Clone(sampleNumbers)
	for _, edit := range edits {
		numbers = edit(numbers)
	}
	var body []byte
	for _, n := range numbers {
		body = binary.AppendUvarint(body, n)
	}
	return appendSection(nil, tagVitals, body)
}

func TestVersion1WithVitals(t *testing.T) {
	want := Note{Finished: sampleFinished, Vitals: maybe.Some(sampleVitals)}
	got, ok := Decode(samplePlace, version1WithVitals)
	if !ok || !slices.Equal(got.Finished, want.Finished) || got.Vitals != want.Vitals || got.CutShort {
		t.Errorf("Decode = %+v, %t; want %+v", got, ok, want)
	}
}

func TestANoteMayHoldVitalsAlone(t *testing.T) {
	text, whole := Encode(samplePlace, Note{Vitals: maybe.Some(sampleVitals)}, MaxLength)
	if want := forge(vitalsSection()); text != want || !whole {
		t.Errorf("Encode = %q, %t; want %q", text, whole, want)
	}
	later := forge(vitalsSection(func(n []uint64) []uint64 { return append(n, 7, 1<<60) }))
	for _, text := range []string{text, later} {
		if note, ok := Decode(samplePlace, text); !ok || note.Vitals != maybe.Some(sampleVitals) || note.Finished != nil {
			t.Errorf("Decode(%q) = %+v, %t", text, note, ok)
		}
	}
}

func TestVitalsTakeTheirRoomBeforeTheFinishedOffsets(t *testing.T) {
	note := inOneEpoch(0, everyOther(MaxRanges))
	note.Vitals = maybe.Some(sampleVitals)
	log, _ := note.Log.Get()
	alone := seal(Place{}, appendVitals(appendLog([]byte{0}, 0, log), 0, sampleVitals, true))
	for _, limit := range []int{50, len(alone) - 1, len(alone), len(alone) + 9, 300, MaxLength} {
		text, whole := Encode(Place{}, note, limit)
		got, ok := Decode(Place{}, text)
		fit := limit >= len(alone)
		if !ok || whole || len(text) > limit || got.Vitals.Known() != fit || got.CutShort != fit ||
			(len(got.Finished) == 0) != (limit == len(alone)) {
			t.Errorf("limit %d: %d characters with %d ranges, vitals %t, cut short %t",
				limit, len(text), len(got.Finished), got.Vitals.Known(), got.CutShort)
		}
	}
}

func TestWildVitalsAreBoundedAndStillFit(t *testing.T) {
	place := Place{Commit: 1 << 62}
	for _, wild := range []struct {
		n int
		x float64
	}{{math.MaxInt, math.Inf(1)}, {math.MinInt, math.Inf(-1)}, {-1, math.NaN()}} {
		n := wild.n
		d := time.Duration(wild.n)
		x := wild.x
		text, _ := Encode(place, Note{Vitals: maybe.Some(vitals.Vitals{
			WrittenAt: time.UnixMilli(int64(n)), HandlerTime: d, BestHandlerTime: d, BreakerOpenFor: d,
			CallsPerSecond: x, ErrorRate: x, RateLimit: x, CPUShare: maybe.Of(x), Retransmits: maybe.Of(x),
			Running: n, Concurrency: n, Limit: 255, Processors: n, Finished: int64(n), Buffered: n, LongestKey: n,
			Blocker: maybe.Some(vitals.Blocker{Offset: place.Commit + 1<<42, Attempts: n, Counted: n, Held: 255}),
		})}, 200)
		note, _ := Decode(place, text)
		if v, ok := note.Vitals.Get(); !ok || v.ErrorRate > 1 || v.CPUShare.Or(0) > 1 || v.Buffered < 0 || v.BreakerOpenFor < 0 {
			t.Errorf("%v gave %+v, %t", wild, v, ok)
		}
	}
}

func TestBadVitalsLeaveTheFinishedOffsetsStanding(t *testing.T) {
	with := func(i int, value uint64) []byte {
		return vitalsSection(func(n []uint64) []uint64 { n[i] = value; return n })
	}
	for name, section := range map[string][]byte{
		"empty":                   appendSection(nil, tagVitals, nil),
		"a number short":          vitalsSection(func(n []uint64) []uint64 { return n[:len(n)-1] }),
		"given twice":             slices.Concat(vitalsSection(), vitalsSection()),
		"a share over one":        with(errorRate, shareUnits+1),
		"a duration out of range": with(breakerOpenFor, 1<<50),
		"an offset out of range":  with(blockerOffset, math.MaxUint64),
	} {
		note, ok := Decode(samplePlace, forge(section, runsSection(1, 3)))
		if !ok || note.Vitals.Known() || !slices.Equal(note.Finished, sampleFinished[:1]) {
			t.Errorf("%s: Decode = %+v, %t", name, note, ok)
		}
	}
}

func TestARelaysTimingIsStored(t *testing.T) {
	const stored = "hw1.BwIZAQAAAAAAAAAAAAAAAAAAAAAAAAAAkE7oB06SijY"
	place := Place{Topic: "orders", Partition: 2, Commit: 7}
	want := vitals.Vitals{
		WrittenAt: time.UnixMilli(1).UTC(),
		Relay:     maybe.Some(vitals.Relay{ServiceTime: 10 * time.Millisecond, TransitTime: time.Millisecond}),
	}
	if text, _ := Encode(place, Note{Vitals: maybe.Some(want)}, MaxLength); text != stored {
		t.Errorf("it is written as %s", text)
	}
	if note, _ := Decode(place, stored); note.Vitals != maybe.Some(want) {
		t.Errorf("it is read as %+v", note)
	}
}
