package skip

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/offsets"
)

func FuzzParseUndo(f *testing.F) {
	for _, seed := range []string{"3..4", " 0..9:aHcx ", "4..3", "3..4:", "3..4:a", "-1..4", "3..99999999999999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if undo, err := ParseUndo(text); err == nil && (undo.Restore.Offset < 0 || undo.Restore.Offset >= undo.Expect) {
			t.Errorf("%q is taken for %+v, which is no step back", text, undo)
		}
		want := Undo{Restore: Commit{3, text}, Expect: 4}
		if got, err := ParseUndo(want.String()); err != nil || got != want {
			t.Errorf("%+v comes back as %+v, %v", want, got, err)
		}
	})
}

func TestASkipFinishesExactlyOneMoreOffset(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		done := rapid.SliceOfN(rapid.Bool(), 1, 60).Draw(t, "done")
		blocker := rapid.IntRange(0, len(done)-1).Draw(t, "blocker")
		done[0], done[blocker] = false, false
		var finished []offsets.Range
		for offset, isDone := range done {
			if isDone {
				finished = offsets.Append(finished, offsets.Range{From: int64(offset), To: int64(offset) + 1})
			}
		}
		at := position{partitionLog: partitionLog{topic: "orders"}, finished: finished}
		at.history.Extend(offsets.End(finished, 0), 3)
		plan := &Plan{Record: &kgo.Record{Topic: "orders", Offset: int64(blocker), LeaderEpoch: 3}}
		at.commitPast(plan)
		to, epoch := plan.To, plan.epoch.Or(0)
		if epoch != 3 {
			t.Fatalf("the commit has epoch %d, want 3", epoch)
		}
		note, _ := commitnote.Decode(commitnote.Place{Topic: "orders", Commit: to.Offset}, to.Metadata)
		for offset := range int64(len(done)) + 1 {
			got := offset < to.Offset ||
				slices.ContainsFunc(note.Finished, func(r offsets.Range) bool { return r.From <= offset && offset < r.To })
			if want := offset <= int64(blocker) || offset < int64(len(done)) && done[offset]; got != want {
				t.Fatalf("offset %d is finished: %t, want %t", offset, got, want)
			}
		}
	})
}
