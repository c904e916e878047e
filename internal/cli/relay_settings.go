package cli

import (
	"cmp"
	"fmt"
	"time"
	_ "time/tzdata" // The image has no zones for --published-zone.

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	runtime "github.com/headway/headway"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/relay"
	"github.com/headway/headway/internal/serve"
	"github.com/headway/headway/kafka"
)

// relaySettings binds the relay's flags to its settings.
type relaySettings struct {
	relay.Settings
	source source
	listen string

	// These are kept as typed, until resolve puts their meaning in Settings.
	ordering, startAt, protocol string
	publishedZone               string
}

func (s *relaySettings) addFlags(flags *pflag.FlagSet) {
	s.source.addConnectionFlags(flags)
	_ = flags.MarkHidden("cluster")
	flags.StringVar(&s.Kafka.Group, "group", "", "the consumer group's `name`")
	flags.StringArrayVar(&s.Kafka.Topics, "topic", nil, "`topics` to read; repeatable")
	flags.StringArrayVar(&s.Service.Targets, "to", nil, "`URL` or unix:SOCKET:/PATH; repeatable")
	flags.StringVar(&s.Kafka.DeadLetterTopic, "dead-letter-topic", "", "`topic` for bad records; without one\nthey are held")
	flags.StringVar(&s.listen, "listen", "127.0.0.1:9481", "`ADDR` for metrics and health\nchecks")
	flags.StringVar(&s.WebConfig, "web-config", "", "`file` that adds TLS and passwords")
	_ = cobra.MarkFlagFilename(flags, "web-config")
	flags.BoolVar(&s.AllowControl, "allow-control", false, "serve the routes that release held\nrecords, pause, resume and set the rate")

	flags.StringArrayVar(&s.Service.Headers, "header", nil, "add a header, `'Name: value'`, which may\nhold ${env:NAME} or ${file:PATH}")
	flags.StringArrayVar(&s.Service.Forward, "forward-header", nil, "also send record headers of these\n`names` as HTTP headers")
	flags.StringVar(&s.Service.ContentType, "content-type", "application/octet-stream", "the values' `type`\n")
	s.addRuntimeFlags(flags)
	s.addKafkaFlags(flags)
	s.addQueueFlags(flags)
}

func (s *relaySettings) addRuntimeFlags(flags *pflag.FlagSet) {
	c := &s.Consumer
	c.Timeout = relay.DefaultTimeout
	s.ordering = "key"
	flags.Var(duration(&c.Timeout), "timeout", "report a slower call")
	flags.Var(duration(&s.Service.AbandonAfter), "abandon-after", "give a call up, and free its key\n(default 10 timeouts, at least 5m)")
	flags.Var(count(&c.MinConcurrency), "min-concurrency", "fewest calls at once (default 1)")
	flags.Var(count(&c.MaxConcurrency), "max-concurrency", "most calls at once (default 256)")
	flags.Var(rate(&c.RateLimit), "rate-limit", "most records, as in 500/s")
	flags.Var(size(&c.MaxBufferBytes), "max-buffer", "records in memory (default 64MiB)")
	flags.Var(choice(&s.ordering, "key", "partition", "none"), "ordering", "keep order `by` key, partition or\nnone")
	flags.Var(&s.Key, "key", "order by this, not the record's key")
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
	flags.Var(&s.PublishedAt, "published-at", "when a record's wait began")
	flags.StringVar(&s.publishedZone, "published-zone", "", "`zone` of such a time that has none,\nas in UTC or Europe/Berlin")
	flags.Var(&s.Class, "class", "sorts records, to count and to shed")
	flags.StringArrayVar(&s.ShedClasses, "shed-class", nil, "`classes` that may be shed when late")
	flags.Var(duration(&c.Shed.After), "shed-after", "how late that is")
	flags.Var(share(&c.Shed.Keep, true), "shed-keep", "`share` to send all the same")
	flags.StringVar(&c.Shed.Topic, "shed-topic", "", "move them to this `topic`, or drop them")
}

func (s *relaySettings) addKafkaFlags(flags *pflag.FlagSet) {
	k := &s.Kafka
	s.startAt = "earliest"
	s.protocol = "classic"
	s.source.settings.Isolation = assess.ReadCommitted
	flags.Var(choice(&s.startAt, "earliest", "latest"), "start-at", "a new group's `place`: earliest or\nlatest")
	flags.Var(choice(&s.source.settings.Isolation, assess.ReadCommitted, assess.ReadUncommitted),
		"isolation-level", "`level`: also read_uncommitted\n")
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
	{"shed-class", "class"}, {"shed-class", "shed-after"},
	{"shed-after", "shed-class"}, {"shed-keep", "shed-class"}, {"shed-topic", "shed-class"},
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
	if s.Batched() && flags.Changed("forward-header") {
		return fmt.Errorf("%s does not apply to a batch, which is one JSON document: drop it or --batch-size",
			origin(flags, "forward-header"))
	}
	if err := serve.CheckWebConfig(s.WebConfig); err != nil {
		return fmt.Errorf("%s: %s", origin(flags, "web-config"), err.Error())
	}
	s.Service.Targets = listedURLs(s.Service.Targets)
	s.Service.Forward = listed(s.Service.Forward)
	s.ShedClasses = listed(s.ShedClasses)
	s.Consumer.Ordering = orderings[s.ordering]
	s.FromQueue = s.readsQueue()
	if err := cmp.Or(s.checkHeadersStay(), s.resolveTimeouts(), s.resolveZone()); err != nil {
		return err
	}
	if s.readsQueue() {
		return nil
	}
	return s.resolveKafka()
}

var orderings = map[string]runtime.Ordering{"key": runtime.ByKey, "partition": runtime.ByPartition, "none": runtime.Unordered}

func (s *relaySettings) resolveTimeouts() error {
	s.DefaultTimeouts()
	if s.Service.AbandonAfter < s.Consumer.Timeout {
		return fmt.Errorf("%s (%s) is below --timeout (%s): raise the first or lower the second",
			origin(s.source.flags, "abandon-after"), s.Service.AbandonAfter, s.Consumer.Timeout)
	}
	return nil
}

func (s *relaySettings) resolveZone() error {
	if s.publishedZone == "" {
		return nil
	}
	zone, err := time.LoadLocation(s.publishedZone)
	if err != nil {
		return fmt.Errorf("%s: write a zone such as UTC or Europe/Berlin", origin(s.source.flags, "published-zone"))
	}
	s.PublishedZone = zone
	return nil
}

func (s *relaySettings) resolveKafka() error {
	if err := s.source.resolveOne(nil); err != nil {
		return err
	}
	k := &s.Kafka
	k.Brokers = s.source.brokers
	k.ClientOptions = s.source.security.Options
	k.Topics = listed(k.Topics)
	k.StartAtEnd = s.startAt == "latest"
	k.ReadUncommitted = s.source.settings.Isolation == assess.ReadUncommitted
	if s.protocol == "consumer" {
		k.Protocol = kafka.ConsumerProtocol
	}
	return nil
}
