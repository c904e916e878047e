package history_test

import (
	"slices"
	"testing"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
)

// windowed stands for the rates of a Report, which no test here can count from its offsets.
const windowed = 7

func held(owner string, number int32, committed, end int64) report.Partition {
	p := report.Partition{Topic: "orders", Partition: number, Committed: maybe.Of(committed), End: maybe.Of(end)}
	p.Backlog = maybe.Of(end - committed)
	if owner != "" {
		p.Owner = &report.Member{ID: owner}
	}
	return p
}

func reading(partitions ...report.Partition) report.Group {
	return report.Group{
		Partitions: partitions, WindowSeconds: 120,
		Rates: report.Rates{InPerSecond: maybe.Of[float64](windowed), OutPerSecond: maybe.Of[float64](windowed)},
	}
}

// wantRates checks the latest points.
func (r *recorder) wantRates(t *testing.T, in, out []float64) {
	t.Helper()
	var gotIn, gotOut []float64
	points := r.all().Points
	for _, p := range points[len(points)-len(in):] {
		gotIn, gotOut = append(gotIn, p.InPerSecond.Or(-1)), append(gotOut, p.OutPerSecond.Or(-1))
	}
	if !slices.Equal(gotIn, in) || !slices.Equal(gotOut, out) {
		t.Errorf("got %v in and %v out, want %v and %v", gotIn, gotOut, in, out)
	}
}

func TestAStopAndACatchUpAreChartedWhenTheyHappened(t *testing.T) {
	var r recorder
	var committed, end int64
	run := func(rounds int, owner string, perRound int64) {
		for range rounds {
			end += 100
			committed = min(committed+perRound, end)
			r.round(reading(held(owner, 0, committed, end)))
		}
	}
	run(358, "a", 400) // So that the ring wraps meanwhile.
	run(6, "", 0)
	run(3, "b", 400)
	r.wantRates(t, slices.Repeat([]float64{10}, 10), []float64{10, 0, 0, 0, 0, 0, 0, 40, 40, 10})
}

func TestAWideCommitIsSpreadOverItsOwnersPoll(t *testing.T) {
	var r recorder
	// Every 50s each member commits 500 offsets. The first takes its two partitions in turn.
	for round := range int64(14) {
		a, b := round/5, (round+2)/5
		r.round(reading(held("a", 0, (a+1)/2*500, 9000), held("a", 1, a/2*500, 9000), held("b", 2, b*500, 9000)))
	}
	r.wantRates(t, make([]float64, 10), []float64{20, 20, 20, 20, 20, 20, 20, windowed, windowed, windowed})
}

func TestAStallIsChartedAsNoOutputOnceAWindowHasPassed(t *testing.T) {
	var r recorder
	for range 15 {
		r.round(reading(held("a", 0, 100, 900)))
	}
	r.wantRates(t, make([]float64, 14), append([]float64{0, 0}, slices.Repeat([]float64{windowed}, 12)...))
}

func TestOffsetsThatCannotBeComparedLeaveTheReportsRates(t *testing.T) {
	unmeasured, share, unknown := reading(held("a", 0, 900, 900)), reading(held("", 0, 900, 900)), reading(held("a", 0, 900, 900))
	unmeasured.UnmeasuredPartitions, share.Kind, unknown.Rates = 1, report.Share, report.Rates{}
	for name, c := range map[string]struct {
		next    report.Group
		in, out float64
	}{
		"comparable":        {reading(held("a", 0, 900, 900)), 10, 40},
		"rewound":           {reading(held("a", 0, 0, 900)), windowed, windowed},
		"truncated":         {reading(held("a", 0, 600, 600)), windowed, windowed},
		"another partition": {reading(held("a", 1, 900, 900)), windowed, windowed},
		"unmeasured":        {unmeasured, windowed, windowed},
		"share group":       {share, 10, windowed},
		"unknown":           {unknown, -1, -1},
	} {
		t.Run(name, func(t *testing.T) {
			var r recorder
			r.round(reading(held("a", 0, 500, 800)))
			r.round(c.next)
			r.wantRates(t, []float64{c.in}, []float64{c.out})
		})
	}
}

func TestJumpingOverExpiredRecordsIsNoOutput(t *testing.T) {
	var r recorder
	late := held("a", 0, 0, 9000)
	late.Start = maybe.Of[int64](8000)
	r.round(reading(late))
	r.round(reading(held("a", 0, 8100, 9000)))
	r.wantRates(t, []float64{0}, []float64{10})
}

func TestWorkAboveACommitThatStandsIsChartedAsOutput(t *testing.T) {
	var r recorder
	for round := range int64(15) {
		p := held("a", 0, 100, 200+100*round)
		p.Backlog, p.Notes = maybe.Of(10+10*round), []report.NoteCode{report.FinishedAhead}
		r.round(reading(p))
	}
	r.round(reading(held("a", 0, 1700, 1700)))
	r.wantRates(t, []float64{10, 10, 10}, []float64{9, 9, 25})
}
