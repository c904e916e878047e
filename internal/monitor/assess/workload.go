package assess

import (
	"math"

	"github.com/headway/headway/internal/maybe"
)

func (g *group) describeWorkload() {
	w := &g.out.Workload
	var records, bytes, calls, inCalls float64
	for _, p := range g.partitions {
		if size := p.topic.size.recent(); size > 0 {
			records += p.input.Rate()
			bytes += size * p.input.Rate()
		}
		if p.vitals != nil && p.vitals.HandlerTime > 0 {
			calls++
			inCalls += p.vitals.HandlerTime.Seconds()
		}
		if kept, limited := p.config.RetentionTime.Get(); limited {
			w.RetentionSeconds = maybe.Of(min(kept.Seconds(), w.RetentionSeconds.Or(math.Inf(1))))
		}
		if kept, limited := p.config.RetentionBytes.Get(); limited {
			w.RetentionBytes = maybe.Of(min(kept, w.RetentionBytes.Or(math.MaxInt64)))
		}
	}
	if records > 0 {
		w.RecordBytes = maybe.Of(bytes / records)
	}
	if calls == 0 {
		w.HandlerInferred = true
		for _, o := range g.busyOwners() {
			calls += outflowOf(o.partitions, max(o.onset, g.now-g.window)).Rate()
			inCalls++
		}
	}
	if calls > 0 {
		w.HandlerSeconds = maybe.Of(inCalls / calls)
	}
}
