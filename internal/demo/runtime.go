package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/vitals"
	"github.com/headway/headway/kafka"
)

// DeadLetterTopic is where the Headway consumer puts what it cannot handle.
const DeadLetterTopic = "dead-letters"

// program is all the code that a Headway consumer has of its own.
type program struct {
	group  string
	handle func(context.Context, *headway.Record) error
	tenant func(*headway.Record) string
}

func ship(_ context.Context, r *headway.Record) error {
	var parcel struct{ Grams int }
	if err := json.Unmarshal(r.Value, &parcel); err != nil {
		return headway.Permanent(fmt.Errorf("decode the parcel: %w", err))
	}
	return nil
}

// downCustomer's endpoint refuses every webhook.
const downCustomer = "customer-7"

func customerOf(r *headway.Record) string {
	customer, _, _ := bytes.Cut(r.Key, []byte("/"))
	return string(customer)
}

func deliver(_ context.Context, r *headway.Record) error {
	if customerOf(r) == downCustomer {
		return headway.Unavailable(errors.New("post the webhook: connection refused"))
	}
	return nil
}

// startHeadway runs a Headway consumer. It returns a function that stops it.
func (s *Stage) startHeadway(ctx context.Context, p program, topic string) (stop func() error, err error) {
	consumer, err := headway.New(
		kafka.Source{
			Brokers: s.cluster.Brokers, Group: p.group, Topics: []string{topic}, DeadLetterTopic: DeadLetterTopic,
			ClientOptions:  append([]kgo.Opt{kgo.ClientID(p.group + "-1")}, s.cluster.ClientOptions...),
			CommitInterval: commitInterval,
		},
		p.handle,
		headway.Config{Tenant: p.tenant, Logger: slog.New(slog.DiscardHandler)}, // The screen is the monitor's.
	)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() { ended <- consumer.Run(ctx) }()
	return func() error {
		cancel()
		return <-ended
	}, nil
}

// awaitCommits returns once a group has got through what its topic held at the start, but for tenants that it has left behind.
func (s *Stage) awaitCommits(ctx context.Context, group string, ends kadm.Offsets) error {
	const poll, patience = 100 * time.Millisecond, time.Minute
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, end := range ends.Sorted() {
		for {
			commits, err := s.admin.FetchOffsets(ctx, group)
			if err != nil {
				return err
			}
			if commit, _ := commits.Lookup(end.Topic, end.Partition); reached(commit.Offset) >= end.At {
				break
			}
			time.Sleep(poll)
		}
	}
	return nil
}

func reached(commit kadm.Offset) int64 {
	note, _ := commitnote.Decode(commitnote.Place{Topic: commit.Topic, Partition: commit.Partition, Commit: commit.At}, commit.Metadata)
	return max(commit.At, note.Vitals.Or(vitals.Vitals{}).Tenants.Or(vitals.Tenants{}).Front)
}
