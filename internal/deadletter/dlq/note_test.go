package dlq

import (
	"reflect"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/deadletter"
	"github.com/headway/headway/internal/maybe"
)

// storedNote is in people's commits, so it must always be read as it is now.
const storedNote = `{"v":1,"topic_id":"01000000000000000000000000000000","epoch":5,` +
	`"picks":{"error":"f77d1bb58da886e3cbeebbf3","error_bytes":7,` +
	`"source_topic":"orders","group":"0c95c7ece1ce1a9750275ef1","since":1000,"until":2000,"first_offset":7,"no_origin":true},` +
	`"left":2,"reached":15,"repeat_until":21,"ahead":[1,4]}`

func TestTheStoredNotes(t *testing.T) {
	filter := Filter{
		Error: "Timeout", SourceTopic: "orders", Group: "billing", Since: time.Unix(1, 0), Until: time.Unix(2, 0),
		Offsets: maybe.Some(Offsets{7, 20}),
	}
	want := note{1, "01000000000000000000000000000000", 5, selectionOf(filter, "retry"), 2, 15, 21, []int64{1, 4}}
	if got := readNote(storedNote); !reflect.DeepEqual(got, want) || want.encode() != storedNote {
		t.Errorf("read as %+v, and written as %s", got, want.encode())
	}
	for text, want := range map[string]note{"left=3": {Epoch: -1, Left: 3}, "": {Epoch: -1}, `{"v":2,"left":3}`: {Epoch: -1}} {
		if got := readNote(text); !reflect.DeepEqual(got, want) {
			t.Errorf("%q is read as %+v", text, got)
		}
	}
}

func TestANoteFitsABrokersLimit(t *testing.T) {
	n := readNote(storedNote)
	for i := range int64(5000) {
		n.Ahead = append(n.Ahead, i*1000)
	}
	if text := n.encode(); len(text) > 4096 || len(readNote(text).Ahead) < 400 {
		t.Errorf("%d characters: %s", len(text), text)
	}
}

// A stored filter that picked more would lose letters, and one that picked fewer would repeat them.
func FuzzAStoredFilterPicksWhatItDid(f *testing.F) {
	f.Add("customer * İs", "No customer 17 İs\nhere", int64(5e6+1), int64(6), storedNote)
	f.Add("\xff", "a\xfeb", int64(5e6), int64(5), "left=1")
	f.Fuzz(func(t *testing.T, part, message string, nanos, millis int64, metadata string) {
		e := Entry{
			Record: &kgo.Record{
				Timestamp: time.UnixMilli(millis % 1e13), Key: []byte(message),
				Headers: []kgo.RecordHeader{{Key: message, Value: []byte(part)}},
			},
			Letter: deadletter.Letter{Origin: deadletter.Origin{Topic: "orders", Group: message, Message: message}},
		}
		for _, filter := range []Filter{
			{Error: part}, {Group: part}, {Since: time.Unix(0, nanos)}, {Until: time.Unix(0, nanos)}, {Key: part}, {Key: message},
			{Headers: []Header{{Name: part}}}, {Headers: []Header{{Name: message}, {message, maybe.Some(part)}}},
			{Headers: []Header{{message, maybe.Some(message)}}},
		} {
			picks := selectionOf(filter, "")
			stored := readNote(note{Version: picks.version(), Picks: picks}.encode())
			if stored.Picks.picks(e) != filter.matches(e) {
				t.Errorf("%+v and its stored form disagree", filter)
			}
		}
		readNote(metadata).Picks.picks(e)
	})
}

func TestAStoredFilterWithAStarStillFindsAStatus(t *testing.T) {
	e := Entry{Record: new(kgo.Record), Letter: deadletter.Letter{Origin: deadletter.Origin{Topic: "orders", Message: "app answered 422"}}}
	if !selectionOf(Filter{Error: "app answered *"}, "").picks(e) {
		t.Error("the letter would be replayed again")
	}
}
