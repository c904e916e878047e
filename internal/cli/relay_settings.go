package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"
	_ "time/tzdata" // The image has no zones for --published-zone.

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	xrate "golang.org/x/time/rate"

	runtime "github.com/headway/headway"
	"github.com/headway/headway/internal/consume"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/openfiles"
	"github.com/headway/headway/internal/relay"
	"github.com/headway/headway/internal/serve"
	"github.com/headway/headway/kafka"
	"github.com/headway/headway/rabbitmq"
)

const (
	defaultRelayTimeout = 30 * time.Second
	// By default a call is abandoned after so many timeouts, and no sooner than leastAbandon.
	timeoutsToAbandon   = 10
	leastAbandon        = 5 * time.Minute
	longestDefaultDrain = 24 * time.Hour
)

type relaySettings struct {
	source            source
	kafka             kafka.Source
	queue             rabbitmq.Source
	config            runtime.Config
	relay             relay.Config
	listen, webConfig string
	allowControl      bool

	ordering, startAt, protocol string
	key, publishedAt, class     relay.Field
	shedClasses                 []string
	publishedZone               string
}

func (s *relaySettings) addFlags(flags *pflag.FlagSet) {
	s.source.addConnectionFlags(flags)
	_ = flags.MarkHidden("cluster")
	flags.StringVar(&s.kafka.Group, "group", "", "the consumer group's `name`")
	flags.StringArrayVar(&s.kafka.Topics, "topic", nil, "`topics` to read; repeatable")
	flags.StringArrayVar(&s.relay.Targets, "to", nil, "`URL` or unix:SOCKET:/PATH; repeatable")
	flags.StringVar(&s.kafka.DeadLetterTopic, "dead-letter-topic", "", "`topic` for bad records; without one\nthey are held")
	flags.StringVar(&s.listen, "listen", "127.0.0.1:9481", "`ADDR` for metrics and health\nchecks")
	flags.StringVar(&s.webConfig, "web-config", "", "`file` that adds TLS and passwords")
	_ = cobra.MarkFlagFilename(flags, "web-config")
	flags.BoolVar(&s.allowControl, "allow-control", false, "serve the routes that release held\nrecords, pause, resume and set the rate")

	flags.StringArrayVar(&s.relay.Headers, "header", nil, "add a header, `'Name: value'`, which may\nhold ${env:NAME} or ${file:PATH}")
	flags.StringArrayVar(&s.relay.Forward, "forward-header", nil, "also send record headers of these\n`names` as HTTP headers")
	flags.StringVar(&s.relay.ContentType, "content-type", "application/octet-stream", "the values' `type`\n")
	s.addRuntimeFlags(flags)
	s.addKafkaFlags(flags)
	s.addQueueFlags(flags)
}

func (s *relaySettings) addRuntimeFlags(flags *pflag.FlagSet) {
	c := &s.config
	c.Timeout, s.ordering = defaultRelayTimeout, "key"
	flags.Var(duration(&c.Timeout), "timeout", "report a slower call")
	flags.Var(duration(&s.relay.AbandonAfter), "abandon-after", "give a call up, and free its key\n(default 10 timeouts, at least 5m)")
	flags.Var(count(&c.MinConcurrency), "min-concurrency", "fewest calls at once (default 1)")
	flags.Var(count(&c.MaxConcurrency), "max-concurrency", "most calls at once (default 256)")
	flags.Var(rate(&c.RateLimit), "rate-limit", "most records, as in 500/s")
	flags.Var(size(&c.MaxBufferBytes), "max-buffer", "records in memory (default 64MiB)")
	flags.Var(choice(&s.ordering, "key", "partition", "none"), "ordering", "keep order `by` key, partition or\nnone")
	flags.Var(&s.key, "key", "order by this, not the record's key")
	flags.Var(duration(&c.DrainTimeout), "drain-timeout", "wait for calls on a stop or hand-over\n(default --abandon-after)")
	flags.Var(duration(&c.Retry.MinBackoff), "min-backoff", "first retry's wait (default 100ms)")
	flags.Var(duration(&c.Retry.MaxBackoff), "max-backoff", "longest retry's wait (default 30s)")

	flags.Var(count(&c.Batch.MaxRecords), "batch-size", "send up to this many records as JSON")
	flags.Var(size(&c.Batch.MaxBytes), "batch-bytes", "and of this size (default 1MiB)")
	flags.Var(duration(&c.Batch.MaxWait), "batch-wait", "wait to fill one (default 100ms)")

	flags.Var(count(&c.DeadLetters.AfterFailures), "dead-letter-after", "failures that count (default 5)")
	flags.Var(duration(&c.DeadLetters.GiveUpAfter), "give-up-after", "dead-letter with no proof after this")
	flags.Var(count(&c.DeadLetters.Burst), "dead-letter-burst", "most in a row (default 100)")
	flags.Var(share(&c.DeadLetters.PerSuccess, false), "dead-letter-per-success", "more for each success (default 10%)")
	flags.Var(number(&c.DeadLetters.PerMinute), "dead-letter-per-minute", "more each minute (default 1)")

	flags.Var(duration(&c.Objective), "objective", "warn when records wait 80% of this")
	flags.Var(&s.publishedAt, "published-at", "when a record's wait began")
	flags.StringVar(&s.publishedZone, "published-zone", "", "`zone` of such a time that has none,\nas in UTC or Europe/Berlin")
	flags.Var(&s.class, "class", "sorts records, to count and to shed")
	flags.StringArrayVar(&s.shedClasses, "shed-class", nil, "`classes` that may be shed when late")
	flags.Var(duration(&c.Shed.After), "shed-after", "how late that is")
	flags.Var(share(&c.Shed.Keep, true), "shed-keep", "`share` to send all the same")
	flags.StringVar(&c.Shed.Topic, "shed-topic", "", "move them to this `topic`, or drop them")
}

