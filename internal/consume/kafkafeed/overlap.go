package kafkafeed

import "github.com/twmb/franz-go/pkg/kmsg"

// With quick calls the fetcher is the bottleneck, and would take turns at waiting for the broker and decoding. So half of the
// partitions that have a backlog go to the pool undecoded, and are decoded while the other half is being fetched.

// largePart is the size from which a partition's part of a response shows a backlog.
const largePart = 256 << 10

// overlap counts the parts of the last response that were put off, and those of this one that still may be.
type overlap struct{ putOff, allowed int }

func (f *fetcher) planOverlap(resp *kmsg.FetchResponse) {
	large := 0
	for i := range resp.Topics {
		for j := range resp.Topics[i].Partitions {
			if len(resp.Topics[i].Partitions[j].RecordBatches) >= largePart {
				large++
			}
		}
	}
	allowed := (large + f.overlap.putOff) / 2
	if f.overlap = (overlap{}); large > 0 && f.engine.Pool().Quick {
		f.overlap.allowed = allowed
	}
}

// putOff reports whether a reader has gone to the pool, from where the next plan has it delivered. It needs the partition's lock.
func (f *fetcher) putOff(p *partition, r *reader) bool {
	if f.overlap.putOff >= f.overlap.allowed || r.size() < largePart || r.catchesUp || !p.pool(r) {
		return false
	}
	r.detach()
	f.overlap.putOff++
	return true
}
