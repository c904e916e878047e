package relay

import (
	"cmp"
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/consume"
)

// Field is a place in a record: header:NAME, or json:PATH in its value. It is a flag.
type Field struct {
	typed, header, path string
}

// Set reads a Field as it is typed.
func (f *Field) Set(typed string) error {
	kind, name, _ := strings.Cut(typed, ":")
	kind = strings.ToLower(strings.TrimSpace(kind))
	name = strings.TrimSpace(name)
	*f = Field{typed: typed}
	switch {
	case kind == "header" && name != "":
		f.header = name
	case kind == "json" && name != "":
		// As JSONPath and jq write it, too. A name such as @timestamp is no gjson modifier.
		f.path = strings.NewReplacer("[", ".", "]", "", "@", `\@`).Replace(strings.TrimPrefix(strings.TrimPrefix(name, "$."), "."))
	default:
		return errors.New("write header:NAME or json:PATH, as in json:meta.type")
	}
	return nil
}

func (f *Field) String() string { return f.typed }

func (f *Field) given() bool { return f.typed != "" }

// Type names the value in help.
func (*Field) Type() string { return "field" }

// Text is empty when the record has no such field.
func (f *Field) Text(r *headway.Record) string {
	if f.path == "" {
		return string(lastHeader(r, f.header))
	}
	return gjson.GetBytes(r.Value, f.path).String()
}

// className is what a kind of event looks like, and an address, a number or a document does not.
var className = regexp.MustCompile(`^[\pL ._:/-]*(\d[\pL ._:/-]*){0,4}$`)

// Class is the field as a label for metrics, which are kept for long and read by
// many. A text that looks like data and is not among the named ones counts as "other".
func (f *Field) Class(r *headway.Record, named []string) string {
	const longest = 64
	text := f.Text(r)
	if slices.Contains(named, text) || (len(text) <= longest && className.MatchString(text)) {
		return text
	}
	return consume.OtherClass
}

// The reasons for which a record's time is unknown. None quotes the record.
var (
	errNoTime = errors.New("it is missing, or is neither RFC 3339 nor a Unix time")
	errNoZone = errors.New("it has no time zone: name the producer's with --published-zone")
	errUntrue = errors.New("it is before 2001 or over a year ahead, which cannot be true")
)

// Time reads RFC 3339 and its near relatives, or a Unix time in any usual unit. Without a
// zone of its own or one that is given, a time is unknown: a guess could shed fresh records.
func (f *Field) Time(r *headway.Record, zone *time.Location) (time.Time, error) {
	at, err := parseTime(strings.TrimSpace(f.Text(r)), zone)
	switch {
	case err != nil:
		return time.Time{}, err
	case at.Unix() < earliestUnix || at.After(time.Now().AddDate(1, 0, 0)):
		return time.Time{}, errUntrue
	default:
		return at, nil
	}
}

// The years 2001 to 2255 in one unit never overlap with those in another.
const earliestUnix, latestUnix = 1e9, 9e9

func parseTime(text string, zone *time.Location) (time.Time, error) {
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		for _, perSecond := range []float64{1, 1e3, 1e6, 1e9} {
			if seconds := number / perSecond; seconds >= earliestUnix && seconds < latestUnix {
				return time.UnixMicro(int64(math.Round(seconds * 1e6))), nil
			}
		}
		return time.Time{}, errUntrue
	}
	const clock = "2006-01-02T15:04:05"
	text, _, _ = strings.Cut(text, "[") // Java adds the zone's name after its offset.
	text = strings.Replace(strings.ToUpper(text), " ", "T", 1)
	for _, suffix := range []string{"Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC", " Z0700 UTC"} {
		if at, err := time.Parse(clock+suffix, text); err == nil {
			return at, nil
		}
	}
	at, err := time.ParseInLocation(clock, text, cmp.Or(zone, time.UTC))
	switch {
	case err != nil:
		return time.Time{}, errNoTime
	case zone == nil:
		return time.Time{}, errNoZone
	}
	// When the clocks go back, an hour comes twice. The later reading sheds no fresh record.
	if later := at.Add(time.Hour); later.Format(clock) == at.Format(clock) {
		return later, nil
	}
	return at, nil
}
