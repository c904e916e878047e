package serve

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/headway/headway/internal/monitor"
	"github.com/headway/headway/internal/monitor/report"
)

// gcPercent is below Go's 100. Most of the heap is history that stays, so
// the room left for garbage on top of it is what decides the peak. A monitor
// is idle between rounds, and has CPU to spare for collecting more often.
const gcPercent = 70

// TuneCollector suits the process's garbage collector to a monitor, unless the user has set GOGC.
func TuneCollector() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}

// largeCluster is the number of partitions from which a round's garbage is much of the heap.
const largeCluster = 20_000

// Monitor is a monitor.Monitor that keeps down the peak memory of a process that is left running.
type Monitor struct {
	*monitor.Monitor
	// partitions is how many the last Report had.
	partitions int
}

// Round first collects the garbage of a large cluster. The collector lets the heap grow in proportion to what it last found alive,
// which is least between rounds, when there is no snapshot and only one Report.
func (m *Monitor) Round(ctx context.Context) *report.Report {
	if m.partitions >= largeCluster {
		runtime.GC()
	}
	r := m.Monitor.Round(ctx)
	m.partitions = 0
	for i := range r.Groups {
		m.partitions += len(r.Groups[i].Partitions)
	}
	return r
}
