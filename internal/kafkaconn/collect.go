package kafkaconn

import (
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func collect() {
	runtime.GC() // It takes two to empty the pools, in which a producer keeps its buffers.
	debug.FreeOSMemory()
}

// CollectAroundLargeWrites is for a command, which owns its process. Each attempt to write copies
// the record, and this frees the earlier copies first, so that a large one is held only twice.
func CollectAroundLargeWrites() kgo.Opt { return kgo.WithHooks(new(largeWrites)) }

type largeWrites struct{ pending atomic.Int32 }

func isLarge(r *kgo.Record) bool { return len(r.Key)+len(r.Value) > collectBytes }

func (w *largeWrites) OnProduceRecordBuffered(r *kgo.Record) {
	if isLarge(r) {
		w.pending.Add(1)
		collect()
	}
}

func (w *largeWrites) OnProduceRecordUnbuffered(r *kgo.Record, _ error) {
	if isLarge(r) {
		w.pending.Add(-1)
	}
}

// OnBrokerRead comes before the client tries again.
func (w *largeWrites) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == kmsg.Produce.Int16() && w.pending.Load() > 0 {
		collect()
	}
}
