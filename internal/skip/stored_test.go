package skip

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// The samples here are what releases have written. Add to them, and change none.

func TestAStoredUndoToken(t *testing.T) {
	for text, want := range map[string]Undo{
		"480..481":         {Restore: Commit{480, ""}, Expect: 481},
		"3..7:YT4-Yj8_w6k": {Restore: Commit{3, "a>>b??é"}, Expect: 7},
	} {
		if got, err := ParseUndo(text); err != nil || got != want || want.String() != text {
			t.Errorf("%s is read as %+v, %v, and written as %s", text, got, err, want)
		}
	}
}

func TestAStoredFileIsReadAlsoWithLaterFields(t *testing.T) {
	const stored = `{"format":"headway.skip","version":1,"saved_at":"2027-01-05T10:00:00Z",` +
		`"group":"billing","topic":"orders","partition":2,` +
		`"offset":480,"timestamp_ms":1799143100000,"key_base64":null,"value_base64":"TmFO",` +
		`"headers":[{"key":"trace","value_base64":"AAE="}],"undo":"480..481"}
{"format":"headway.skip","version":1,"saved_at":"2027-01-05T11:00:00Z",` +
		`"group":"billing","topic":"orders","partition":2,"offset":500,"later":{}}
`
	file := File(filepath.Join(t.TempDir(), "skipped.jsonl"))
	if err := os.WriteFile(string(file), []byte(stored), private); err != nil {
		t.Fatal(err)
	}
	plan := &Plan{Move: Move{Group: "billing", Topic: "orders", Partition: 2}}
	if err := file.check(t.Context(), plan); err != nil {
		t.Fatal(err)
	}
	at := time.Date(2027, 1, 5, 10, 0, 0, 0, time.UTC)
	if got, err := file.earlier(t.Context(), plan); err != nil || !slices.Equal(got, []pastSkip{{480, at}, {500, at.Add(time.Hour)}}) {
		t.Errorf("it holds %v, %v", got, err)
	}
}
