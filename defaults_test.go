package headway

import (
	"log/slog"
	"reflect"
	"testing"
	"time"

	"github.com/headway/headway/internal/setting"
)

// The defaults are promised: see docs/compatibility.md.
func TestDefaults(t *testing.T) {
	var got Config
	got.applyDefaults()
	want := Config{
		MinConcurrency: 1, MaxConcurrency: 256, MaxBufferBytes: 64 << 20, Logger: slog.Default(), DrainTimeout: 20 * time.Second,
		Retry: RetryPolicy{MinBackoff: 100 * time.Millisecond, MaxBackoff: 30 * time.Second},
		Batch: BatchPolicy{MaxRecords: 500, MaxBytes: 1 << 20, MaxWait: 100 * time.Millisecond},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	if l := got.DeadLetters.limits(); l != (DeadLetterPolicy{AfterFailures: 5, Burst: 100, PerSuccess: 0.1, PerMinute: 1}).limits() {
		t.Errorf("the limits on dead letters are %+v", l)
	}
}

func TestTheDefaultMaximumGivesWayToTheMinimum(t *testing.T) {
	for least, want := range map[int]int{8: 256, 256: 256, 512: 512} {
		config := Config{MinConcurrency: least}
		got, err := config.settings(setting.Library)
		if err != nil || got.MinConcurrency != least || got.MaxConcurrency != want {
			t.Errorf("a minimum of %d gives %d to %d and the error %v, want a maximum of %d",
				least, got.MinConcurrency, got.MaxConcurrency, err, want)
		}
	}
}
