package cli

import (
	"cmp"
	"fmt"
	"time"
	_ "time/tzdata" // The image has no zones for --published-zone.

	runtime "github.com/headway/headway"
	"github.com/headway/headway/internal/flagset"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/relay"
	"github.com/headway/headway/internal/serve"
	"github.com/headway/headway/internal/target"
	"github.com/headway/headway/kafka"
)

// relaySettings binds the relay's flags to its settings.
type relaySettings struct {
	relay.Settings
	targetFlags
	getenv func(string) string
	listen string

	// These are kept as typed, until resolve puts their meaning in Settings.
	ordering, startAt, protocol string
	publishedZone, rack         string
	routes, assignors           []string
	isolation                   assess.Isolation
}

func (a *app) declareRelay(flags *flagset.Set) *relaySettings {
	s := &relaySettings{targetFlags: a.declareTarget(flags, target.Command{Kafka: true}), getenv: a.Getenv}
	flags.Hide(func(flag *flagset.Flag) bool { return flag.Name == "cluster" })
	flags.StringVar(&s.Kafka.Group, "group", "", "the consumer group's `name`", flagset.KafkaOnly, flagset.Required)
	flags.ListVar(&s.Kafka.Topics, "topic", "`topics` to read; repeatable", flagset.KafkaOnly, flagset.Required, flagset.Distinctive)
	flags.StringVar(&s.Kafka.TopicPattern, "topic-pattern", "",
		"also read the topics, new ones too,\nwhose whole name matches this `regexp`", flagset.KafkaOnly, flagset.Distinctive)
	flags.ListVar(&s.Service.Targets, "to", "`URL` or unix:SOCKET:/PATH; repeatable", flagset.Required, flagset.Distinctive)
	flags.ListVar(&s.routes, "route", "post one topic elsewhere than --to:\n`TOPIC=URL`; repeatable",
		flagset.KafkaOnly, flagset.Pairs, flagset.Distinctive)
	flags.StringVar(&s.Kafka.DeadLetterTopic, "dead-letter-topic", "", "`topic` for bad records; without one\nthey are held",
		flagset.KafkaOnly)
	flags.StringVar(&s.listen, "listen", "127.0.0.1:9481", "`ADDR` for metrics and health\nchecks")
	flags.StringVar(&s.WebConfig, "web-config", "", "`file` that adds TLS and passwords", flagset.Path)
	flags.BoolVar(&s.AllowControl, "allow-control", false, "serve the routes that release held\nrecords, pause, resume and set the rate")

	flags.ListVar(&s.Service.Headers, "header", "add a header, `'Name: value'`, which may\nhold ${env:NAME} or ${file:PATH}", flagset.Pairs)
	flags.ListVar(&s.Service.Forward, "forward-header", "also send record headers of these\n`names` as HTTP headers")
	flags.StringVar(&s.Service.ContentType, "content-type", "application/octet-stream", "the values' `type`\n")
	s.addRuntimeFlags(flags)
	s.addKafkaFlags(flags)
	s.addQueueFlags(flags)
	return s
}

