// Package flagwords rewords the runtime's messages for those who run it as the
// relay, and know its settings as flags.
//
// It works on text, because the monitor's advice and the runtime's log have no
// other form. So its tests read the messages in the source, and fail when an
// entry here matches none, or a message keeps a Go name that a relay could show.
package flagwords

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// flags are the relay's names for the runtime's fields.
var flags = map[string]string{
	"Config.MinConcurrency":            "--min-concurrency",
	"Config.MaxConcurrency":            "--max-concurrency",
	"Config.RateLimit":                 "--rate-limit",
	"Config.Timeout":                   "--timeout",
	"Config.Ordering":                  "--ordering",
	"Config.Key":                       "--key",
	"Config.MaxBufferBytes":            "--max-buffer",
	"Config.DrainTimeout":              "--drain-timeout",
	"Config.Objective":                 "--objective",
	"Config.Retry.MinBackoff":          "--min-backoff",
	"Config.Retry.MaxBackoff":          "--max-backoff",
	"Config.Batch.MaxRecords":          "--batch-size",
	"Config.Batch.MaxBytes":            "--batch-bytes",
	"Config.Batch.MaxWait":             "--batch-wait",
	"Config.Shed.After":                "--shed-after",
	"Config.Shed.Keep":                 "--shed-keep",
	"Config.Shed.Topic":                "--shed-topic",
	"Config.DeadLetters.GiveUpAfter":   "--give-up-after",
	"Config.DeadLetters.AfterFailures": "--dead-letter-after",
	"Config.DeadLetters.Burst":         "--dead-letter-burst",
	"Config.DeadLetters.PerSuccess":    "--dead-letter-per-success",
	"Config.DeadLetters.PerMinute":     "--dead-letter-per-minute",
	"Source.Brokers":                   "--bootstrap-server",
	"Source.Group":                     "--group",
	"Source.Topics":                    "--topic",
	"Source.DeadLetterTopic":           "--dead-letter-topic",
	"Source.ClientOptions":             "the client's settings",
	"Source.Protocol":                  "--group-protocol",
	"Source.InstanceID":                "--instance-id",
	"Source.SessionTimeout":            "--session-timeout",
	"Source.HeartbeatInterval":         "--heartbeat-interval",
	"Source.RebalanceTimeout":          "--rebalance-timeout",
	"Source.CommitInterval":            "--commit-interval",
	"Source.MaxFetchBytes":             "--max-fetch",
	"Source.MaxPartitionFetchBytes":    "--max-partition-fetch",
	"Source.URL":                       "--amqp",
	"Source.TLS":                       "the URL's cacertfile",
	"Source.Queue":                     "--queue",
	"Source.NoRescue":                  "--no-rescue",
	"Source.Prefetch":                  "--prefetch",
	"Source.DeadLetterKey":             "--dead-letter-key",

	// A message may shorten a name.
	"ClientOptions":                "the client's settings",
	"MaxBufferBytes":               "--max-buffer",
	"MaxFetchBytes":                "--max-fetch",
	"DrainTimeout":                 "--drain-timeout",
	"SessionTimeout":               "--session-timeout",
	"DeadLetterPolicy.GiveUpAfter": "--give-up-after",
}

// phrases are advice that differs for a relay, or does not apply to one.
var phrases = map[string]string{
	"call Consumer.ReleaseHeld": "POST /api/v1/release to the relay, which needs --allow-control",
	", or pass a larger kgo.MaxDecompressBatchBytes in Source.ClientOptions": "",
	" (or kgo.SessionTimeout)":            "",
	" (or kgo.HeartbeatInterval)":         "",
	", kgo.Balancers":                     "",
	", or leave it zero for the default":  "",
	", or leave it zero":                  "",
	" (a bare number counts nanoseconds)": "",

	"64<<10":                       "64KiB",
	"64<<20":                       "64MiB",
	"kafka.ClassicProtocol":        "classic",
	"is not ByKey":                 "is not key",
	"return Permanent":             "answer 422 (which counts once the service has accepted a record)",
	"the source's DeadLetterTopic": "--dead-letter-topic",

	"the source's DeadLetterExchange or DeadLetterKey": "--dead-letter-exchange or --dead-letter-key",
}

// packagePrefix is taken only from the start: further on it may be a service's own text.
var packagePrefix = regexp.MustCompile(`^((headway|kafka|rabbitmq): )+`)

// entry matches the longest that it can, and never a part of a word.
var entry = func() *regexp.Regexp {
	all := slices.AppendSeq(slices.Collect(maps.Keys(flags)), maps.Keys(phrases))
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	edge := regexp.MustCompile(`^\b|\b$`)
	for i, text := range all {
		all[i] = edge.ReplaceAllLiteralString(regexp.QuoteMeta(text), `\b`)
	}
	return regexp.MustCompile(strings.Join(all, "|"))
}()

// Of returns a message with flags in place of Go's fields.
func Of(message string) string {
	return entry.ReplaceAllStringFunc(packagePrefix.ReplaceAllString(message, ""), func(match string) string {
		return cmp.Or(flags[match], phrases[match])
	})
}
