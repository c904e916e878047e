package trial

import (
	"slices"
	"testing"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

func TestAJoinIsCountedOnceAsWrong(t *testing.T) {
	var r replay
	for range 2 {
		logs := []snapshot.Log{{Leader: 0}, {Leader: 1, Problem: &report.Problem{Kind: report.Unreachable}}}
		reader := func(name string) report.Group {
			return report.Group{Name: name, Members: maybe.Of(1), Partitions: []report.Partition{{Topic: "t", Partition: 1}}}
		}
		snap := &snapshot.Snapshot{Topics: map[string]*snapshot.Topic{"t": {Logs: logs}}}
		r.joins[asRecorded].add(snap, &report.Report{Groups: []report.Group{reader("b"), reader("a")}})
	}
	var scores Scores
	r.scoreJoins(&scores, asRecorded)
	if !slices.Equal(scores.WrongJoins, []string{"broker/1: a, b"}) || len(scores.ScatteredJoins) != 1 {
		t.Errorf("got %q and %q", scores.WrongJoins, scores.ScatteredJoins)
	}
}
