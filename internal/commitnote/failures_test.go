package commitnote

import (
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/vitals"
)

// Brokers hold notes like this one too.
const version1WithFailures = "hw1.ydAHAiWAqqqqrjQAgPcC4F30iyd9HyAF3AuAiXq9BQQBnSbjBygFCQUDBgisAgGBCAQHArk3vSQ"

// failureNumbers are those of failingVitals, worked out from the description of the format.
var failureNumbers = []uint64{300, 1, 1025, 4, 7, 2}

func failingVitals() vitals.Vitals {
	v := sampleVitals
	v.Failures = maybe.Some(vitals.Failures{Outage: 300, Partial: true, Share: 0.1025, Commonest: vitals.FailureUnavailable, Held: 7})
	v.Blocker = maybe.Some(vitals.Blocker{
		Offset: 125005, Attempts: 9, Counted: 5, Held: vitals.HeldNoDestination, Failure: vitals.FailurePanic,
	})
	return v
}

func failuresSection(numbers ...uint64) []byte {
	var body []byte
	for _, n := range numbers {
		body = binary.AppendUvarint(body, n)
	}
	return appendSection(nil, 6, body)
}

func TestFailuresAreStoredBesideUnchangedVitals(t *testing.T) {
	want := maybe.Some(failingVitals())
	text, _ := Encode(samplePlace, Note{Vitals: want}, MaxLength)
	if described := forge(vitalsSection(), failuresSection(failureNumbers...)); text != described || text != version1WithFailures {
		t.Errorf("it is written as %s, and described as %s", text, described)
	}
	for name, text := range map[string]string{
		"as stored":        version1WithFailures,
		"in another order": forge(failuresSection(failureNumbers...), vitalsSection()),
		"with more":        forge(vitalsSection(), failuresSection(append(slices.Clone(failureNumbers), 7, 1<<60)...)),
	} {
		if note, _ := Decode(samplePlace, text); note.Vitals != want {
			t.Errorf("%s: it is read as %+v", name, note)
		}
	}
}

func TestFailuresStayInANoteThatIsCutShort(t *testing.T) {
	note := inOneEpoch(0, everyOther(MaxRanges))
	note.Vitals = maybe.Some(failingVitals())
	text, _ := Encode(Place{}, note, 300)
	if got, _ := Decode(Place{}, text); len(text) > 300 || !got.CutShort || got.Vitals != note.Vitals {
		t.Errorf("%d characters are read as %+v", len(text), got.Vitals)
	}
}

func TestBadFailuresLeaveTheRestStanding(t *testing.T) {
	for name, section := range map[string][]byte{
		"empty":            failuresSection(),
		"a number short":   failuresSection(failureNumbers[:5]...),
		"given twice":      slices.Concat(failuresSection(failureNumbers...), failuresSection(failureNumbers...)),
		"a share over one": failuresSection(300, 1, shareUnits+1, 4, 7, 2),
		"too many records": failuresSection(math.MaxUint64, 1, 1025, 4, 7, 2),
	} {
		note, ok := Decode(samplePlace, forge(vitalsSection(), section, runsSection(1, 3)))
		if !ok || note.Vitals != maybe.Some(sampleVitals) || !slices.Equal(note.Finished, sampleFinished[:1]) {
			t.Errorf("%s: Decode = %+v, %t", name, note, ok)
		}
	}
	if note, ok := Decode(samplePlace, forge(failuresSection(failureNumbers...))); !ok || note.Vitals.Known() {
		t.Errorf("without vitals: Decode = %+v, %t", note, ok)
	}
}

func FuzzFailuresAreBounded(f *testing.F) {
	f.Add(300, 7, 0.1, uint8(4))
	f.Add(math.MaxInt, math.MinInt, math.Inf(1), uint8(255))
	f.Add(-1, math.MaxInt, math.NaN(), uint8(0))
	f.Fuzz(func(t *testing.T, outage, held int, share float64, how uint8) {
		v := sampleVitals
		v.Failures = maybe.Some(vitals.Failures{Outage: outage, Held: held, Share: share, Commonest: vitals.Failure(how)})
		text, _ := Encode(samplePlace, Note{Vitals: maybe.Some(v)}, MaxLength)
		note, _ := Decode(samplePlace, text)
		got, known := note.Vitals.Or(vitals.Vitals{}).Failures.Get()
		if !known || got.Outage < 0 || got.Held < 0 || !(got.Share >= 0 && got.Share <= 1) || got.Commonest != vitals.Failure(how) {
			t.Errorf("%+v became %+v, %t", v.Failures, got, known)
		}
	})
}
