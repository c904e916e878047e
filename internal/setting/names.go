package setting

// The fields of headway.Config.
var (
	MinConcurrency       = Name{"Config.MinConcurrency", "--min-concurrency"}
	MaxConcurrency       = Name{"Config.MaxConcurrency", "--max-concurrency"}
	RateLimit            = Name{"Config.RateLimit", "--rate-limit"}
	Timeout              = Name{"Config.Timeout", "--timeout"}
	Ordering             = Name{"Config.Ordering", "--ordering"}
	Key                  = Name{"Config.Key", "--key"}
	MaxBufferBytes       = Name{"Config.MaxBufferBytes", "--max-buffer"}
	DrainTimeout         = Name{"Config.DrainTimeout", "--drain-timeout"}
	Objective            = Name{"Config.Objective", "--objective"}
	PublishedAt          = Name{"Config.PublishedAt", "--published-at"}
	Class                = Name{"Config.Class", "--class"}
	Tenant               = Name{"Config.Tenant", "--tenant"}
	Sheddable            = Name{"Config.Shed.Sheddable", "--shed-class"}
	MinBackoff           = Name{"Config.Retry.MinBackoff", "--min-backoff"}
	MaxBackoff           = Name{"Config.Retry.MaxBackoff", "--max-backoff"}
	BatchMaxRecords      = Name{"Config.Batch.MaxRecords", "--batch-size"}
	BatchMaxBytes        = Name{"Config.Batch.MaxBytes", "--batch-bytes"}
	BatchMaxWait         = Name{"Config.Batch.MaxWait", "--batch-wait"}
	ShedAfter            = Name{"Config.Shed.After", "--shed-after"}
	ShedKeep             = Name{"Config.Shed.Keep", "--shed-keep"}
	ShedTopic            = Name{"Config.Shed.Topic", "--shed-topic"}
	GiveUpAfter          = Name{"Config.DeadLetters.GiveUpAfter", "--give-up-after"}
	DeadLetterAfter      = Name{"Config.DeadLetters.AfterFailures", "--dead-letter-after"}
	DeadLetterBurst      = Name{"Config.DeadLetters.Burst", "--dead-letter-burst"}
	DeadLetterPerSuccess = Name{"Config.DeadLetters.PerSuccess", "--dead-letter-per-success"}
	DeadLetterPerMinute  = Name{"Config.DeadLetters.PerMinute", "--dead-letter-per-minute"}
)

// The fields of kafka.Source.
var (
	Brokers                = Name{"Source.Brokers", "--bootstrap-server"}
	Group                  = Name{"Source.Group", "--group"}
	Topics                 = Name{"Source.Topics", "--topic"}
	TopicPattern           = Name{"Source.TopicPattern", "--topic-pattern"}
	DeadLetterTopic        = Name{"Source.DeadLetterTopic", "--dead-letter-topic"}
	ClientOptions          = Name{"Source.ClientOptions", "the client's settings"}
	Protocol               = Name{"Source.Protocol", "--group-protocol"}
	InstanceID             = Name{"Source.InstanceID", "--instance-id"}
	SessionTimeout         = Name{"Source.SessionTimeout", "--session-timeout"}
	HeartbeatInterval      = Name{"Source.HeartbeatInterval", "--heartbeat-interval"}
	RebalanceTimeout       = Name{"Source.RebalanceTimeout", "--rebalance-timeout"}
	CommitInterval         = Name{"Source.CommitInterval", "--commit-interval"}
	MaxFetchBytes          = Name{"Source.MaxFetchBytes", "--max-fetch"}
	MaxPartitionFetchBytes = Name{"Source.MaxPartitionFetchBytes", "--max-partition-fetch"}
)

// The fields of rabbitmq.Source.
var (
	URL           = Name{"Source.URL", "--amqp"}
	TLS           = Name{"Source.TLS", "the URL's cacertfile"}
	Queue         = Name{"Source.Queue", "--queue"}
	NoRescue      = Name{"Source.NoRescue", "--no-rescue"}
	Prefetch      = Name{"Source.Prefetch", "--prefetch"}
	DeadLetterKey = Name{"Source.DeadLetterKey", "--dead-letter-key"}
)

// OrDefault ends the advice on a bad number. A flag is left out to get its default, which needs no saying.
var OrDefault = Name{", or leave it zero for the default", ""}
