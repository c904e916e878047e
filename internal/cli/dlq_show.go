package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/headway/headway/internal/deadletter"
	"github.com/headway/headway/internal/deadletter/dlq"
	"github.com/headway/headway/internal/flagset"
	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/longjson"
	"github.com/headway/headway/internal/names"
)

// lettersShown is the default for a screen. JSON gets all.
const lettersShown = 20

type dlqShowCommand struct {
	letters
	limit int64
}

func (a *app) dlqShowCommand() *cobra.Command {
	s := &dlqShowCommand{letters: letters{app: a}}
	command := s.command(&cobra.Command{
		Use:   "show TOPIC",
		Short: "Show dead letters in full",
		Long: `Show each dead letter's origin, error, headers, key and value, a partition at a
time and oldest first. With --json it writes one exact record a line.`,
		Example: "  headway dlq show orders.dlq --partition 0 --offset 17",
	}, nil, s.run)
	const usage = "stop after this `number` of records; 0 for all\n(default 20, or all with --json)"
	s.flags.Func("limit", usage, func(typed string) (err error) {
		s.limit, err = flagset.ParseOffset(typed)
		return err
	})
	return command
}

func (s *dlqShowCommand) run(ctx context.Context, topic *dlq.Topic) error {
	if !s.json && !s.flags.Given("limit") {
		s.limit = lettersShown
	}
	errEnough := errors.New("enough")
	var shown int64
	err := topic.Scan(ctx, s.filter, func(e dlq.Entry) error {
		shown++
		if s.limit > 0 && shown > s.limit {
			return errEnough
		}
		if s.json {
			document := newRecordJSON(true)
			return s.printRecordJSON(document, newLetterJSON(e, document))
		}
		return s.print(describeLetter(e))
	})
	switch {
	case errors.Is(err, errEnough):
		s.say("There are more than these " + human.Count(s.limit) + ". Add a filter, or --limit 0 for all.")
		return nil
	case err == nil && shown == 0:
		s.say(s.noneFound())
	}
	return err
}

// describeLetter wraps nothing, so that a value can be copied from the screen.
func describeLetter(e dlq.Entry) string {
	var out strings.Builder
	row := func(label, escaped string) { fmt.Fprintf(&out, "  %-7s %s\n", label, names.Printable(escaped)) }
	fmt.Fprintf(&out, "partition %d, offset %d, written %s\n", e.Record.Partition, e.Record.Offset, stamp(e.Record.Timestamp))
	if letter := e.Letter; e.Unreadable != nil {
		row("origin", "unknown: "+e.Unreadable.Error())
	} else {
		row("origin", describeOrigin(letter.Origin))
		if !letter.Timestamp.IsZero() {
			row("made", stamp(letter.Timestamp))
		}
		if letter.Message != "" {
			row("error", names.Escape(letter.Message))
		}
	}
	for _, header := range e.Letter.Headers {
		row("header", names.Escape(header.Key)+": "+excerpt(header.Value))
	}
	row("key", excerpt(e.Record.Key))
	row("value", excerpt(e.Record.Value))
	return out.String() + "\n"
}

func describeOrigin(o deadletter.Origin) string {
	text := o.Topic
	if o.Partition >= 0 {
		text += fmt.Sprint("/", o.Partition)
	}
	if o.Offset >= 0 {
		text += fmt.Sprint(" at offset ", o.Offset)
	}
	text += inGroup(o.Group)
	if o.Attempts > 0 {
		text += ", after " + human.Plural(o.Attempts, "attempt")
	}
	return text
}

type letterJSON struct {
	Partition int32              `json:"partition"`
	Offset    int64              `json:"offset"`
	WrittenAt *time.Time         `json:"written_at"`
	Origin    *originJSON        `json:"origin"`
	Headers   []letterHeaderJSON `json:"headers"`
	Key       []byte             `json:"key_base64"`
	KeyText   *string            `json:"key_text,omitempty"`
	valueJSON
}

type originJSON struct {
	Format    deadletter.Format `json:"format"`
	Topic     string            `json:"topic"`
	Partition *int64            `json:"partition"`
	Offset    *int64            `json:"offset"`
	Timestamp *time.Time        `json:"timestamp"`
	Group     *string           `json:"group"`
	Attempts  *int64            `json:"attempts"`
	Error     *string           `json:"error"`
}

type letterHeaderJSON struct {
	Key string `json:"key"`
	valueJSON
}

type valueJSON struct {
	Value     []byte  `json:"value_base64"`
	ValueText *string `json:"value_text,omitempty"`
}

// asText repeats bytes that are UTF-8, to spare the reader the decoding.
func asText(raw []byte, document *longjson.Document) *string {
	if !utf8.Valid(raw) {
		return nil
	}
	return document.Text(raw, func(text string) string { return text })
}

func newLetterJSON(e dlq.Entry, document *longjson.Document) letterJSON {
	valueOf := func(raw []byte) valueJSON { return valueJSON{document.Bytes(raw), asText(raw, document)} }
	out := letterJSON{
		Partition: e.Record.Partition, Offset: e.Record.Offset, WrittenAt: timeOrNull(e.Record.Timestamp),
		Headers: []letterHeaderJSON{}, valueJSON: valueOf(e.Record.Value),
		Key: document.Bytes(e.Record.Key), KeyText: asText(e.Record.Key, document),
	}
	for _, header := range e.Letter.Headers {
		out.Headers = append(out.Headers, letterHeaderJSON{names.Escape(header.Key), valueOf(header.Value)})
	}
	if l := e.Letter; e.Unreadable == nil {
		atLeast := func(least, n int64) *int64 {
			if n < least {
				return nil
			}
			return &n
		}
		out.Origin = &originJSON{
			Format: l.Format, Topic: l.Topic, Partition: atLeast(0, int64(l.Partition)), Offset: atLeast(0, l.Offset),
			Timestamp: timeOrNull(l.Timestamp),
			Group:     textOrNull(l.Group), Attempts: atLeast(1, int64(l.Attempts)), Error: textOrNull(l.Message),
		}
	}
	return out
}
