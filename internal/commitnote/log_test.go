package commitnote

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/headway/headway/internal/leaderepoch"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/offsets"
)

// Brokers hold notes like this one too.
const version1WithLog = "hw1.ydAHAxHBwsPEoaKjpIAupSIIlJ0CBQUHgKqqqq40DAIlgKqqqq40" +
	"AID3AuBd9IsnfR8gBdwLgIl6vQUEAZ0m4wcoBQkFAwQHtQB8AAExkN4lnzg"

var (
	sampleLog = Log{
		ID:      LogID{Cluster: 0xc1c2c3c4, Topic: 0xa1a2a3a4},
		History: leaderepoch.History{Starts: []leaderepoch.Start{{Offset: 90_000, Epoch: 4}, {Offset: 126_500, Epoch: 7}}, End: 130889},
	}
	sampleFirstRun = FirstRun{At: time.UnixMilli(1799143200000), Partitions: 12}
)

func TestVersion1WithLog(t *testing.T) {
	want := Note{
		Finished: sampleFinished, Log: maybe.Some(sampleLog), FirstRun: maybe.Some(sampleFirstRun), Vitals: maybe.Some(sampleVitals),
	}
	if got, ok := Decode(samplePlace, version1WithLog); !ok || !reflect.DeepEqual(got, want) {
		t.Errorf("Decode = %+v, %t; want %+v", got, ok, want)
	}
	if text, whole := Encode(samplePlace, want, MaxLength); text != version1WithLog || !whole {
		t.Errorf("Encode = %q, %t; want %q", text, whole, version1WithLog)
	}
}

// The first release believes tag 1 of any log, and takes two more numbers in the vitals for a relay's.
func TestTheFirstReleaseFindsOnlyTheVitalsThatItKnows(t *testing.T) {
	payload, _ := unseal(samplePlace, version1WithLog)
	var known []byte
	for rest := payload[3:]; len(rest) > 0; {
		tag, body, after, _ := cutSection(rest)
		if tag == tagFinishedInAnyLog || tag == tagVitals {
			known = appendSection(known, tag, body)
		}
		rest = after
	}
	if !slices.Equal(known, vitalsSection()) {
		t.Errorf("it finds % x", known)
	}
}

func TestFinishedOffsetsNeedALogThatCoversThem(t *testing.T) {
	runs, _ := encodeRuns(samplePlace.Commit, sampleFinished, 100)
	finished, log := appendSection(nil, tagFinished, runs), appendLog(nil, samplePlace.Commit, sampleLog)
	short := appendLog(nil, samplePlace.Commit, Log{History: sampleLog.History.Below(130_000)})
	for name, text := range map[string]string{
		"no log": forge(finished), "a short log": forge(short, finished), "two logs": forge(log, log, finished),
		"a log cut short": forge(appendSection(nil, tagLog, log[2:len(log)-1]), finished), "both kinds": forge(log, runsSection(1, 3)),
	} {
		if note, ok := Decode(samplePlace, text); ok {
			t.Errorf("%s: accepted %+v", name, note)
		}
	}
	if text, whole := Encode(samplePlace, Note{Finished: sampleFinished}, MaxLength); text != "" || whole {
		t.Errorf("without a log, Encode = %q, %t", text, whole)
	}
}

func TestANoteListsNoOffsetsBeyondTheEpochsThatItHasRoomFor(t *testing.T) {
	var log Log
	for epoch := range int32(200) {
		log.History.Extend(log.History.End+10, epoch)
	}
	place := Place{Commit: 1000}
	finished := []offsets.Range{{From: 1001, To: 1300}, {From: 1301, To: 2000}}
	text, whole := Encode(place, Note{Finished: finished, Log: maybe.Some(log)}, MaxLength)
	note, _ := Decode(place, text)
	history := note.Log.Or(Log{}).History
	if whole || !slices.Equal(note.Finished, finished[:1]) || history.At(999) != 99 || history.At(1299) != 129 {
		t.Errorf("got %+v, whole %t", note, whole)
	}
}

func TestAFirstReleaseNoteIsClaimedOnlyWhereTheEpochShowsThatSafe(t *testing.T) {
	for _, c := range []struct {
		name                     string
		commit                   int64
		commitEpoch, leaderEpoch int32
		claimed                  bool
	}{
		{"the same leader", 50, 3, 3, true},
		{"the next leader, who is asked where the epoch ends", 50, 3, 4, true},
		{"two changes of leader", 50, 3, 5, false},
		{"a broker without epochs", 50, -1, -1, false},
		{"no epoch in the commit, and only ever one leader", 50, -1, 0, true},
		{"no epoch in the commit", 50, -1, 1, false},
		{"nothing below the commit", 0, -1, 1, true},
	} {
		note := Note{Finished: []offsets.Range{{From: 51, To: 200}}}
		claim := note.Claim(Commit{c.commit, c.commitEpoch}, LogID{}, c.leaderEpoch)
		if got := claim.Finished(claim.History, 200); (got != nil) != c.claimed {
			t.Errorf("%s: %v is claimed", c.name, got)
		}
		if got := claim.Finished(claim.History, 199); got != nil {
			t.Errorf("%s: %v is claimed of a shorter log", c.name, got)
		}
	}
}

func TestANoteOfAnotherTopicClaimsNothing(t *testing.T) {
	note, commit := Note{Finished: sampleFinished, Log: maybe.Some(sampleLog)}, Commit{samplePlace.Commit, 4}
	for name, c := range map[string]struct {
		id                 LogID
		claimed, recreated bool
	}{
		"the same":               {id: sampleLog.ID, claimed: true},
		"created again":          {id: LogID{Cluster: sampleLog.ID.Cluster, Topic: 1}, recreated: true},
		"moved with its offsets": {id: LogID{Cluster: 1, Topic: 1}},
	} {
		claim := note.Claim(commit, c.id, 7)
		if got := claim.Finished(claim.History, 1<<40); (got != nil) != c.claimed || claim.Recreated != c.recreated {
			t.Errorf("%s: %v is claimed, recreated %t", name, got, claim.Recreated)
		}
	}
}

func TestATopicSetLacksMostTopicsThatItWasNotGiven(t *testing.T) {
	var topics []Topic
	for i := range 2128 {
		topics = append(topics, Topic{Name: "orders", ID: [16]byte{byte(i), byte(i >> 8)}})
	}
	full := Note{FirstRun: maybe.Some(FirstRun{At: sampleFirstRun.At, Topics: NewTopicSet(topics[:128])})}
	text, _ := Encode(samplePlace, full, MaxLength)
	note, _ := Decode(samplePlace, text)
	set := note.FirstRun.Or(FirstRun{}).Topics
	if slices.ContainsFunc(topics[:128], set.Lacks) {
		t.Error("it lacks a topic that it was given")
	}
	if seeming := len(slices.DeleteFunc(topics[128:], set.Lacks)); seeming > 20 {
		t.Errorf("it seems to hold %d of 2,000 other topics", seeming)
	}
	const stored TopicSet = "\x00\x02\x00\x40\x80\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	if got := NewTopicSet([]Topic{{Name: "orders", ID: [16]byte{1}}}); got != stored {
		t.Errorf("it is stored as %q", got)
	}
}
