package human_test

import (
	"math"
	"strings"
	"testing"

	"github.com/headway/headway/internal/human"
)

func TestRatesAndSizesAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]float64{
		"5k/s": 5000, " 5 K / sec ": 5000, "300/min": 5, "300/m": 5, "1.8M per hour": 500, "86,400,000/day": 1000, "1_000 msgs/s": 1000,
		"50/10s": 5, "1e3/s": 1000, "20 rps": 20, "3.6 million records an hour": 1000, "1,000.5/s": 1000.5,
	} {
		if got, err := human.ParseRate(typed, false); got != want || err != nil {
			t.Errorf("rate %q: %v, %v", typed, got, err)
		}
	}
	for typed, want := range map[string]int64{
		"512": 512, "1.5 MB": 1_500_000, "64MiB": 64 << 20, "64Mi": 64 << 20, "2kb": 2000, "200 bytes": 200,
	} {
		if got, err := human.ParseBytes(typed); got != want || err != nil {
			t.Errorf("size %q: %v, %v", typed, got, err)
		}
	}
}

func TestAnAmbiguousRateOrSizeIsRefusedByName(t *testing.T) {
	for typed, want := range map[string]string{
		"5000": "no unit", "1,500/s": "1500 or 1.5", "5m/s": "m is ambiguous", "5MB/s": "not a rate", "-1/s": "negative", "5/0s": "zero",
		"5/month": "unit of time",
	} {
		if _, err := human.ParseRate(typed, false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("rate %q: %v", typed, err)
		}
	}
	for typed, want := range map[string]string{
		"1,5 MB": "comma", "10Mb": "bits or bytes", "1 000": "not a size", "9 parsecs": "not a size", "99EB": "not a size",
	} {
		if _, err := human.ParseBytes(typed); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("size %q: %v", typed, err)
		}
	}
}

func TestWhatReadsTwoWaysIsRefusedWhereverItStands(t *testing.T) {
	duration := func(typed string) error { _, err := human.ParseDuration(typed); return err }
	rate := func(typed string) error { _, err := human.ParseRate(typed, true); return err }
	size := func(typed string) error { _, err := human.ParseBytes(typed); return err }
	for _, c := range []struct {
		parse          func(string) error
		typed, refusal string
	}{
		{duration, "1M 2d", "months"}, {duration, "2d1M", "months"}, {duration, "1 M 1h", "months"}, {rate, "5/1M2d", "months"},
		{duration, "1H30M", ""}, {duration, "5MIN", ""}, {duration, "5 MS", ""},
		{rate, "1.500/s", "1500 or 1.5"}, {rate, "20.000", "20000 or 20"}, {rate, "1.125/s", "1125 or 1.1250"},
		{size, "1.024 MB", "1024 or 1.0240"}, {duration, "1.500ms", "1500 or 1.5"},
		{rate, "1.1250/s", ""}, {rate, "0.125/s", ""}, {rate, "1234.567/s", ""}, {rate, "1.500e3/s", ""}, {duration, "0.250s", ""},
	} {
		if err := c.parse(c.typed); (err == nil) != (c.refusal == "") || (err != nil && !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%q: %v, want %q", c.typed, err, c.refusal)
		}
	}
}

func FuzzQuantities(f *testing.F) {
	f.Add("1.5k/2min")
	f.Add("1,000,000 MiB")
	f.Fuzz(func(t *testing.T, typed string) {
		rate, _ := human.ParseRate(typed, true)
		if size, _ := human.ParseBytes(typed); size < 0 || rate < 0 || math.IsNaN(rate) || math.IsInf(rate, 0) {
			t.Errorf("%q is %v a second, or %d bytes", typed, rate, size)
		}
	})
}