func (s *relaySettings) addRuntimeFlags(flags *flagset.Set) {
	c := &s.Consumer
	c.Timeout = relay.DefaultTimeout
	s.ordering = "key"
	flags.Var(flagset.Duration(&c.Timeout), "timeout", "report a slower call")
	flags.Var(flagset.Duration(&s.Service.AbandonAfter), "abandon-after",
		"give a call up, and free its key\n(default 10 timeouts, at least 5m)")
	flags.Var(flagset.Count(&c.MinConcurrency), "min-concurrency", "fewest calls at once (default 1)")
	flags.Var(flagset.Count(&c.MaxConcurrency), "max-concurrency", "most calls at once (default 256, or\n4096 if calls are joined)")
	flags.Var(flagset.Rate(&c.RateLimit), "rate-limit", "most records, as in 500/s")
	flags.Var(flagset.Size(&c.MaxBufferBytes), "max-buffer", "records in memory (default 64MiB)")
	flags.Var(flagset.Choice(&s.ordering, "key", "partition", "none"), "ordering", "keep order `by` key, partition or\nnone")
	flags.Var(&s.Key, "key", "order by this, not the record's key")
	flags.Var(&s.Tenant, "tenant", "whose a record is: one tenant's outage\nor flood then delays no other")
	flags.Var(flagset.Duration(&c.DrainTimeout), "drain-timeout", "wait for calls on a stop or hand-over\n(default --abandon-after)")
	flags.Var(flagset.Duration(&c.Retry.MinBackoff), "min-backoff", "first retry's wait (default 100ms)")
	flags.Var(flagset.Duration(&c.Retry.MaxBackoff), "max-backoff", "longest retry's wait (default 30s)")

	flags.Var(flagset.Count(&c.Batch.MaxRecords), "batch-size", "send up to this many records as JSON")
	flags.Var(flagset.Size(&c.Batch.MaxBytes), "batch-bytes", "and of this size (default 1MiB)").Needs("batch-size")
	flags.Var(flagset.Duration(&c.Batch.MaxWait), "batch-wait", "wait to fill one (default 100ms)").Needs("batch-size")

	flags.Var(flagset.Count(&c.DeadLetters.AfterFailures), "dead-letter-after", "failures that count (default 5)")
	flags.Var(flagset.Duration(&c.DeadLetters.GiveUpAfter), "give-up-after", "dead-letter with no proof after this")
	flags.Var(flagset.Count(&c.DeadLetters.Burst), "dead-letter-burst", "most in a row (default 100)")
	flags.Var(flagset.Share(&c.DeadLetters.PerSuccess, false), "dead-letter-per-success", "more for each success (default 10%)")
	flags.Var(flagset.Number(&c.DeadLetters.PerMinute), "dead-letter-per-minute", "more each minute (default 1)")

	flags.Var(flagset.Duration(&c.Objective), "objective", "warn when records wait 80% of this")
	flags.Var(&s.PublishedAt, "published-at", "when a record's wait began")
	flags.StringVar(&s.publishedZone, "published-zone", "",
		"`zone` of such a time that has none,\nas in UTC or Europe/Berlin").Needs("published-at")
	flags.Var(&s.Class, "class", "sorts records, to count and to shed")
	flags.ListVar(&s.ShedClasses, "shed-class", "`classes` that may be shed when late").Needs("class", "shed-after")
	flags.Var(flagset.Duration(&c.Shed.After), "shed-after", "how late that is").Needs("shed-class")
	flags.Var(flagset.Share(&c.Shed.Keep, true), "shed-keep", "`share` to send all the same").Needs("shed-class")
	flags.StringVar(&c.Shed.Topic, "shed-topic", "", "move them to this `topic`, or drop them").Needs("shed-class")
}

func (s *relaySettings) addKafkaFlags(flags *flagset.Set) {
	k := &s.Kafka
	s.protocol = "classic"
	s.isolation = assess.ReadCommitted
	flags.StringVar(&s.startAt, "start-at", "earliest", "a new group's `place`: also latest, or\na time such as 2h or 03:10Z\n",
		flagset.KafkaOnly)
	flags.Var(flagset.Choice(&s.isolation, assess.ReadCommitted, assess.ReadUncommitted),
		"isolation-level", "`level`: also read_uncommitted\n", flagset.KafkaOnly)
	flags.Var(flagset.Choice(&s.protocol, "classic", "consumer"), "group-protocol", "`name`: consumer is KIP-848\n", flagset.KafkaOnly)
	flags.ListVar(&s.assignors, "assignor", "offer only this `list`: range, sticky,\nroundrobin, cooperative-sticky", flagset.KafkaOnly)
	flags.StringVar(&s.rack, "rack", "", "fetch from replicas in this `rack`,\nas client.rack does", flagset.KafkaOnly)
	flags.StringVar(&k.InstanceID, "instance-id", "", "be a static member with this `ID`", flagset.KafkaOnly)
	flags.Var(flagset.Duration(&k.SessionTimeout), "session-timeout", "silence that ends a membership\n(default 45s)", flagset.KafkaOnly)
	flags.Var(flagset.Duration(&k.HeartbeatInterval), "heartbeat-interval", "time between heartbeats (default 3s)", flagset.KafkaOnly)
	flags.Var(flagset.Duration(&k.RebalanceTimeout), "rebalance-timeout",
		"longest hand-over (default 3 times\n--drain-timeout, at least 1m)", flagset.KafkaOnly)
	flags.Var(flagset.Duration(&k.CommitInterval), "commit-interval", "time between commits (default 1s)", flagset.KafkaOnly)
	flags.Var(flagset.Size(&k.MaxFetchBytes), "max-fetch", "most in one fetch (default an\neighth of the buffer)", flagset.KafkaOnly)
	flags.Var(flagset.Size(&k.MaxPartitionFetchBytes), "max-partition-fetch", "most of a partition (default 1MiB)", flagset.KafkaOnly)
}

func (s *relaySettings) resolve() error {
	flags := s.flags
	file, err := s.resolver.ReadFlatFile()
	if err != nil {
		return err
	}
	if err := cmp.Or(s.checkBroker(), flags.CheckNeeds()); err != nil {
		return err
	}
	if s.Batched() && flags.Given("forward-header") {
		return fmt.Errorf("%s does not apply to a batch, which is one JSON document: drop it or --batch-size",
			flags.Origin("forward-header"))
	}
	if err := serve.CheckWebConfig(s.WebConfig); err != nil {
		return fmt.Errorf("%s: %s", flags.Origin("web-config"), err.Error())
	}
	s.Service.Targets = flagset.SplitURLs(s.Service.Targets)
	if s.Service.Routes, err = parseRoutes(s.routes); err != nil {
		return fmt.Errorf("%s: %w", flags.Origin("route"), err)
	}
	s.Service.Forward = flagset.SplitList(s.Service.Forward)
	s.ShedClasses = flagset.SplitList(s.ShedClasses)
	s.Consumer.Ordering = orderings[s.ordering]
	s.FromQueue = s.readsQueue()
	if err := cmp.Or(s.checkHeadersStay(file), s.resolveTimeouts(), s.resolveZone()); err != nil {
		return err
	}
	if s.readsQueue() {
		s.target = s.resolver.Unresolved()
		return nil
	}
	return s.resolveKafka()
}

var orderings = map[string]runtime.Ordering{"key": runtime.ByKey, "partition": runtime.ByPartition, "none": runtime.Unordered}

func (s *relaySettings) resolveTimeouts() error {
	s.DefaultTimeouts()
	if s.Service.AbandonAfter < s.Consumer.Timeout {
		return fmt.Errorf("%s (%s) is below --timeout (%s): raise the first or lower the second",
			s.flags.Origin("abandon-after"), s.Service.AbandonAfter, s.Consumer.Timeout)
	}
	return nil
}

func (s *relaySettings) resolveZone() error {
	if s.publishedZone == "" {
		return nil
	}
	zone, err := time.LoadLocation(s.publishedZone)
	if err != nil {
		return fmt.Errorf("%s: write a zone such as UTC or Europe/Berlin", s.flags.Origin("published-zone"))
	}
	s.PublishedZone = zone
	return nil
}

func (s *relaySettings) resolveKafka() (err error) {
	s.target, err = s.resolver.ResolveFlat()
	if err != nil {
		return err
	}
	broker := s.cluster().Kafka()
	k := &s.Kafka
	k.Brokers = broker.Brokers
	k.Topics = flagset.SplitList(k.Topics)
	k.ReadUncommitted = s.isolation == assess.ReadUncommitted
	if s.protocol == "consumer" {
		k.Protocol = kafka.ConsumerProtocol
	}
	return cmp.Or(s.checkRoutes(), s.resolveMember(broker.Client()), s.resolveStart(time.Now()))
}
