package dlq

import (
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/maybe"
)

// A Filter picks the entries that meet all of its conditions. The zero Filter
// picks every entry.
type Filter struct {
	// Error is part of the message, or of its folded form, in any case.
	Error              string
	SourceTopic, Group string
	// Key is the whole of the record's key.
	Key     string
	Headers []Header
	// Since and Until bound when the letter was written. Until is excluded.
	Since, Until time.Time
	// Partition and Offsets are places in the dead-letter topic.
	Partition maybe.Option[int32]
	Offsets   maybe.Option[Offsets]
}

// A Header is one that a letter must have, with the whole of a value if that is given.
type Header struct {
	Name  string
	Value maybe.Option[string]
}

func (h Header) isIn(r *kgo.Record) bool {
	value, given := h.Value.Get()
	return slices.ContainsFunc(r.Headers, func(other kgo.RecordHeader) bool {
		return other.Key == h.Name && (!given || string(other.Value) == value)
	})
}

// Offsets is a range that includes both of its ends.
type Offsets struct{ First, Last int64 }

// matches leaves Partition and Offsets to the choice of what is read.
func (f Filter) matches(e Entry) bool {
	written := e.Record.Timestamp
	return (f.SourceTopic == "" || f.SourceTopic == e.Letter.Topic) &&
		(f.Group == "" || f.Group == e.Letter.Group) &&
		(f.Since.IsZero() || !written.Before(f.Since)) &&
		(f.Until.IsZero() || written.Before(f.Until)) &&
		(f.Key == "" || f.Key == string(e.Record.Key)) &&
		!slices.ContainsFunc(f.Headers, func(h Header) bool { return !h.isIn(e.Record) }) &&
		(f.Error == "" || slices.ContainsFunc(forms(e.Letter.Message), func(text string) bool { return contains(text, f.Error) }))
}

func contains(text, part string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(part))
}
