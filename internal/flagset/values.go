package flagset

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/maybe"
)

// parsedValue is a flag with a parser of ours. While it is zero, the help shows no default.
type parsedValue[T comparable] struct {
	target    *T
	kind      string
	parse     func(string) (T, error)
	format    func(T) string
	mayBeZero bool
}

func (v parsedValue[T]) Set(typed string) error {
	parsed, err := v.parse(typed)
	if err != nil {
		return err
	}
	if parsed == *new(T) && !v.mayBeZero { // The runtime would take it for the default.
		return errors.New("it must be above 0")
	}
	*v.target = parsed
	return nil
}

func (v parsedValue[T]) String() string {
	if *v.target == *new(T) {
		return ""
	}
	return v.format(*v.target)
}

func (v parsedValue[T]) Type() string { return v.kind }

func exactly(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

// Rate is a number a second, unless it has another unit of time.
func Rate(target *float64) pflag.Value {
	parse := func(typed string) (float64, error) { return human.ParseRate(typed, true) }
	return parsedValue[float64]{target: target, kind: "rate", parse: parse, format: exactly}
}

// RateWithUnit is for where people think in minutes and days as often as in seconds.
func RateWithUnit(target *float64) pflag.Value {
	parse := func(typed string) (float64, error) { return human.ParseRate(typed, false) }
	return parsedValue[float64]{target: target, kind: "rate", parse: parse, format: exactly}
}

// Factor is 1 or more, as in 3 or 3x.
func Factor(target *float64) pflag.Value {
	return parsedValue[float64]{target: target, kind: "factor", format: exactly, parse: func(typed string) (float64, error) {
		n, err := parseNumber(strings.Trim(typed, " xX×"))
		if err != nil || n < 1 {
			return 0, errors.New("write a factor of 1 or more, such as 3 or 2.5x")
		}
		return n, nil
	}}
}

// Size is a number of bytes, with or without a unit.
func Size[N int32 | int64](target *N) pflag.Value {
	return parsedValue[N]{target: target, kind: "size", parse: func(typed string) (N, error) {
		bytes, err := human.ParseBytes(typed)
		if int64(N(bytes)) != bytes {
			err = errors.New("it must be under 2GiB")
		}
		return N(bytes), err
	}, format: func(n N) string {
		return strings.Replace(strings.Replace(human.Bytes(int64(n)), ".0", "", 1), " ", "", 1)
	}}
}

// Count is decimal even with a leading zero, unlike pflag's.
func Count(target *int) pflag.Value {
	return parsedValue[int]{target: target, kind: "number", parse: func(typed string) (int, error) {
		n, err := strconv.ParseUint(strings.TrimSpace(typed), 10, 31)
		return int(n), err
	}, format: strconv.Itoa}
}

func parseNumber(typed string) (float64, error) {
	n, err := strconv.ParseFloat(strings.TrimSpace(typed), 64)
	if err == nil && (n < 0 || math.IsNaN(n) || n > 1e15) {
		err = errors.New("write a positive number")
	}
	return n, err
}

// Number is above 0, and may have a fraction.
func Number(target *float64) pflag.Value {
	return parsedValue[float64]{target: target, kind: "number", format: exactly, parse: func(typed string) (float64, error) {
		n, err := parseNumber(typed)
		return n, cmp.Or(err, human.CheckPoint(strings.TrimSpace(typed)))
	}}
}

// Share is from 0 to 1, or a percentage.
func Share(target *float64, mayBeZero bool) pflag.Value {
	return parsedValue[float64]{target: target, kind: "share", mayBeZero: mayBeZero, format: exactly, parse: parseShare}
}

func parseShare(typed string) (float64, error) {
	digits, percent := strings.CutSuffix(strings.TrimSpace(typed), "%")
	n, err := parseNumber(digits)
	if percent {
		n /= 100
	}
	if n == 1 && digits == "1" && !percent {
		err = errors.New("1 is ambiguous: write 1% or 100%")
	} else if err == nil && n > 1 {
		err = errors.New("write a share up to 1, such as 0.1 or 10%")
	}
	return n, err
}

// SplitList splits repeated values at commas too.
func SplitList(values []string) (items []string) {
	for _, value := range values {
		for item := range strings.SplitSeq(value, ",") {
			item = strings.TrimSpace(item)
			if item != "" {
				items = append(items, item)
			}
		}
	}
	return items
}

var nextURL = regexp.MustCompile(`[,\s]+(https?://|unix:|[\w.-]*:\d)`)

// SplitURLs splits only where another URL begins, since one may hold a comma.
func SplitURLs(values []string) (urls []string) {
	for _, value := range values {
		urls = append(urls, strings.Split(nextURL.ReplaceAllString(strings.TrimSpace(value), "\n$1"), "\n")...)
	}
	return urls
}

type durationValue time.Duration

// Duration is longer than zero, and written as people type it.
func Duration(target *time.Duration) pflag.Value { return (*durationValue)(target) }

func (d *durationValue) Set(typed string) error {
	parsed, err := human.ParseDuration(typed)
	if err != nil {
		return err
	}
	if parsed == 0 {
		return errors.New("it must be longer than zero")
	}
	*d = durationValue(parsed)
	return nil
}

// String is short where that is exact, because suggested commands repeat it.
func (d *durationValue) String() string {
	if *d == 0 {
		return ""
	}
	if time.Duration(*d) < time.Millisecond {
		return strings.Replace(time.Duration(*d).String(), "µ", "u", 1)
	}
	short := human.Duration(time.Duration(*d))
	if parsed, err := human.ParseDuration(short); err == nil && parsed == time.Duration(*d) {
		return short
	}
	seconds := exactly(time.Duration(*d).Seconds())
	if human.CheckPoint(seconds) != nil {
		return strconv.FormatInt(time.Duration(*d).Milliseconds(), 10) + "ms"
	}
	return seconds + "s"
}

func (*durationValue) Type() string { return "duration" }

type choiceValue[S ~string] struct {
	target  *S
	choices []S
}

// Choice is one of a few words, in any case and with - for _.
func Choice[S ~string](target *S, choices ...S) pflag.Value { return choiceValue[S]{target, choices} }

func (c choiceValue[S]) Set(typed string) error {
	word := S(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(typed)), "-", "_"))
	if !slices.Contains(c.choices, word) {
		return fmt.Errorf("choose one of %s", strings.Join(c.words(), ", "))
	}
	*c.target = word
	return nil
}

