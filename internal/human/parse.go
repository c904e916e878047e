package human

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var units = map[string]time.Duration{
	"us": time.Microsecond, "µs": time.Microsecond, "μs": time.Microsecond, "microsecond": time.Microsecond,
	"ms": time.Millisecond, "msec": time.Millisecond, "milli": time.Millisecond, "millisecond": time.Millisecond,
	"s": time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
	"d": day, "day": day,
	"w": 7 * day, "week": 7 * day,
}

var (
	capitalM = regexp.MustCompile(`[\d.]\s*M(\PL|$)`)
	// After hours, as in 1H30M, an M can only be minutes.
	hoursAndMinutes = regexp.MustCompile(`(?i)h(ours?|rs?)?\s*[\d.]+\s*M`)
)

var durationTerm = regexp.MustCompile(`^(\d+\.?\d*|\.\d+) ?([a-zµμ]*) ?`)

// ParseDuration reads a length of time: 90s, 1.5h, 7d, 1h30m, "5 min". A number
// with no unit is refused, since Kafka's users may mean milliseconds or seconds.
func ParseDuration(typed string) (time.Duration, error) {
	rest := strings.ToLower(strings.Join(strings.Fields(typed), " "))
	if strings.HasPrefix(rest, "-") {
		return 0, errors.New("a duration cannot be negative")
	}
	if strings.Contains(rest, ",") {
		return 0, errors.New("a comma is ambiguous: write 1.5h or 1500ms")
	}

	if capitalM.MatchString(hoursAndMinutes.ReplaceAllString(typed, "h")) {
		return 0, errors.New("a capital M may mean minutes or months: write m, or days")
	}

	var total float64
	for {
		term := durationTerm.FindStringSubmatch(rest)
		if term == nil {
			return 0, errors.New("not a duration: write one such as 90s, 5m, 1.5h or 7d")
		}
		rest = rest[len(term[0]):]
		number, name := term[1], term[2]
		if name == "" {
			return 0, fmt.Errorf("%[1]s has no unit: write %[1]ss for seconds or %[1]sm for minutes", number)
		}
		if err := CheckPoint(number); err != nil {
			return 0, err
		}
		unit, known := units[name]
		if !known && len(name) > 2 {
			unit, known = units[strings.TrimSuffix(name, "s")]
		}
		if !known {
			return 0, fmt.Errorf("%q is not a unit of time: use ms, s, m, h, d or w", name)
		}
		value, _ := strconv.ParseFloat(number, 64) // It can only overflow, to +Inf.
		total += math.Round(value * float64(unit))
		if total > float64(longest) {
			return 0, errors.New("longer than 200 years")
		}
		if rest == "" {
			return time.Duration(total), nil
		}
	}
}
