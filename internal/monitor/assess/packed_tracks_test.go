package assess

import (
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func holdsPointer(of reflect.Type) bool {
	switch of.Kind() {
	case reflect.Struct:
		return slices.ContainsFunc(slices.Collect(of.Fields()), func(f reflect.StructField) bool { return holdsPointer(f.Type) })
	case reflect.Array:
		return holdsPointer(of.Elem())
	default:
		return of.Kind() > reflect.Complex128
	}
}

func TestATracksFiguresCanBePackedAsWords(t *testing.T) {
	figures := reflect.TypeFor[trackFigures]()
	for field := range figures.Fields() {
		if holdsPointer(field.Type) {
			t.Errorf("%s holds a pointer, which the collector would not see: move it to trackLinks", field.Name)
		}
	}
	if words := len(figureWords{}); words > 64 || uintptr(8*words) != figures.Size() {
		t.Errorf("%d bytes are not whole words that one mask covers", figures.Size())
	}
}

func TestPackedTracksComeBackWhole(t *testing.T) {
	someTrack := rapid.Custom(func(t *rapid.T) *track {
		one := newTrack(&topicHistory{}, rapid.Int32Range(0, 3).Draw(t, "number"), rapid.Float64Range(0, 2).Draw(t, "now"))
		one.done, one.lastOwnerID = rapid.Int64().Draw(t, "done"), rapid.StringN(0, 2, -1).Draw(t, "owner")
		one.arrival.by, one.realHead = rapid.SampledFrom([]float64{never, 0, 1}).Draw(t, "by"), rapid.Bool().Draw(t, "real")
		one.packed = rapid.SliceOfN(rapid.Byte(), 0, troughRoom).Draw(t, "troughs")
		return one
	})
	same := func(a, b *track) bool {
		return a.trackFigures == b.trackFigures && a.trackLinks == b.trackLinks && slices.Equal(a.packed, b.packed)
	}
	rapid.Check(t, func(t *rapid.T) {
		var packer trackPacker
		groups := [2]packedTracks{{}, {}}
		for range 6 { // Rounds, in which both the packer's room and each group's are used again.
			var want [2]tracks
			for i, packed := range groups {
				want[i] = rapid.MapOf(rapid.SampledFrom([]string{"a", "b", "c"}), rapid.SliceOfN(someTrack, 1, 9)).Draw(t, "tracks")
				packer.pack(want[i], packed)
			}
			for i, packed := range groups {
				got := packer.unpack(packed)
				if len(got) != len(want[i]) {
					t.Fatalf("got %d topics, not %d", len(got), len(want[i]))
				}
				for topic := range got {
					if !slices.EqualFunc(got[topic], want[i][topic], same) {
						t.Fatalf("the tracks of %s differ", topic)
					}
				}
			}
		}
	})
}