func (s *relaySettings) addKafkaFlags(flags *pflag.FlagSet) {
	k := &s.kafka
	s.startAt, s.protocol, s.source.settings.Isolation = "earliest", "classic", assess.ReadCommitted
	flags.Var(choice(&s.startAt, "earliest", "latest"), "start-at", "a new group's `place`: earliest or\nlatest")
	flags.Var(choice(&s.source.settings.Isolation, assess.ReadCommitted, assess.ReadUncommitted), "isolation-level", "`level`: also read_uncommitted\n")
	flags.Var(choice(&s.protocol, "classic", "consumer"), "group-protocol", "`name`: consumer is KIP-848\n")
	flags.StringVar(&k.InstanceID, "instance-id", "", "be a static member with this `ID`")
	flags.Var(duration(&k.SessionTimeout), "session-timeout", "silence that ends a membership\n(default 45s)")
	flags.Var(duration(&k.HeartbeatInterval), "heartbeat-interval", "time between heartbeats (default 3s)")
	flags.Var(duration(&k.RebalanceTimeout), "rebalance-timeout", "longest hand-over (default 3 times\n--drain-timeout, at least 1m)")
	flags.Var(duration(&k.CommitInterval), "commit-interval", "time between commits (default 1s)")
	flags.Var(size(&k.MaxFetchBytes), "max-fetch", "most in one fetch (default an\neighth of the buffer)")
	flags.Var(size(&k.MaxPartitionFetchBytes), "max-partition-fetch", "most of a partition (default 1MiB)")
}

// relayNeeds lists, for some flags, another without which they would be ignored.
var relayNeeds = [][2]string{
	{"batch-bytes", "batch-size"}, {"batch-wait", "batch-size"}, {"published-zone", "published-at"},
	{"shed-class", "class"}, {"shed-class", "shed-after"}, {"shed-after", "shed-class"}, {"shed-keep", "shed-class"}, {"shed-topic", "shed-class"},
}

func (s *relaySettings) resolve() error {
	flags := s.source.flags
	if s.source.configFile != "" {
		top, err := s.source.readTop()
		if err == nil {
			s.source.top = top
			err = cmp.Or(top.Allow(keysOf(flags, clientKey)), s.source.takeSection(top, fileTop))
		}
		if err != nil {
			return err
		}
	}
	if err := s.checkBroker(); err != nil {
		return err
	}
	for _, need := range relayNeeds {
		if flags.Changed(need[0]) && !flags.Changed(need[1]) {
			return fmt.Errorf("%s needs --%s", origin(flags, need[0]), need[1])
		}
	}
	if s.batched() && flags.Changed("forward-header") {
		return fmt.Errorf("%s does not apply to a batch, which is one JSON document: drop it or --batch-size", origin(flags, "forward-header"))
	}
	if err := serve.CheckWebConfig(s.webConfig); err != nil {
		return fmt.Errorf("%s: %s", origin(flags, "web-config"), err.Error())
	}
	s.relay.Targets, s.relay.Forward = listedURLs(s.relay.Targets), listed(s.relay.Forward)
	if err := cmp.Or(s.checkHeadersStay(), s.resolveTimeouts(), s.resolvePublishedAt()); err != nil {
		return err
	}
	s.resolveFields()
	if s.readsQueue() {
		return nil
	}
	return s.source.resolveOne(nil)
}

