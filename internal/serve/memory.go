package serve

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/headway/headway/internal/monitor"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/snapshot"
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

// NewMonitor returns a Monitor that keeps down the peak memory of a process that is left running.
func NewMonitor(observer monitor.Observer) *monitor.Monitor {
	return monitor.New(&collecting{Observer: observer}, assess.Settings{})
}

// collecting has the garbage of a large cluster collected on either side of a look. Left to itself, the collector would
// run as often, but too late for the look to reuse the room of the last round, or the Report that of the brokers' answers.
type collecting struct {
	monitor.Observer
	// large is as of the last look.
	large bool
}

func (c *collecting) Observe(ctx context.Context) *snapshot.Snapshot {
	if c.large {
		runtime.GC()
	}
	snap := c.Observer.Observe(ctx)
	partitions := 0
	for i := range snap.Groups {
		partitions += len(snap.Groups[i].Positions)
	}
	if c.large = partitions >= largeCluster; c.large {
		runtime.GC()
	}
	return snap
}
