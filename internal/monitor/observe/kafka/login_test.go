package kafka

import (
	"cmp"
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/headway/headway/internal/backoff"
	"github.com/headway/headway/internal/testkit/kafkatest"
)

func TestSlowLoginsHideNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		admin := plain.Auth{User: "admin", Pass: "right"}
		var network kfake.VirtualNetwork
		c := kafkatest.Fake(t, kfake.ListenFn(network.Listen), kfake.Ports(9092, 9093), kfake.SeedTopics(2, "orders"),
			kfake.EnableSASL(), kfake.Superuser("PLAIN", admin.User, admin.Pass)).Fake
		dialer := kgo.Dialer(network.DialContext)
		client, err := kgo.NewClient(dialer, kgo.SeedBrokers(c.ListenAddrs()...), kgo.SASL(admin.AsMechanism()))
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		var commit kadm.Offsets
		written := client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}, &kgo.Record{Topic: "orders"})
		commit.AddOffset("orders", written[0].Record.Partition, 0, -1)
		if err := cmp.Or(written.FirstErr(), kadm.NewClient(client).CommitAllOffsets(t.Context(), "billing", commit)); err != nil {
			t.Fatal(err)
		}

		// Longer than some connections' timeouts, and than half of that for connecting.
		slow := plain.Plain(func(ctx context.Context) (plain.Auth, error) {
			backoff.Sleep(ctx, 4*time.Second)
			return admin, nil
		})
		observer, err := New(Config{Brokers: c.ListenAddrs(), ClientOptions: []kgo.Opt{dialer, kgo.SASL(slow)}})
		if err != nil {
			t.Fatal(err)
		}
		defer observer.Close()
		snap := observer.Observe(t.Context())
		if len(snap.Problems) > 0 || len(snap.Groups) != 1 {
			t.Fatalf("problems %+v, groups %+v", snap.Problems, snap.Groups)
		}
		if g := snap.Groups[0]; g.Problem != nil || len(g.Notes) > 0 || g.Positions[written[0].Record.Partition].Oldest.At.IsZero() {
			t.Errorf("the first look is not whole: %+v", g)
		}
	})
}
