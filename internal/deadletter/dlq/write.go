package dlq

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/deadletter"
	"github.com/headway/headway/internal/kafkaconn"
)

func producerOptions() []kgo.Opt {
	return append(deadletter.ProducerOptions(),
		kafkaconn.CollectAroundLargeWrites(),
		// A batch that fails then takes all of its partition's later records with it,
		// so that none overtakes.
		kgo.ManualFlushing(),
		kgo.AllowIdempotentProduceCancellation(),
		kgo.RecordDeliveryTimeout(requestTimeout),
		kgo.RecordPartitioner(kgo.ManualPartitioner()))
}

// write returns an error for each record that is not acknowledged. After one, only
// records for other partitions can have been. A nil record has none.
func (t *Topic) write(ctx context.Context, records []*kgo.Record) []error {
	results := t.produce(ctx, records)
	for i := range results {
		if deadletter.RefusedForContent(results[i]) {
			// A batch fails as a whole, so this may be another record's fault.
			results[i] = t.produce(ctx, records[i:i+1])[0]
		}
		if results[i] != nil {
			break
		}
	}
	return results
}

func (t *Topic) produce(ctx context.Context, records []*kgo.Record) []error {
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	results := make([]error, len(records))
	var pending sync.WaitGroup
	for i, record := range records {
		if record == nil {
			continue
		}
		pending.Add(1)
		t.client.Produce(ctx, new(*record), func(_ *kgo.Record, err error) { // The client writes to its copy.
			results[i] = err
			pending.Done()
		})
	}
	if t.client.Flush(ctx) != nil {
		t.client.Close() // That fails what is left, and any failure ends the replay.
	}
	pending.Wait()
	return results
}
