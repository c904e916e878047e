package metrics

import (
	"math"
	"strconv"
	"testing"
)

func TestNumbersAreWrittenAsStrconvWould(t *testing.T) {
	numbers := []float64{math.NaN(), math.Inf(1), math.Copysign(0, -1), -1.5, 1e-4, 0.0015, math.Pi, 999999.999, 1e6, 1e6 + 0.5, 1e30}
	for n := range 20_000 {
		numbers = append(numbers, float64(n)/1000, float64(n*50_021)/1000)
	}
	for _, x := range numbers {
		if got, want := string(appendNumber(nil, x)), strconv.FormatFloat(x, 'g', -1, 64); got != want {
			t.Fatalf("%s is written as %s", want, got)
		}
	}
}
