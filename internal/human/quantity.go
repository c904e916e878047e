package human

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

var (
	leadingNumber = regexp.MustCompile(`^(\d[\d,_]*\.?\d*|\.\d+)(?:[eE](\d{1,2}))? ?`)
	// Only these commas cannot be decimal ones.
	groupedDigits  = regexp.MustCompile(`^[1-9]\d{0,2}(,\d{3}){2,}(\.\d*)?$|^[1-9]\d{0,2},\d{3}\.\d*$`)
	thousandsPoint = regexp.MustCompile(`^[1-9]\d{0,2}\.\d{3}$`)
	multiplierWord = regexp.MustCompile(`^(k|K|M|thousand|million)(?:\b ?|$)`)
	rateTerms      = regexp.MustCompile(`(?i)^(?:(?:records?|messages?|msgs?|events?|recs?) ?)?(?:/ ?|per |an? )(.+)$`)
)

// CheckPoint refuses a number such as 1.500, which in much of the world is 1500.
func CheckPoint(number string) error {
	if !thousandsPoint.MatchString(number) {
		return nil
	}
	return fmt.Errorf("the point is ambiguous: write %s or %s", strings.Replace(number, ".", "", 1), asDecimal(number))
}

// asDecimal spells a number so that its point cannot be taken for a separator of thousands.
func asDecimal(number string) string {
	switch {
	case !thousandsPoint.MatchString(number):
		return number
	case strings.HasSuffix(number, "0"):
		return strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
	default:
		return number + "0"
	}
}

// cutNumber reads the number that some text begins with.
func cutNumber(typed string) (number float64, rest string, err error) {
	typed = strings.Join(strings.Fields(typed), " ")
	parts := leadingNumber.FindStringSubmatch(typed)
	if parts == nil {
		return 0, "", errors.New("it should begin with a number that is not negative")
	}
	digits := strings.ReplaceAll(parts[1], "_", "")
	if strings.Contains(digits, ",") && !groupedDigits.MatchString(digits) {
		return 0, "", fmt.Errorf("the comma is ambiguous: write %s or %s",
			strings.ReplaceAll(digits, ",", ""), asDecimal(strings.Replace(digits, ",", ".", 1)))
	}
	if err := CheckPoint(digits); err != nil && parts[2] == "" {
		return 0, "", err
	}
	number, err = strconv.ParseFloat(strings.ReplaceAll(digits, ",", "")+"e0"+parts[2], 64)
	if err != nil || number > 1e18 {
		return 0, "", errors.New("the number is too large")
	}
	return number, typed[len(parts[0]):], nil
}

// ParseRate reads a rate, in a second: 5k/s, 300/min, "2M per day". A bare number
// is per second if bareIsPerSecond, and is otherwise refused.
func ParseRate(typed string, bareIsPerSecond bool) (float64, error) {
	number, rest, err := cutNumber(typed)
	if err != nil {
		return 0, err
	}
	if word := multiplierWord.FindStringSubmatch(rest); word != nil {
		rest = rest[len(word[0]):]
		number *= 1e3
		if word[1] == "M" || word[1] == "million" {
			number *= 1e3
		}
	}
	terms := rateTerms.FindStringSubmatch(rest)
	switch {
	case rest == "rps" || (rest == "" && bareIsPerSecond):
		return number, nil
	case rest == "":
		return 0, fmt.Errorf("it has no unit of time: write %[1]s/s or %[1]s/min", strings.TrimSpace(typed))
	case rest == "m" || strings.HasPrefix(rest, "m/"):
		return 0, errors.New("m is ambiguous: write M for a million, or /min for a minute")
	case terms == nil:
		return 0, errors.New("not a rate of records: write one such as 500/s, 5k/s or 300/min")
	}
	per := terms[1]
	if !leadingNumber.MatchString(per) {
		per = "1" + per
	}
	span, err := ParseDuration(per)
	if err == nil && span == 0 {
		err = errors.New("its span of time is zero")
	}
	if err != nil {
		return 0, err
	}
	return number / (float64(span) / float64(time.Second)), nil
}

// ParseBytes reads a size: 512, "1.5 MB" (powers of 1,000), 64MiB or 64Mi (of 1,024).
func ParseBytes(typed string) (int64, error) {
	number, unit, err := cutNumber(typed)
	if err != nil {
		return 0, err
	}
	if len(unit) == 2 && unit[1] == 'b' && unit[0] < 'a' {
		return 0, fmt.Errorf("%[1]s may mean bits or bytes: write %[2]cB for bytes", unit, unit[0])
	}
	unit = strings.ToLower(unit)
	if strings.TrimSuffix(unit, "s") == "byte" {
		unit = ""
	}
	size, err := humanize.ParseBytes("1" + unit)
	if err != nil || leadingNumber.MatchString(unit) || number*float64(size) > 1e18 {
		return 0, errors.New("not a size: write one such as 512B, 1.5MB or 64MiB")
	}
	return int64(number * float64(size)), nil
}
