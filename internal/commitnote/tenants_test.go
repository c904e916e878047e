package commitnote

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/headway/headway/internal/leaderepoch"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/offsets"
	"github.com/headway/headway/internal/vitals"
)

var tenantsPlace = Place{Topic: "orders", Partition: 3, Commit: 1000}

func noteWithTenants() Note {
	return Note{
		Finished: []offsets.Range{{From: 1001, To: 1500}},
		Behind: &offsets.Behind{
			From: 1500, To: 7_200_000, Digest: offsets.Digest(1500) + offsets.Digest(9000),
			Cursors:  []offsets.Cursor{{Tenant: offsets.TenantID("acme"), From: 1500}, {Tenant: offsets.TenantID(""), From: 9000}},
			Finished: []offsets.Range{{From: 1500, To: 7_199_990}, {From: 7_199_992, To: 7_200_000}},
		},
		Log: maybe.Some(Log{History: leaderepoch.History{Starts: []leaderepoch.Start{{Offset: 0, Epoch: 2}}, End: 7_200_000}}),
		Vitals: maybe.Some(vitals.Vitals{WrittenAt: time.UnixMilli(1_800_000_000_000).UTC(), Tenants: maybe.Some(vitals.Tenants{
			Down: 1, Flooding: 2, Blocked: 3, Records: 720_000, For: time.Hour,
			Front: 7_199_990, FrontPublished: time.UnixMilli(1_799_999_999_000).UTC(), AtBound: true,
		})}),
	}
}

func TestVersion1WithTenants(t *testing.T) {
	const stored = "hw1.6AcDEQAAAAAAAAAAmLK3A4C6twMDAhqAoPHCsTQAAAAAAAAAAAAAAAAAAAAAAAAAAAgVAQIDgPkrgN3bAY6ytwOYmPHCsTQC" +
		"BAOAfMAHKfQDpK63AwIHJNOD9PbeDwDL8pzkhCIjJcw6ifwlMeuqBjiAAAG3XGkIpVNpKg"
	want := noteWithTenants()
	if text, whole := Encode(tenantsPlace, want, MaxLength); text != stored || !whole {
		t.Errorf("got %s, %t", text, whole)
	}
	if got, ok := Decode(tenantsPlace, stored); !ok || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v with %+v", got, got.Behind)
	}
}

func TestAShortNoteClaimsOnlyTheStartOfWhatIsFinished(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		note := noteWithTenants()
		ranges := func(from, count int64) (set []offsets.Range) {
			for i := range count {
				set = append(set, offsets.Range{From: from + 3*i, To: from + 3*i + 2})
			}
			return set
		}
		note.Finished = ranges(1001, rapid.Int64Range(0, 160).Draw(t, "finished"))
		note.Behind.Finished = ranges(1500, rapid.Int64Range(1, 9000).Draw(t, "in the stretch"))
		limit := rapid.IntRange(0, MaxLength).Draw(t, "limit")
		text, whole := Encode(tenantsPlace, note, limit)
		got, _ := Decode(tenantsPlace, text)
		if len(text) > limit || whole != got.Behind.Equal(note.Behind) {
			t.Fatalf("%d characters, whole %t", len(text), whole)
		}
		if b := got.Behind; b != nil && (!slices.Equal(got.Finished, note.Finished) || b.Digest != note.Behind.Digest ||
			!slices.Equal(b.Finished, note.Behind.Finished[:len(b.Finished)])) {
			t.Fatalf("got %+v", b)
		}
	})
}

func TestAStretchIsClaimedOnlyOfALogThatHasAllOfIt(t *testing.T) {
	note := noteWithTenants()
	claim := note.Claim(Commit{Offset: 1000, Epoch: 2}, LogID{}, 2)
	if claim.Behind(claim.History, 7_200_000) == nil || claim.Behind(claim.History.Below(7_199_999), 9e6) != nil ||
		claim.Behind(claim.History, 7_199_999) != nil {
		t.Error("the claim does not follow the log")
	}
}

func FuzzAStretchIsBounded(f *testing.F) {
	section, _ := appendBehind(nil, 1000, noteWithTenants().Behind, 1<<40, MaxLength)
	f.Add(section[2:])
	f.Fuzz(func(t *testing.T, body []byte) {
		decodeTenants(1000, body)
		b := decodeBehind(1000, body)
		if b == nil {
			return
		}
		outside := func(c offsets.Cursor) bool { return c.From < b.From || c.From > b.To }
		if b.From < 1000 || b.Finished[0].From < b.From || offsets.End(b.Finished, 0) > b.To || slices.ContainsFunc(b.Cursors, outside) {
			t.Errorf("got %+v", b)
		}
	})
}

func TestACursorIsFarShorterThanAnHoursHoles(t *testing.T) {
	const records = 3600 * 2000
	rng := rand.New(rand.NewPCG(1, 2))
	var finished []offsets.Range
	for offset := int64(1); offset < records; offset++ {
		if rng.IntN(10) > 0 {
			finished = offsets.Append(finished, offsets.Range{From: offset, To: offset + 1})
		}
	}
	list, _ := encodeRuns(0, finished, records)
	withCursors, whole := Encode(tenantsPlace, noteWithTenants(), MaxLength)
	t.Logf("a list takes %d characters, and a whole note with two cursors %d", base64url.EncodedLen(len(list)), len(withCursors))
	if len(list) < 100*MaxLength || !whole || len(withCursors) > MaxLength/16 {
		t.Error("the reason for cursors does not hold")
	}
}
