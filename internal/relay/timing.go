package relay

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/headway/headway/internal/vitals"
)

var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// serviceTime reads Server-Timing: the metric named total, or else the longest.
func serviceTime(header []string) (took time.Duration, found bool) {
	const longest = float64(24 * time.Hour / time.Millisecond)
	for _, line := range header {
		if strings.Contains(line, `"`) {
			line = quoted.ReplaceAllStringFunc(line, strings.NewReplacer(",", "", ";", "", `"`, "").Replace)
		}
		for metric := range strings.SplitSeq(line, ",") {
			name, parameters, _ := strings.Cut(metric, ";")
			for parameter := range strings.SplitSeq(parameters, ";") {
				key, value, _ := strings.Cut(parameter, "=")
				millis, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
				inRange := millis >= 0 && millis <= longest
				if err != nil || !inRange || !strings.EqualFold(strings.TrimSpace(key), "dur") {
					continue
				}
				d := time.Duration(millis * float64(time.Millisecond))
				if strings.EqualFold(strings.TrimSpace(name), "total") {
					return d, true
				}
				took, found = max(took, d), true
			}
		}
	}
	return took, found
}

// timing sums up the recent calls whose replies had a Server-Timing.
type timing struct {
	mu                sync.Mutex
	current, previous timedCalls
}

type timedCalls struct {
	since            time.Time
	calls            int64
	service, transit time.Duration
}

func (t *timing) add(header []string, took time.Duration) {
	if service, found := serviceTime(header); found {
		t.note(service, took)
	}
}

func (t *timing) note(service, took time.Duration) {
	service = min(service, took)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.current.calls++
	t.current.service += service
	t.current.transit += took - service
}

// means is called for each commit, and covers one to two vitals.Intervals.
func (t *timing) means() vitals.Relay {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.current.since) > vitals.Interval {
		t.previous, t.current = t.current, timedCalls{since: time.Now()}
	}
	calls := time.Duration(max(1, t.current.calls+t.previous.calls))
	return vitals.Relay{
		ServiceTime: (t.current.service + t.previous.service) / calls,
		TransitTime: (t.current.transit + t.previous.transit) / calls,
	}
}
