// Package human writes quantities as people say them and reads them as people
// type them.
package human

import (
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	day = 24 * time.Hour
	// longest keeps forecasts and typed values within what a Duration holds.
	longest = 200 * 365 * day
)

// Duration keeps the two largest units: 450ms, 2.5s, 42s, 6m52s, 14m, 3h5m, 2d4h.
func Duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < 10*time.Second:
		return d.Round(100 * time.Millisecond).String()
	case d < 10*time.Minute:
		return twoUnits(d, time.Minute, "m", time.Second, "s")
	case d < day:
		return twoUnits(d, time.Hour, "h", time.Minute, "m")
	default:
		return twoUnits(d, day, "d", time.Hour, "h")
	}
}

func twoUnits(d, large time.Duration, largeName string, small time.Duration, smallName string) string {
	d = d.Round(small)
	whole, rest := int64(d/large), int64(d%large/small)
	switch {
	case whole == 0:
		return fmt.Sprintf("%d%s", rest, smallName)
	case rest == 0:
		return fmt.Sprintf("%d%s", whole, largeName)
	default:
		return fmt.Sprintf("%d%s%d%s", whole, largeName, rest, smallName)
	}
}

// Seconds is Duration for a figure in seconds.
func Seconds(s float64) string {
	return Duration(time.Duration(min(s, longest.Seconds()) * float64(time.Second)))
}

// Count groups thousands: 48,210.
func Count(n int64) string { return humanize.Comma(n) }

// Plural counts a noun that takes an s: "1 member", "1,200 records".
func Plural[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Count(int64(n)) + " " + noun + "s"
}

// Agree picks the words that agree with a number of things: " has" or " have".
func Agree(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// Rate writes events per second, or per minute when they are rare: 1,200/s, 3.5/s, 2/min.
func Rate(perSecond float64) string {
	if size := math.Abs(perSecond); size > 0 && size < 0.5 {
		return Number(perSecond*60) + "/min"
	}
	return Number(perSecond) + "/s"
}

// Number keeps one decimal below ten and none above.
func Number(n float64) string {
	if math.Abs(n) < 10 {
		return humanize.Ftoa(math.Round(n*10)/10 + 0) // Adding zero turns -0 into 0.
	}
	return Count(int64(math.Round(n)))
}

// Bytes uses binary units: 1.5 MiB.
func Bytes(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }
