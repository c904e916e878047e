package headway_test

import (
	"context"
	"strconv"
	"testing"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/consume"
)

// flood is a source of endless records that cost nothing to fetch.
type flood struct{ records int }

func (f flood) Open(consume.Setup) (consume.Feed, error) { return f, nil }

func (f flood) Run(_ context.Context, e *consume.Engine) error {
	room := make(chan struct{}, 1)
	wake := func() {
		select {
		case room <- struct{}{}:
		default:
		}
	}
	lanes := make([]*consume.Lane, 8)
	for i := range lanes {
		lanes[i] = e.Assign(consume.Assignment{Partition: int32(i), OnRoom: wake, Refetchable: true})
	}
	key := make([]byte, 0, 16)
	value := make([]byte, 100)
	items := make([]*consume.Item, 256)
	for sent := 0; sent < f.records; {
		before := sent
		for _, lane := range lanes {
			if want := lane.Want(); want.Room > 0 {
				for i := range items {
					items[i] = consume.NewItem(consume.Record{
						Offset: want.Position + int64(i), Key: strconv.AppendInt(key, int64(sent+i)%100_000, 10), Value: value,
					})
				}
				lane.Deliver(want.Position, items, want.Position+int64(len(items)))
				sent += len(items)
			}
		}
		if sent == before {
			<-room
		}
	}
	return nil
}

// BenchmarkEngine is the engine's own cost for a record, to profile. The
// comparisons with other consumers are in the bench module.
func BenchmarkEngine(b *testing.B) {
	c, err := headway.New(flood{b.N}, func(context.Context, *headway.Record) error { return nil }, fixed(256))
	if err != nil {
		b.Fatal(err)
	}
	if err := c.Run(b.Context()); err != nil {
		b.Fatal(err)
	}
}
