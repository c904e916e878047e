package demo

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/demo/actor"
)

// scene is one group and its topic. Each has a past, written to the log with
// old timestamps, so that the incident is well under way from the first second.
type scene struct {
	group      string
	partitions int32
	retention  time.Duration // 0 for the broker's default.
	traffic    actor.ProducerConfig
	members    int
	memberRate float64 // 0 for no limit.
	// handled is the most that the group can have got through in that past.
	handled func(partition int32) int64
	// headway, if set, is a Headway consumer that starts from the same commits, in this group or in a second one.
	headway *program
}

// The record on which a stopped group crashed, for anyone who wants to skip it.
const (
	CrashedGroup     = "mailer"
	CrashedTopic     = "signups"
	CrashedPartition = 0
)

var scenes = []scene{
	poisonRecords(), tenantOutage(), healthy(), stuckPartition(), hotKey(), trafficSpike(), deadGroup(), retentionRisk(),
}

// poisonRecords has a producer that began, six minutes ago, to garble one parcel
// in 97. The plain group stopped at the first on each partition. Its twin meets
// the same records, and has to get through them when the performance opens.
func poisonRecords() scene {
	const (
		partitions, rate = 3, 6
		before, since    = 4 * time.Minute, 6 * time.Minute
		oneIn            = 97
	)
	garbled := func(n int64) bool { return n >= recordsIn(before, rate) && n%oneIn == 0 }
	traffic := evenTraffic("parcels", partitions, actor.Phase{For: before + since, Rate: rate})
	traffic.Record = func(n int64, _ int32) (key, value []byte) {
		key = fmt.Appendf(nil, "parcel-%d", n)
		switch {
		case !garbled(n):
			return key, fmt.Appendf(nil, `{"parcel":%d,"grams":%d}`, n, 100+n%900)
		case n%4 == 0:
			return key, fmt.Appendf(nil, `<parcel id="%d"/>`, n)
		default:
			return key, fmt.Appendf(nil, `{"parcel":%d,"gra`, n)
		}
	}
	return scene{
		group: "ship-plain", partitions: partitions, members: 1, traffic: traffic,
		headway: &program{group: "ship-headway", handle: ship},
		handled: func(partition int32) (offset int64) {
			for !garbled(offset*partitions + int64(partition)) {
				offset++
			}
			return offset
		},
	}
}

// tenantOutage has ten customers, of whom one has refused its webhooks for nine minutes.
func tenantOutage() scene {
	const (
		group            = "webhooks"
		partitions, rate = 3, 12
		customers, hooks = 10, 20
		before, since    = 3 * time.Minute, 9 * time.Minute
	)
	traffic := evenTraffic("notifications", partitions, actor.Phase{For: before + since, Rate: rate})
	traffic.Record = func(n int64, partition int32) (key, value []byte) {
		return fmt.Appendf(nil, "customer-%d/hook-%d-%d", n%customers, partition, n/(customers*partitions)%hooks), event(n)
	}
	return scene{
		group: group, partitions: partitions, traffic: traffic, headway: &program{group: group, handle: deliver, tenant: customerOf},
		handled: func(int32) int64 { return recordsIn(before, rate) / partitions },
	}
}

func healthy() scene {
	return scene{
		group: "checkout", partitions: 4, members: 2,
		traffic: evenTraffic("carts", 4, actor.Phase{For: 15 * time.Minute, Rate: 20}),
		handled: func(int32) int64 { return math.MaxInt64 },
	}
}

// stuckPartition has an order that is not JSON, which its consumer has been
// retrying for seven minutes.
func stuckPartition() scene {
	const (
		partitions, stuck = 6, 2
		rate              = 24
		badOffset         = 8 * 60 * rate / partitions
	)
	traffic := evenTraffic("orders", partitions, actor.Phase{For: 15 * time.Minute, Rate: rate})
	traffic.Record = func(n int64, _ int32) (key, value []byte) {
		key = fmt.Appendf(nil, "order-%d", n)
		if n == badOffset*partitions+stuck {
			return key, fmt.Appendf(nil, `{"order":%d,"amount":NaN,"currency":"EUR"}`, n)
		}
		return key, fmt.Appendf(nil, `{"order":%d,"amount":%d,"currency":"EUR"}`, n, 5+n%90)
	}
	return scene{
		group: "billing", partitions: partitions, members: 3, traffic: traffic,
		handled: func(partition int32) int64 {
			if partition == stuck {
				return badOffset
			}
			return math.MaxInt64
		},
	}
}

