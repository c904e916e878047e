package maybe_test

import (
	"encoding/json"
	"math"
	"testing"
	"time"

	"github.com/headway/headway/internal/maybe"
)

func keeps[N maybe.Number](t *testing.T, numbers ...N) {
	t.Helper()
	if got, known := (maybe.Value[N]{}).Get(); known || got != 0 || (maybe.Value[N]{}).Or(7) != 7 {
		t.Errorf("the zero Value of %T is %v, known %v", got, got, known)
	}
	for _, n := range numbers {
		if got, known := maybe.Of(n).Get(); !known || got != n {
			t.Errorf("%T %v came back as %v, known %v", n, n, got, known)
		}
	}
}

func TestNumbersComeBackWhole(t *testing.T) {
	keeps(t, 0, 1, -1, math.MaxInt)
	keeps[int32](t, 0, -1, math.MinInt32, math.MaxInt32)
	keeps[int64](t, 0, -1, 1<<53+1, math.MinInt64+1, math.MaxInt64)
	keeps(t, 0, -time.Second, time.Nanosecond)
	keeps(t, 0, 0.1, -2.5, math.SmallestNonzeroFloat64, math.MaxFloat64, math.Inf(1), math.Inf(-1))
	if got, known := maybe.Of(math.NaN()).Get(); !known || !math.IsNaN(got) {
		t.Errorf("NaN came back as %v, known %v", got, known)
	}
}

func TestTheTwoZerosAreEqual(t *testing.T) {
	if maybe.Of(math.Copysign(0, -1)) != maybe.Of(0.0) {
		t.Error("-0 differs from 0")
	}
}

func TestUnknownIsNullInJSON(t *testing.T) {
	type figures struct {
		Zero, Unknown maybe.Value[float64]
		No, Unsure    maybe.Option[bool]
	}
	written := figures{Zero: maybe.Of(0.0), No: maybe.Some(false)}
	text, err := json.Marshal(written)
	if want := `{"Zero":0,"Unknown":null,"No":false,"Unsure":null}`; err != nil || string(text) != want {
		t.Fatalf("wrote %s, %v; want %s", text, err, want)
	}
	read := figures{Unknown: maybe.Of(1.0), Unsure: maybe.Some(true)}
	if err := json.Unmarshal(text, &read); err != nil || read != written {
		t.Errorf("read %v, %v; want %v", read, err, written)
	}
}
