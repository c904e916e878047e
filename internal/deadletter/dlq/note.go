package dlq

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/headway/headway/internal/maybe"
)

const (
	noteVersion = 1
	// keyedVersion is for a selection by key or header. A reader that passed over those
	// fields would take more letters for replayed than were.
	keyedVersion = 2
	// leftPrefix and a count are all that the first release wrote in a commit's metadata.
	leftPrefix = "left="
)

// A note is the metadata of a replay's commit, and a stored format. With the
// commit it says which of a partition's entries have been replayed, in a size that
// does not grow with their number.
type note struct {
	// Version is 0 where the commit does not say what it picked.
	Version int    `json:"v"`
	TopicID string `json:"topic_id"`
	// Epoch is the partition's leader epoch when the run began, or -1.
	Epoch int32     `json:"epoch"`
	Picks selection `json:"picks"`
	// Left counts the entries below the commit that could not be replayed, so that a
	// later run still tells of them.
	Left int64 `json:"left,omitempty"`
	// Reached is where the commit stood before a restart took it back.
	Reached int64 `json:"reached,omitempty"`
	// RepeatUntil is the end of what a restart asked to have repeated.
	RepeatUntil int64 `json:"repeat_until,omitempty"`
	// Ahead has the entries that were written in the step in which the one at the
	// commit was refused, as distances from the commit.
	Ahead []int64 `json:"ahead,omitempty"`
}

func readNote(metadata string) note {
	n := note{Epoch: -1}
	if json.Unmarshal([]byte(metadata), &n) == nil && n.Version == n.Picks.version() {
		return n
	}
	left, _ := strconv.ParseInt(strings.TrimPrefix(metadata, leftPrefix), 10, 64) // Otherwise 0.
	return note{Epoch: -1, Left: left}
}

// encode stays within a broker's default limit. What it cuts from Ahead is repeated.
func (n note) encode() string {
	const limit = 4096
	for {
		text, _ := json.Marshal(n) // It has only numbers and text.
		if len(text) <= limit || len(n.Ahead) == 0 {
			return string(text)
		}
		n.Ahead = n.Ahead[:len(n.Ahead)*9/10]
	}
}

// A selection is a Filter as it is stored. Whoever may describe a group sees its
// notes, and a filter may quote a record, so free text is kept only as a digest.
type selection struct {
	// Error is the digest of ErrorBytes bytes, in lower case.
	Error       string `json:"error,omitempty"`
	ErrorBytes  int    `json:"error_bytes,omitempty"`
	SourceTopic string `json:"source_topic,omitempty"`
	Group       string `json:"group,omitempty"`
	Key         string `json:"key,omitempty"`
	// Headers are sorted.
	Headers []string `json:"headers,omitempty"`
	// Since and Until are in Unix milliseconds.
	Since       *int64 `json:"since,omitempty"`
	Until       *int64 `json:"until,omitempty"`
	FirstOffset int64  `json:"first_offset,omitempty"`
	// NoOrigin is whether entries without one were replayed too.
	NoOrigin bool `json:"no_origin,omitempty"`
}

func selectionOf(f Filter, to string) selection {
	text := strings.ToLower(f.Error)
	return selection{
		Error: digest(text), ErrorBytes: len(text), SourceTopic: f.SourceTopic, Group: digest(f.Group),
		Key: digest(f.Key), Headers: digestHeaders(f.Headers),
		Since: millisAtOrAfter(f.Since), Until: millisAtOrAfter(f.Until),
		FirstOffset: f.Offsets.Or(Offsets{}).First, NoOrigin: to != "",
	}
}

func (s selection) version() int {
	if s.Key != "" || len(s.Headers) > 0 {
		return keyedVersion
	}
	return noteVersion
}

func digestHeaders(headers []Header) (digests []string) {
	for _, h := range headers {
		text := strconv.Quote(h.Name)
		if value, given := h.Value.Get(); given {
			text += "=" + value
		}
		digests = append(digests, digest(text))
	}
	slices.Sort(digests)
	return slices.Compact(digests)
}

// picks reports whether a run with this selection replayed the entry, if it got that far.
func (s selection) picks(e Entry) bool {
	written := e.Record.Timestamp.UnixMilli()
	return e.Record.Offset >= s.FirstOffset && e.whyNotReplayable(s.NoOrigin) == nil &&
		(s.SourceTopic == "" || s.SourceTopic == e.Letter.Topic) &&
		(s.Group == "" || s.Group == digest(e.Letter.Group)) &&
		(s.Since == nil || written >= *s.Since) &&
		(s.Until == nil || written < *s.Until) &&
		(s.Key == "" || s.Key == digest(string(e.Record.Key))) &&
		(len(s.Headers) == 0 || s.findsHeaders(e)) &&
		(s.Error == "" || slices.ContainsFunc(forms(e.Letter.Message), s.findsError))
}

func (s selection) findsHeaders(e Entry) bool {
	var met []Header
	for _, h := range e.Record.Headers {
		met = append(met, Header{Name: h.Key}, Header{h.Key, maybe.Some(string(h.Value))})
	}
	digests := digestHeaders(met)
	return !slices.ContainsFunc(s.Headers, func(wanted string) bool { return !slices.Contains(digests, wanted) })
}

func (s selection) findsError(message string) bool {
	text := []byte(strings.ToLower(message))
	want, _ := hex.DecodeString(s.Error) // A damaged one matches nothing.
	for end := s.ErrorBytes; end > 0 && end <= len(text); end++ {
		if sum := sha256.Sum256(text[end-s.ErrorBytes : end]); slices.Equal(sum[:digestBytes], want) {
			return true
		}
	}
	return false
}

const digestBytes = 12

func digest(text string) string {
	if text == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:digestBytes])
}

func millisAtOrAfter(t time.Time) *int64 {
	if t.IsZero() {
		return nil
	}
	return new(t.Add(time.Millisecond - 1).UnixMilli())
}