func (c choiceValue[S]) String() string { return string(*c.target) }

func (choiceValue[S]) Type() string { return "string" }

func (c choiceValue[S]) words() (words []string) {
	for _, choice := range c.choices {
		words = append(words, string(choice))
	}
	return words
}

type severalValue struct {
	target  *[]string
	choices []string
}

// Several is any number of the words of a Choice, repeated or with commas. Its flag is to be Repeatable.
func Several(target *[]string, choices ...string) pflag.Value { return severalValue{target, choices} }

func (s severalValue) Set(typed string) error {
	for item := range strings.SplitSeq(typed, ",") {
		var word string
		if err := Choice(&word, s.choices...).Set(item); err != nil {
			return err
		}
		*s.target = append(*s.target, word)
	}
	return nil
}

func (s severalValue) String() string { return strings.Join(*s.target, ",") }

func (severalValue) Type() string { return "string" }

func (s severalValue) words() []string { return s.choices }

// Choices returns the words of a flag whose value is a Choice or Several, and otherwise nil.
func (f *Flag) Choices() []string {
	if choice, isChoice := f.Value.(interface{ words() []string }); isChoice {
		return choice.words()
	}
	return nil
}

type optionalValue[T any] struct {
	target *maybe.Option[T]
	parse  func(string) (T, error)
}

// Optional is for a flag that has no default, and for which zero is a value.
func Optional[T any](target *maybe.Option[T], parse func(string) (T, error)) pflag.Value {
	return optionalValue[T]{target, parse}
}

func (o optionalValue[T]) Set(typed string) error {
	value, err := o.parse(typed)
	if err == nil {
		*o.target = maybe.Some(value)
	}
	return err
}

func (optionalValue[T]) String() string { return "" }

func (optionalValue[T]) Type() string { return "string" }
