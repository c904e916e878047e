package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/deadletter"
	"github.com/headway/headway/internal/kafkaconn"
	"github.com/headway/headway/internal/kafkaconn/acl"
	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/names"
)

// A consumer's rights.
var (
	joinGroup    = right{"Read", kmsg.ACLOperationRead, group, "AlterGroup", true, "the consumer can neither join nor commit"}
	readTopic    = right{"Read", kmsg.ACLOperationRead, topic, "ReadData", true, "the consumer gets no records"}
	writeLetters = right{
		"Write", kmsg.ACLOperationWrite, topic, "WriteData", true, "a record that is to be moved there is held, and blocks its key",
	}
	seePolicy = right{name: "DescribeConfigs", resource: topic, action: seeRetention.action}
)

// Consumer checks the rights of one that reads some topics as a group, and moves
// dead letters and shed records to others. Names are raw.
func (k Kafka) Consumer(ctx context.Context, name string, reads, writes []string) []Result {
	client, err := cluster.New(k.Config.Brokers, k.Config.ClientOptions)
	if err != nil {
		return setUpFailure(err)
	}
	defer client.Close()
	topics := slices.Compact(slices.Sorted(slices.Values(slices.Concat(reads, writes))))
	access, problem := acl.Probe(ctx, client, []string{name}, topics)
	if problem != nil {
		return []Result{failure(Connection, *problem)}
	}
	results := k.connection(access)
	absent := func(name string) bool { return access.Topics[name].Absent }
	for _, name := range topics {
		if absent(name) {
			results = append(results, failure(Configuration, report.Problem{
				Message: some(topic, []string{name}) + " does not exist",
				Fix:     "Correct the name, or create the topic: Headway never does.",
			}))
		}
	}
	writes = slices.Compact(slices.DeleteFunc(slices.Clone(writes), absent))
	results = slices.Concat(results,
		k.judge(joinGroup, []string{name}, access.Groups),
		k.judge(readTopic, slices.DeleteFunc(slices.Clone(reads), absent), access.Topics),
		k.judge(writeLetters, writes, access.Topics),
	)
	for _, name := range writes {
		results = append(results, k.destination(ctx, name, reads))
	}
	return results
}

// destination checks that a topic would keep the records that are set aside in it.
func (k Kafka) destination(ctx context.Context, name string, reads []string) Result {
	named := some(topic, []string{name})
	if slices.Contains(reads, name) {
		return failure(Configuration, report.Problem{
			Message: named + " is also read, so the records that are set aside there would go round for ever",
			Fix:     "Name another topic for them.",
		})
	}
	switch compacted, err := k.compacted(ctx, name); {
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		message := fmt.Sprintf("Without DescribeConfigs, it is unknown whether %s is compacted. "+
			"The consumer finds out with the first record that it sets aside, and holds it if so.", named)
		return k.missingRight(seePolicy, []string{name}, Unknown, message)
	case err != nil:
		message := fmt.Sprintf("It is unknown whether %s is compacted: %s", named, names.Escape(err.Error()))
		return Result{Subject: Configuration, Status: Unknown, Message: Sentence(message)}
	case compacted:
		result := failure(Configuration, report.Problem{
			Message: named + " is compacted, and would keep one record of each key. " +
				"Those that are to be set aside there are held instead",
			Fix: "Name another topic, or, if nothing else relies on its compaction, as an administrator:",
		})
		result.Command = append(k.asAdministrator("kafka-configs.sh"),
			"--alter", "--entity-type topics", option("entity-name", name), "--add-config cleanup.policy=delete")
		return result
	}
	return works(Configuration, Sentence(named+" is not compacted"))
}

func (k Kafka) compacted(ctx context.Context, name string) (bool, error) {
	const timeout = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	client, err := kafkaconn.NewClient(k.Config.Brokers, k.Config.ClientOptions)
	if err != nil {
		return false, err
	}
	defer client.Close()
	return deadletter.Compacted(ctx, client, name)
}
