package actor_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/demo/actor"
)

// onStage runs a test in virtual time, on a cluster with a topic "orders" of
// two partitions.
func onStage(t *testing.T, test func(*testing.T, actor.Cluster, *kadm.Client)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		var network kfake.VirtualNetwork
		broker := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.ListenFn(network.Listen), kfake.SeedTopics(2, "orders")))
		defer broker.Close()
		dialer := kgo.Dialer(network.DialContext)
		admin := must(kadm.NewOptClient(kgo.SeedBrokers(broker.ListenAddrs()...), dialer))
		defer admin.Close()
		test(t, actor.Cluster{Brokers: broker.ListenAddrs(), ClientOptions: []kgo.Opt{dialer}}, admin)
	})
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func byPartition(offsets kadm.ListedOffsets) []int64 {
	return []int64{offsets["orders"][0].Offset, offsets["orders"][1].Offset}
}

func commits(ctx context.Context, admin *kadm.Client) []int64 {
	offsets := must(admin.FetchOffsets(ctx, "billing"))
	return []int64{offsets["orders"][0].At, offsets["orders"][1].At}
}

func TestProducerKeepsItsRateAndWeights(t *testing.T) {
	onStage(t, func(t *testing.T, cluster actor.Cluster, admin *kadm.Client) {
		start := time.Now()
		producer := must(cluster.StartProducer(t.Context(), actor.ProducerConfig{
			Topic: "orders", Rate: 40, Weights: []float64{3, 1},
			History: []actor.Phase{{For: 100 * time.Second, Rate: 4}, {For: 10 * time.Second, Rate: 20}},
		}))
		time.Sleep(10*time.Second + 50*time.Millisecond)
		producer.SetRate(0)
		time.Sleep(10 * time.Second)
		if err := producer.Close(); err != nil {
			t.Fatal(err)
		}

		firstPhaseEnd := start.Add(-10*time.Second).UnixMilli() + 1
		got, want := byPartition(must(admin.ListOffsetsAfterMilli(t.Context(), firstPhaseEnd, "orders"))), []int64{300, 100}
		if !slices.Equal(got, want) {
			t.Errorf("the first phase ends at %v, want %v", got, want)
		}
		if got, want := byPartition(must(admin.ListEndOffsets(t.Context(), "orders"))), []int64{750, 250}; !slices.Equal(got, want) {
			t.Errorf("the log ends at %v, want %v", got, want)
		}
	})
}

func TestConsumerKeepsItsRateAndStopsAtABlockedRecord(t *testing.T) {
	onStage(t, func(t *testing.T, cluster actor.Cluster, admin *kadm.Client) {
		producer := must(cluster.StartProducer(t.Context(), actor.ProducerConfig{
			Topic: "orders", History: []actor.Phase{{For: time.Minute, Rate: 100}},
		}))
		if err := producer.Close(); err != nil {
			t.Fatal(err)
		}
		consumer := must(cluster.StartConsumer(t.Context(), actor.ConsumerConfig{
			Group: "billing", Topics: []string{"orders"}, Rate: 100, Block: actor.Partition(1, 7),
		}))
		defer consumer.Close()

		time.Sleep(5*time.Second + 50*time.Millisecond)
		before := consumer.Handled()
		time.Sleep(10 * time.Second)
		if got := consumer.Handled() - before; got != 1000 {
			t.Errorf("handled %d records in 10s, want 1000", got)
		}

		consumer.SetRate(0)
		time.Sleep(10 * time.Second)
		if got, want := commits(t.Context(), admin), []int64{3000, 7}; !slices.Equal(got, want) {
			t.Errorf("commits while blocked are %v, want %v", got, want)
		}

		consumer.SetBlock(nil)
		time.Sleep(10 * time.Second)
		if got, want := commits(t.Context(), admin), []int64{3000, 3000}; !slices.Equal(got, want) {
			t.Errorf("commits once released are %v, want %v", got, want)
		}
	})
}
