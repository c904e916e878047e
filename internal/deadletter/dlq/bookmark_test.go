package dlq

import (
	"testing"
	"time"

	"github.com/headway/headway/internal/maybe"
)

// With other names, a replay that an earlier release began would start over.
func TestTheStoredNamesOfAReplaysGroup(t *testing.T) {
	all := Filter{
		Error: "Timeout", SourceTopic: "orders", Group: "billing", Since: time.Unix(1, 0), Until: time.Unix(2, 0),
		Partition: maybe.Some[int32](3), Offsets: maybe.Some(Offsets{7, 20}),
	}
	for want, got := range map[string]string{
		"headway-replay.orders.dlq.8cfe8d08de2c": groupFor("orders.dlq", [16]byte{1}, Filter{}, ""),
		"headway-replay.orders.dlq.6696e062be64": groupFor("orders.dlq", [16]byte{1}, all, "retry"),
	} {
		if got != want {
			t.Errorf("the group is %s, want %s", got, want)
		}
	}
}
