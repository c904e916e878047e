package cli

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/headway/headway/internal/deadletter/dlq"
	"github.com/headway/headway/internal/flagset"
	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/names"
)

// letterFilter is a dlq.Filter as flags.
type letterFilter struct {
	filter dlq.Filter
	// relative is whether a time was given as an age, and so differs in each run.
	relative bool
}

func (f *letterFilter) addFilterFlags(flags *flagset.Set) {
	flags.Func("error", "only errors with this `text`, in any case", textInto(&f.filter.Error))
	flags.Func("source-topic", "only records that came from this `topic`", topicInto(&f.filter.SourceTopic))
	flags.Func("group", "only records that this `group` gave up on", textInto(&f.filter.Group))
	// The relay has flags of these names, whose variables and keys are not meant for a filter.
	flags.Func("key", "only records with exactly this `key`", f.setKey, flagset.NoKey, flagset.NoVariable)
	flags.Func("header", "only records with this header, as `NAME`\nor NAME=VALUE; repeatable", f.addHeader,
		flagset.Repeatable, flagset.NoKey, flagset.NoVariable)
	flags.Func("since", "only letters written from this `time`: an\nage such as 2h, '03:10 local', 03:10Z\nor 2027-01-05T10:00:00Z",
		f.timeInto(&f.filter.Since))
	flags.Func("until", "only letters written before this `time`", f.timeInto(&f.filter.Until))
	flags.Var(flagset.Optional(&f.filter.Partition, flagset.ParsePartition), "partition", "only this partition `number` of TOPIC")
	flags.Var(flagset.Optional(&f.filter.Offsets, parseOffsets), "offset", "only this `range` of TOPIC: 7, 7-20 or 7-")
}

// filterWords repeats the filter for another command, with ages as fixed times.
func (f *letterFilter) filterWords() (words []string) {
	add := func(flag, value string, given bool) {
		if given {
			words = append(words, flag+"="+names.ShellQuote(names.Escape(value)))
		}
	}
	add("--error", f.filter.Error, f.filter.Error != "")
	add("--source-topic", f.filter.SourceTopic, f.filter.SourceTopic != "")
	add("--group", f.filter.Group, f.filter.Group != "")
	add("--key", f.filter.Key, f.filter.Key != "")
	for _, header := range f.filter.Headers {
		value, given := header.Value.Get()
		add("--header", header.Name, !given)
		add("--header", header.Name+"="+value, given)
	}
	add("--since", f.filter.Since.UTC().Format(time.RFC3339Nano), !f.filter.Since.IsZero())
	add("--until", f.filter.Until.UTC().Format(time.RFC3339Nano), !f.filter.Until.IsZero())
	add("--partition", fmt.Sprint(f.filter.Partition.Or(0)), f.filter.Partition.Known())
	offsets, given := f.filter.Offsets.Get()
	add("--offset", strings.TrimSuffix(fmt.Sprintf("%d-%d", offsets.First, offsets.Last), fmt.Sprint(int64(math.MaxInt64))), given)
	return words
}

// period shows how the typed times were read, after the name of the topic.
func (f *letterFilter) period() string {
	var bounds []string
	if !f.filter.Since.IsZero() {
		bounds = append(bounds, "since "+stamp(f.filter.Since))
	}
	if !f.filter.Until.IsZero() {
		bounds = append(bounds, "before "+stamp(f.filter.Until))
	}
	if len(bounds) == 0 {
		return ""
	}
	return ", written " + strings.Join(bounds, " and ")
}

var errEmptyFilter = errors.New("it is empty: leave the flag out to match everything")

// textInto refuses an empty value: an unset shell variable must not widen
// a replay to the whole topic.
func textInto(target *string) func(string) error {
	return func(typed string) error {
		*target = names.Unescape(strings.TrimSpace(typed))
		if *target == "" {
			return errEmptyFilter
		}
		return nil
	}
}

// setKey keeps blanks, which a key may have.
func (f *letterFilter) setKey(typed string) error {
	if typed == "" {
		return errEmptyFilter
	}
	f.filter.Key = names.Unescape(typed)
	return nil
}

func (f *letterFilter) addHeader(typed string) error {
	const most = 16 // A replay's progress has room for so many.
	name, value, hasValue := strings.Cut(typed, "=")
	header := dlq.Header{Name: names.Unescape(strings.TrimSpace(name))}
	switch {
	case header.Name == "" || (!hasValue && strings.Contains(name, ": ")):
		return errors.New("write NAME=VALUE, or NAME for any value")
	case len(f.filter.Headers) == most:
		return fmt.Errorf("give it at most %d times", most)
	case hasValue:
		header.Value = maybe.Some(names.Unescape(value))
	}
	f.filter.Headers = append(f.filter.Headers, header)
	return nil
}

func (f *letterFilter) timeInto(target *time.Time) func(string) error {
	return func(typed string) error {
		at, isAge, err := human.ParseTime(typed, time.Now())
		*target = at
		f.relative = f.relative || isAge
		return err
	}
}

func parseOffsets(typed string) (offsets dlq.Offsets, err error) {
	first, last, isRange := strings.Cut(strings.TrimSpace(typed), "-")
	if !isRange {
		last = first
	}
	offsets.Last = math.MaxInt64
	offsets.First, err = flagset.ParseOffset(first)
	if err == nil && last != "" {
		offsets.Last, err = flagset.ParseOffset(last)
	}
	if err != nil || offsets.Last < offsets.First {
		return offsets, errors.New("write one offset, FIRST-LAST or FIRST-")
	}
	return offsets, nil
}
