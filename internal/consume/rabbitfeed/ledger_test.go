package rabbitfeed

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// The model is the broker, which closes the channel on a tag that it does not hold.
func TestLedgerAcknowledgesExactlyWhatIsFinished(t *testing.T) {
	seed := rand.Uint64()
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	l := newLedger()
	unacknowledged := map[uint64]bool{}
	unfinished := map[uint64]bool{}
	for tag := uint64(1); tag <= 5000; tag++ {
		m := &message{Delivery: amqp.Delivery{DeliveryTag: tag}, rescued: random.IntN(50) == 0}
		l.add(m)
		l.start(m, int64(tag))
		unacknowledged[tag], unfinished[tag] = true, true
		for old := tag - min(tag, 64); old <= tag; old++ {
			if unfinished[old] && (random.IntN(4) == 0 || old+64 == tag) {
				l.finish(int64(old))
				delete(unfinished, old)
			}
		}
		if random.IntN(3) > 0 {
			continue
		}
		a := l.takeFinished()
		upTo, singles := a.upTo, a.singles
		if upTo > 0 && !unacknowledged[upTo] {
			t.Fatalf("acknowledged up to %d, which is not held", upTo)
		}
		maps.DeleteFunc(unacknowledged, func(tag uint64, _ bool) bool { return tag <= upTo })
		for _, single := range singles {
			if !unacknowledged[single] {
				t.Fatalf("acknowledged %d twice", single)
			}
			delete(unacknowledged, single)
		}
		if !maps.Equal(unacknowledged, unfinished) {
			t.Fatalf("the broker holds %v, want %v", unacknowledged, unfinished)
		}
	}
}

func TestLedgerDoesNotAcknowledgeADeliveryThatIsStillOnItsWay(t *testing.T) {
	l := newLedger()
	second := &message{Delivery: amqp.Delivery{DeliveryTag: 2}}
	l.add(second)
	l.moved([]*message{second})
	if a := l.takeFinished(); a.upTo != 0 || len(a.singles) != 1 {
		t.Errorf("acknowledged %+v, want only tag 2", a)
	}
}

func TestLedgerAcknowledgesARescuedMessageBeforeThoseThatWaitedForIt(t *testing.T) {
	l := newLedger()
	newer, older := &message{Delivery: amqp.Delivery{DeliveryTag: 1}}, &message{Delivery: amqp.Delivery{DeliveryTag: 2}, rescued: true}
	for offset, m := range []*message{older, newer} {
		l.add(m)
		l.start(m, int64(offset))
		l.finish(int64(offset))
	}
	if a := l.takeFinished(); a.upTo != 0 || !slices.Equal(a.singles, []uint64{2, 1}) {
		t.Errorf("acknowledged %+v, want 2 and then 1", a)
	}
}
