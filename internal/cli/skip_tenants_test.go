package cli

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/leaderepoch"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/offsets"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/vitals"
)

func TestBrokerSkipKeepsTheStretchOfATenantLeftBehindOrSaysWhatItRepeats(t *testing.T) {
	t.Parallel()
	s := stuckAtThree(t, kafkatest.Shared(t))
	s.Produce(t, s.topic, 0, 20)
	note, _ := commitnote.Encode(commitnote.Place{Topic: s.topic, Commit: 3}, commitnote.Note{
		Log: maybe.Some(commitnote.Log{History: leaderepoch.OfCommit(20, 0)}), Vitals: maybe.Some(vitals.Vitals{WrittenAt: time.Now()}),
		Behind: &offsets.Behind{
			From: 3, To: 20, Cursors: []offsets.Cursor{{Tenant: 1, From: 3}},
			Digest: offsets.Digest(3) + offsets.Digest(9), Finished: []offsets.Range{{From: 3, To: 20}},
		},
	}, commitnote.MaxLength)
	var commits kadm.Offsets
	commits.Add(kadm.Offset{Topic: s.topic, At: 3, LeaderEpoch: 0, Metadata: note})
	if err := s.admin.CommitAllOffsets(t.Context(), s.group, commits); err != nil {
		t.Fatal(err)
	}
	mentions(t, s.skip("--save-file", s.file, "--execute").exits(t, exitDone).stdout, "left behind in 16 offsets")
	fetched, err := s.admin.FetchOffsets(t.Context(), s.group)
	after, _ := commitnote.Decode(commitnote.Place{Topic: s.topic, Commit: 4}, fetched[s.topic][0].Metadata)
	if err != nil || after.Behind == nil || after.Behind.Digest != offsets.Digest(9) {
		t.Fatalf("the stretch is %+v, %v", after.Behind, err)
	}
	mentions(t, s.skip("--json").stdout, `"repeated": 15`)
}
