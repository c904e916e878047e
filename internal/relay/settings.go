package relay

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/consume"
	"github.com/headway/headway/internal/consume/rabbitfeed"
	"github.com/headway/headway/internal/openfiles"
	"github.com/headway/headway/internal/setting"
	"github.com/headway/headway/kafka"
	"github.com/headway/headway/rabbitmq"
)

const (
	// DefaultTimeout is when a call is reported as slow.
	DefaultTimeout = 30 * time.Second
	// By default a call is abandoned after so many timeouts, and no sooner than leastAbandon.
	timeoutsToAbandon   = 10
	leastAbandon        = 5 * time.Minute
	longestDefaultDrain = 24 * time.Hour

	// fieldWarningInterval is how often a field that cannot be read is logged.
	fieldWarningInterval = time.Minute
)

// Settings are all that a user can say of a relay, as plain values.
type Settings struct {
	// FromQueue chooses Queue over Kafka.
	FromQueue bool
	Kafka     kafka.Source
	Queue     rabbitmq.Source
	// Consumer's functions are made from the Fields below.
	Consumer headway.Config
	Service  Config

	Key, Tenant, PublishedAt, Class Field
	// PublishedZone is that of a PublishedAt that names none. It may be nil.
	PublishedZone *time.Location
	ShedClasses   []string

	// WebConfig is the file that adds TLS and passwords to the routes.
	WebConfig    string
	AllowControl bool
}

// Batched reports whether a request carries several records.
func (s *Settings) Batched() bool { return s.Consumer.Batch.MaxRecords > 0 }

// DefaultTimeouts lets a drain wait as long as a call may run. The next owner of a
// partition would otherwise send a key's records beside a call that is still at work.
func (s *Settings) DefaultTimeouts() {
	s.Service.AbandonAfter = cmp.Or(s.Service.AbandonAfter, max(timeoutsToAbandon*s.Consumer.Timeout, leastAbandon))
	drain := min(s.Service.AbandonAfter, longestDefaultDrain)
	if s.Kafka.RebalanceTimeout > 0 {
		drain = min(drain, s.Kafka.RebalanceTimeout*2/3) // A default gives way to the bound that the user did set.
	}
	s.Consumer.DrainTimeout = cmp.Or(s.Consumer.DrainTimeout, drain)
}

// FitOpenFiles keeps calls from taking the descriptors that commits, dead letters and probes need.
func (s *Settings) FitOpenFiles(limit int, log *slog.Logger) {
	c := &s.Consumer
	wanted := consume.MaxConcurrency(c.MinConcurrency, c.MaxConcurrency)
	running, idle := fitConnections(wanted, len(s.Service.AllTargets()), limit)
	s.Service.Connections = idle
	wide, idleBeside := fitConnections(mostJoined, len(s.Service.AllTargets()), limit) // Any call may need a request of its own.
	if c.MaxConcurrency == 0 && c.MinConcurrency < wanted && wide > wanted && idleBeside >= idle && !s.Batched() {
		s.Service.WidenTo = wide
	}
	if running < wanted {
		c.MinConcurrency, c.MaxConcurrency = min(c.MinConcurrency, running), running
		log.Warn("there are too few file descriptors for --max-concurrency, so fewer calls will run: "+openfiles.Advice,
			"open_files", limit, "max_concurrency", running)
	}
}

// CheckQueue tries what a consumer of the queue tries at its start, and takes no message.
func (s *Settings) CheckQueue(ctx context.Context) error {
	q := s.Queue
	broker, err := rabbitfeed.NewBroker(strings.TrimSpace(q.URL), nil, setting.Relay)
	if err != nil {
		return err
	}
	feed := rabbitfeed.Feed{Broker: broker, Queue: q.Queue, DeadLetterExchange: q.DeadLetterExchange, NoRescue: q.NoRescue}
	feed.Reader = setting.Relay
	return feed.Check(ctx, consume.Ordering(s.Consumer.Ordering).OrdersKeyless(s.Key.given()))
}

func (s *Settings) source() headway.Source {
	if s.FromQueue {
		return s.Queue
	}
	return s.Kafka
}

// consumerConfig adds the functions that read a record's fields.
func (s *Settings) consumerConfig(log *slog.Logger) headway.Config {
	c := s.Consumer
	c.Logger = log
	if s.Key.given() {
		c.Key = keyFrom(s.Key, log)
	}
	if s.Tenant.given() {
		c.Tenant = tenantFrom(s.Tenant, log)
	}
	if s.PublishedAt.given() {
		c.PublishedAt = timeFrom(s.PublishedAt, s.PublishedZone, log)
	}
	if s.Class.given() {
		c.Class = func(r *headway.Record) string { return s.Class.Class(r, s.ShedClasses) }
	}
	if len(s.ShedClasses) > 0 {
		c.Shed.Sheddable = func(r *headway.Record) bool { return slices.Contains(s.ShedClasses, s.Class.Text(r)) }
	}
	return c
}

func keyFrom(field Field, log *slog.Logger) func(*headway.Record) []byte {
	warning := &rate.Sometimes{Interval: fieldWarningInterval}
	return func(r *headway.Record) []byte {
		if key := field.Text(r); key != "" {
			return []byte(key)
		}
		if r.Value != nil { // A tombstone is expected to lack it.
			warning.Do(func() {
				log.Warn("a record lacks the --key field, so only its own key orders it; is the field misspelt?",
					"topic", r.Topic, "partition", r.Partition, "offset", r.Offset)
			})
		}
		return nil
	}
}

func timeFrom(field Field, zone *time.Location, log *slog.Logger) func(*headway.Record) time.Time {
	var warnings sync.Map // By reason, so that a harmless one hides no other.
	return func(r *headway.Record) time.Time {
		at, err := field.Time(r, zone)
		if err != nil && r.Value != nil {
			warning, _ := warnings.LoadOrStore(err, &rate.Sometimes{Interval: fieldWarningInterval})
			warning.(*rate.Sometimes).Do(func() {
				log.Warn("a record's --published-at is unknown, so it is never shed and its wait is not measured",
					"topic", r.Topic, "partition", r.Partition, "offset", r.Offset, "reason", err)
			})
		}
		return at
	}
}
