package kafkaconn

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/headway/headway/internal/testkit/kafkatest"
)

func TestBrokerWithoutTiersHasItsWholeLogLocally(t *testing.T) {
	cluster := kafkatest.Shared(t)
	partition := Partition{Topic: cluster.Topic(t, 1, nil)}
	cluster.Produce(t, partition.Topic, 0, 3)
	for name, versions := range map[string]*kversion.Versions{"2.8": kversion.V2_8_0(), "latest": kversion.Stable()} {
		if start, err := localStart(t.Context(), cluster.Client(t, kgo.MaxVersions(versions)), partition); start != 0 || err != nil {
			t.Errorf("%s: got %d and %v, want 0", name, start, err)
		}
	}
}
