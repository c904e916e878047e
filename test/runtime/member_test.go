//go:build real

package runtime_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/kafka"
)

// envMember turns the test binary into a consumer. It holds a memberSpec as JSON.
const envMember = "HEADWAY_TEST_MEMBER"

const (
	handlerTime = 5 * time.Millisecond
	concurrency = 32      // Enough that the busiest keys trail their partitions and leave holes.
	bufferBytes = 2 << 20 // Far less than the workload, so fetching pauses and resumes throughout.
)

// A memberSpec tells a consumer process what to do.
type memberSpec struct {
	ID           int
	Brokers      []string
	Group, Topic string
	Protocol     kafka.Protocol
	Session      time.Duration // Under the classic protocol only; zero is the default.
	Journal      string
	Outage       string // While this file exists, the handler fails for stuckKey.
	Tenants      *tenantSpec
}

func TestMain(m *testing.M) {
	spec, isMember := os.LookupEnv(envMember)
	if !isMember {
		m.Run()
		return
	}
	if err := runMember(spec); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runMember(encoded string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	var m member
	err := json.Unmarshal([]byte(encoded), &m.memberSpec)
	if err != nil {
		return err
	}
	if m.journal, err = openJournal(m.Journal); err != nil {
		return err
	}
	source := kafka.Source{Brokers: m.Brokers, Group: m.Group, Topics: []string{m.Topic}, Protocol: m.Protocol}
	if m.Protocol == kafka.ClassicProtocol {
		source.SessionTimeout, source.HeartbeatInterval = m.Session, 500*time.Millisecond
	}
	config := headway.Config{
		MinConcurrency: concurrency,
		MaxConcurrency: concurrency,
		MaxBufferBytes: bufferBytes,
		Retry:          headway.RetryPolicy{MaxBackoff: time.Second},
		Logger:         slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
	if m.Tenants != nil {
		config.Tenant, config.MaxBufferBytes = m.Tenants.name, tenantBuffer
	}
	consumer, err := headway.New(source, m.handle, config)
	if err != nil {
		return err
	}
	if m.Outage != "" {
		go m.reportFullShare(ctx, consumer)
	}
	return consumer.Run(ctx)
}

type member struct {
	memberSpec
	journal journal
}

func (m *member) handle(_ context.Context, r *headway.Record) error {
	record, err := strconv.Atoi(string(r.Value))
	if err != nil {
		return err
	}
	m.note(started, record)
	time.Sleep(handlerTime)
	if m.Outage != "" && (keyOf(r) == stuckKey || (m.Tenants != nil && isDown(keyOf(r)))) {
		if _, err := os.Stat(m.Outage); err == nil {
			m.note(failed, record)
			return errors.New("this key's account is locked")
		}
	}
	m.note(finished, record)
	return nil
}

// reportFullShare notes when a partition has filled its share behind a record that fails.
func (m *member) reportFullShare(ctx context.Context, consumer *headway.Consumer) {
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		for _, p := range consumer.Stats().Partitions {
			if p.Retrying > 0 && slices.Contains(p.Paused, headway.PauseShareFull) {
				m.note(shareFull, 0)
				return
			}
		}
	}
}

func (m *member) note(kind eventKind, record int) {
	if err := m.journal.write(event{kind, m.ID, record}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1) // A panic would only be retried.
	}
}