// fitOpenFiles keeps calls from taking the descriptors that commits, dead letters and probes need.
func (s *relaySettings) fitOpenFiles(limit int, log *slog.Logger) {
	c := &s.config
	wanted := cmp.Or(c.MaxConcurrency, consume.DefaultMaxConcurrency)
	running, idle := relay.FitConnections(wanted, len(s.relay.Targets), limit)
	s.relay.Connections = idle
	if running < wanted {
		c.MinConcurrency, c.MaxConcurrency = min(c.MinConcurrency, running), running
		log.Warn("there are too few file descriptors for --max-concurrency, so fewer calls will run: "+openfiles.Advice,
			"open_files", limit, "max_concurrency", running)
	}
}

// resolveTimeouts lets a drain wait as long as a call may run. The next owner of a
// partition would otherwise send a key's records beside a call that is still at work.
func (s *relaySettings) resolveTimeouts() error {
	c := &s.config
	s.relay.AbandonAfter = cmp.Or(s.relay.AbandonAfter, max(timeoutsToAbandon*c.Timeout, leastAbandon))
	if s.relay.AbandonAfter < c.Timeout {
		return fmt.Errorf("%s (%s) is below --timeout (%s): raise the first or lower the second",
			origin(s.source.flags, "abandon-after"), s.relay.AbandonAfter, c.Timeout)
	}
	drain := min(s.relay.AbandonAfter, longestDefaultDrain)
	if s.kafka.RebalanceTimeout > 0 {
		drain = min(drain, s.kafka.RebalanceTimeout*2/3) // A default gives way to the bound that the user did set.
	}
	c.DrainTimeout = cmp.Or(c.DrainTimeout, drain)
	return nil
}

// fieldWarningInterval is how often a field that cannot be read is logged.
const fieldWarningInterval = time.Minute

func (s *relaySettings) resolvePublishedAt() error {
	if !s.source.flags.Changed("published-at") {
		return nil
	}
	var zone *time.Location
	if s.publishedZone != "" {
		var err error
		zone, err = time.LoadLocation(s.publishedZone)
		if err != nil {
			return fmt.Errorf("%s: write a zone such as UTC or Europe/Berlin", origin(s.source.flags, "published-zone"))
		}
	}
	var warnings sync.Map // By reason, so that a harmless one hides no other.
	s.config.PublishedAt = func(r *runtime.Record) time.Time {
		at, err := s.publishedAt.Time(r, zone)
		if err != nil && r.Value != nil {
			warning, _ := warnings.LoadOrStore(err, &xrate.Sometimes{Interval: fieldWarningInterval})
			warning.(*xrate.Sometimes).Do(func() {
				s.config.Logger.Warn("a record's --published-at is unknown, so it is never shed and its wait is not measured",
					"topic", r.Topic, "partition", r.Partition, "offset", r.Offset, "reason", err)
			})
		}
		return at
	}
	return nil
}

func (s *relaySettings) resolveFields() {
	c, flags := &s.config, s.source.flags
	c.Ordering = map[string]runtime.Ordering{"key": runtime.ByKey, "partition": runtime.ByPartition, "none": runtime.Unordered}[s.ordering]
	if flags.Changed("key") {
		warning := &xrate.Sometimes{Interval: fieldWarningInterval}
		c.Key = func(r *runtime.Record) []byte {
			if key := s.key.Text(r); key != "" {
				return []byte(key)
			}
			if r.Value != nil { // A tombstone is expected to lack it.
				warning.Do(func() {
					c.Logger.Warn("a record lacks the --key field, so only its own key orders it; is the field misspelt?",
						"topic", r.Topic, "partition", r.Partition, "offset", r.Offset)
				})
			}
			return nil
		}
	}
	s.relay.Ordering, s.relay.Key = c.Ordering, c.Key
	s.relay.Queue = s.readsQueue()
	classes := listed(s.shedClasses)
	if flags.Changed("class") {
		c.Class = func(r *runtime.Record) string { return s.class.Class(r, classes) }
	}
	if len(classes) > 0 {
		c.Shed.Sheddable = func(r *runtime.Record) bool { return slices.Contains(classes, s.class.Text(r)) }
	}
}

func (s *relaySettings) batched() bool { return s.config.Batch.MaxRecords > 0 }

// name labels the relay's metrics.
func (s *relaySettings) name() string { return cmp.Or(s.kafka.Group, s.queue.Queue) }

func (s *relaySettings) recordSource() runtime.Source {
	if s.readsQueue() {
		return s.queue
	}
	k := s.kafka
	k.Brokers, k.ClientOptions, k.Topics = s.source.brokers, s.source.security.Options, listed(k.Topics)
	k.StartAtEnd, k.ReadUncommitted = s.startAt == "latest", s.source.settings.Isolation == assess.ReadUncommitted
	if s.protocol == "consumer" {
		k.Protocol = kafka.ConsumerProtocol
	}
	return k
}
