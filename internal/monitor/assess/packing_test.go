package assess

import (
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/headway/headway/internal/monitor/assess/series"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

func TestPackedTroughsAreExact(t *testing.T) {
	const tenYears = 10 * 365 * 24 * time.Hour
	a := &Assessor{}
	var packed packedTroughs
	rapid.Check(t, func(t *rapid.T) {
		want := series.Series[trough](rapid.SliceOfN(rapid.Custom(func(t *rapid.T) series.Point[trough] {
			at := a.seconds(a.epoch.Add(time.Duration(rapid.Int64Range(0, int64(tenYears)).Draw(t, "at"))))
			return series.Point[trough]{At: at, Value: trough{done: rapid.Int64().Draw(t, "done"), end: rapid.Int64().Draw(t, "end")}}
		}), 0, keptTroughs).Draw(t, "troughs"))
		packed.pack(want)
		if got := packed.unpack(nil); !slices.Equal(got, want) {
			t.Fatalf("got %v", got)
		}
	})
}

func TestEndsThatShareABaseAreExact(t *testing.T) {
	latest := &ends{}
	for _, want := range [][]int64{
		{5, 9}, {6, 9}, {unknownEnd, 10}, {7, 11}, {7, 10 + math.MaxUint32}, {7, 11 + math.MaxUint32}, {8, 1 << 60, 0},
	} {
		latest = latest.then(want)
		for i, end := range append(slices.Clone(want), unknownEnd) {
			if got := latest.of(int32(i)); got != end {
				t.Errorf("of %v, partition %d ends at %d", want, i, got)
			}
		}
	}
}

func TestAnUnreadableGroupKeepsOnlyItsOwnTopics(t *testing.T) {
	a, at := New(Settings{}), time.Now()
	reading := func(topic string) snapshot.Group {
		return snapshot.Group{Name: topic, Positions: []snapshot.Position{{Topic: topic}}}
	}
	topic := &snapshot.Topic{Logs: make([]snapshot.Log, 1)}
	a.Assess(&snapshot.Snapshot{
		At: at, Groups: []snapshot.Group{reading("hidden"), reading("deleted")},
		Topics: map[string]*snapshot.Topic{"hidden": topic, "deleted": topic},
	})
	denied := snapshot.Group{Name: "hidden", Problem: &report.Problem{Kind: report.Denied}}
	a.Assess(&snapshot.Snapshot{At: at.Add(time.Second), Groups: []snapshot.Group{denied}})
	if a.topics["hidden"] == nil || a.topics["deleted"] != nil {
		t.Errorf("the topics are %v", a.topics)
	}
}