// hotKey has one merchant who makes three payments in five, more than the owner
// of that key's partition can check.
func hotKey() scene {
	const (
		rate, memberRate = 40, 15
		past             = 10 * time.Minute
	)
	return scene{
		group: "fraud-check", partitions: 4, members: 4, memberRate: memberRate,
		traffic: actor.ProducerConfig{
			Topic: "payments", Rate: rate, History: []actor.Phase{{For: past, Rate: rate}},
			Record: func(n int64, _ int32) (key, value []byte) {
				if n%5 < 3 {
					return []byte("merchant-42"), event(n)
				}
				return fmt.Appendf(nil, "merchant-%d", 100+n%499), event(n)
			},
		},
		handled: func(int32) int64 { return recordsIn(past, memberRate) },
	}
}

// trafficSpike has input that tripled four minutes ago, to twice what the group
// can do.
func trafficSpike() scene {
	const (
		partitions, members, memberRate = 6, 2, 15
		usualRate                       = 20
		before, since                   = 26 * time.Minute, 4 * time.Minute
	)
	return scene{
		group: "search", partitions: partitions, members: members, memberRate: memberRate,
		traffic: evenTraffic("catalog", partitions,
			actor.Phase{For: before, Rate: usualRate}, actor.Phase{For: since, Rate: 3 * usualRate}),
		handled: func(int32) int64 {
			return (recordsIn(before, usualRate) + recordsIn(since, members*memberRate)) / partitions
		},
	}
}

// deadGroup lost its last consumer twelve minutes ago, to a signup that is not JSON.
func deadGroup() scene {
	const (
		partitions, rate = 2, 4
		before, since    = 8 * time.Minute, 12 * time.Minute
	)
	handled := recordsIn(before, rate) / partitions
	traffic := evenTraffic(CrashedTopic, partitions, actor.Phase{For: before + since, Rate: rate})
	traffic.Record = func(n int64, _ int32) (key, value []byte) {
		if n == handled*partitions+CrashedPartition {
			return nil, []byte("email=ada@example.com&plan=free")
		}
		return nil, event(n)
	}
	return scene{group: CrashedGroup, partitions: partitions, traffic: traffic, handled: func(int32) int64 { return handled }}
}

// retentionRisk is too slow, and is 48 minutes behind on a topic that keeps an
// hour. It loses half a minute each minute, so the performance ends first.
func retentionRisk() scene {
	const (
		partitions, rate, memberRate = 2, 8, 4
		past, behind                 = 58 * time.Minute, 48 * time.Minute
	)
	return scene{
		group: "archiver", partitions: partitions, members: 1, memberRate: memberRate, retention: time.Hour,
		traffic: evenTraffic("audit-log", partitions, actor.Phase{For: past, Rate: rate}),
		handled: func(int32) int64 { return recordsIn(past-behind, rate) / partitions },
	}
}

// evenTraffic deals records to the partitions in turn, and goes on at the rate
// of its last phase.
func evenTraffic(topic string, partitions int, history ...actor.Phase) actor.ProducerConfig {
	return actor.ProducerConfig{
		Topic: topic, Rate: history[len(history)-1].Rate, History: history,
		Weights: slices.Repeat([]float64{1}, partitions),
		Record:  func(n int64, _ int32) (key, value []byte) { return nil, event(n) },
	}
}

func event(n int64) []byte { return fmt.Appendf(nil, `{"event":%d}`, n) }

// malformed is the flaw that every plain consumer here shares: it retries for
// ever a record that it cannot parse.
func malformed(r *kgo.Record) bool { return !json.Valid(r.Value) }

func recordsIn(span time.Duration, perSecond float64) int64 { return int64(span.Seconds() * perSecond) }
