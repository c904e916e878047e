//go:build real

package e2e

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	library "github.com/headway/headway"
	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/demo/actor"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/vitals"
	"github.com/headway/headway/kafka"
)

// An ailment is an incident that a Headway consumer suffers, in a process of its
// own so that the CPU which it reports is its own.
type ailment struct {
	incident
	handle func(context.Context, *library.Record) error
	config library.Config
	// deadLetters gives it a dead-letter topic.
	deadLetters bool
	// rate is the input, and key names the nth record's key if they are not all different.
	rate float64
	key  func(n int64) string
	// shows says when the consumer has run into its trouble, so that the watch can begin.
	// Without it, the watch begins once the consumer has caught up.
	shows func(vitals.Vitals) bool
	// peeks is the key that --peek must show.
	peeks string
}

func taking(d time.Duration) func(context.Context, *library.Record) error {
	return func(context.Context, *library.Record) error {
		time.Sleep(d)
		return nil
	}
}

func limitedBy(limits ...vitals.Limit) func(vitals.Vitals) bool {
	return func(v vitals.Vitals) bool { return slices.Contains(limits, v.Limit) }
}

func badAt(bad int64) func(int64) string {
	return func(n int64) string {
		if n == bad {
			return "bad"
		}
		return fmt.Sprint(n)
	}
}

func refuseBad(_ context.Context, r *library.Record) error {
	if string(r.Key) == "bad" {
		return errors.New("cannot parse the order")
	}
	return nil
}

// database serves two calls at a time, and queues the rest.
var database = make(chan struct{}, 2)

var ailments = []ailment{
	{
		incident: incident{name: "healthy after a dead letter", partitions: 1, status: report.OK},
		handle:   refuseBad, deadLetters: true, rate: 20, key: badAt(7),
	},
	{
		incident: incident{
			name: "poison_record", partitions: 1, status: report.Stalled, first: report.PoisonRecord, culprits: []int32{0},
			mentions: "offset 7 ",
		},
		handle: refuseBad, rate: 20, key: badAt(7), peeks: "bad",
		shows: func(v vitals.Vitals) bool { return v.Blocker.Or(vitals.Blocker{}).Held == vitals.HeldNoDestination },
	},
	{
		incident: incident{
			name: "downstream_outage", partitions: 2, status: report.Stalled, first: report.DownstreamOutage, mentions: "breaker",
		},
		handle: func(context.Context, *library.Record) error { return errors.New("connection refused") },
		rate:   20, deadLetters: true, shows: limitedBy(vitals.LimitBreaker),
	},
	{
		incident: incident{
			name: "partial_outage", partitions: 1, status: report.Stalled, first: report.PartialOutage, culprits: []int32{0},
			mentions: "of first attempts fail",
		},
		handle: func(_ context.Context, r *library.Record) error {
			if r.Offset%10 == 7 {
				return library.Unavailable(errors.New("one customer's API is down"))
			}
			return nil
		},
		rate: 20, deadLetters: true, peeks: "7", shows: func(v vitals.Vitals) bool { return v.Blocker.Known() },
	},
	{
		incident: incident{
			name: "handler_panics", partitions: 1, status: report.Stalled, first: report.HandlerPanics, culprits: []int32{0},
		},
		handle: func(context.Context, *library.Record) error { panic("a nil map") },
		rate:   20, deadLetters: true, peeks: "0", shows: limitedBy(vitals.LimitBreaker),
	},
	{
		incident: incident{
			name: "one key waits out a RetryAfter", partitions: 1, status: report.Stalled, first: report.DownstreamOutage,
			mentions: "RetryAfter",
		},
		handle: func(context.Context, *library.Record) error {
			return library.RetryAfter(errors.New("down for maintenance"), time.Hour)
		},
		rate: 20, key: func(int64) string { return "acme" }, shows: func(v vitals.Vitals) bool { return v.Blocker.Known() },
	},
	{
		incident: incident{name: "downstream_saturated", partitions: 2, status: report.FallingBehind, first: report.DownstreamSaturated},
		handle: func(context.Context, *library.Record) error {
			database <- struct{}{}
			time.Sleep(20 * time.Millisecond)
			<-database
			return nil
		},
		rate: 250, shows: limitedBy(vitals.LimitSaturation),
	},
	{
		incident: incident{
			name: "cpu_bound", partitions: 2, status: report.FallingBehind, first: report.CPUBound, mentions: "1 processor",
			scalingHelps: true,
		},
		handle: func(context.Context, *library.Record) error {
			for start := time.Now(); time.Since(start) < 5*time.Millisecond; {
				continue
			}
			return nil
		},
		// However many calls share the processor, they cannot keep up with this.
		config: library.Config{MaxConcurrency: 4}, rate: 1500, shows: limitedBy(vitals.LimitSaturation, vitals.LimitMaximum),
	},
	{
		incident: incident{name: "hot_key", partitions: 1, status: report.FallingBehind, first: report.HotKeyCause, culprits: []int32{0}},
		handle:   taking(40 * time.Millisecond), rate: 100, shows: limitedBy(vitals.LimitKeys), peeks: "acme",
		key: func(n int64) string {
			if n%5 > 0 {
				return "acme"
			}
			return fmt.Sprint(n)
		},
	},
	{
		incident: incident{name: "rate_limited", partitions: 2, status: report.FallingBehind, first: report.RateLimited, mentions: "30/s"},
		handle:   taking(time.Millisecond), config: library.Config{RateLimit: 30}, rate: 100, shows: limitedBy(vitals.LimitRate),
	},
}

// ailmentVariable makes this test binary a consumer. Its arguments are then the
// brokers, the group, the topic and the dead-letter topic.
const ailmentVariable = "E2E_AILMENT"

func init() {
	i := slices.IndexFunc(ailments, func(a ailment) bool { return a.name == os.Getenv(ailmentVariable) })
	if i < 0 {
		return
	}
	source := kafka.Source{Brokers: strings.Split(os.Args[1], ","), Group: os.Args[2], Topics: os.Args[3:4], DeadLetterTopic: os.Args[4]}
	consumer, err := library.New(source, ailments[i].handle, ailments[i].config)
	if err == nil {
		err = consumer.Run(context.Background())
	}
	log.Fatalf("the consumer has stopped: %v", err)
}

// It runs alone, because one of its consumers takes a whole processor.
func TestPacedExplainNamesTheCauseFromVitals(t *testing.T) {
	c := kafkatest.Shared(t)
	var running sync.WaitGroup
	for _, a := range ailments {
		running.Go(func() {
			t.Run(a.name, func(t *testing.T) {
				s := newStage(t, c, a.partitions, nil)
				a.begin(s)
				r := headway(t, c, "explain", s.group, "--json", "--peek", "--window", "12s", "--interval", "500ms", "--objective", "1h")
				g := r.group(t, s.group)
				a.check(t, g)
				if a.first == "" {
					r.wantCode(t, exitDone)
					return
				}
				r.wantCode(t, exitTrouble)
				if got := peekedKey(g.Findings[0].Peek); got != a.peeks {
					t.Errorf("--peek shows the key %q, want %q", got, a.peeks)
				}
				if a.first == report.PoisonRecord && 2*g.Backlog.Or(0) > g.Lag.Or(0) {
					t.Errorf("the backlog of %v does not leave out what is finished of the lag of %v", g.Backlog, g.Lag)
				}
			})
		})
	}
	running.Wait()
}

func (a ailment) begin(s *stage) {
	s.t.Helper()
	s.traffic(actor.ProducerConfig{
		Rate: a.rate, History: []actor.Phase{{For: 20 * time.Second, Rate: a.rate}},
		Record: func(n int64, _ int32) (key, value []byte) {
			if a.key != nil {
				return []byte(a.key(n)), nil
			}
			return fmt.Append(nil, n), nil
		},
	})
	deadLetters := ""
	if a.deadLetters {
		deadLetters = s.cluster.Topic(s.t, 1, nil)
	}
	self, err := os.Executable()
	if err != nil {
		s.t.Fatal(err)
	}
	// Where that is permitted it goes first, since what it says of its CPU is lost among too many neighbours.
	cmd := exec.CommandContext(s.t.Context(), "nice", "-n", "-10", self, s.cluster.Bootstrap(), s.group, s.topic, deadLetters)
	cmd.Env = append(os.Environ(), ailmentVariable+"="+a.name, "GOMAXPROCS=1")
	kafkatest.Background(s.t, cmd)

	if a.shows == nil {
		s.caughtUp(0)
		return
	}
	kafkatest.Eventually(s.t, func() error {
		commits, err := s.admin.FetchOffsets(s.t.Context(), s.group)
		commit, _ := commits.Lookup(s.topic, 0)
		note, _ := commitnote.Decode(commitnote.Place{Topic: s.topic, Commit: commit.At}, commit.Metadata)
		if v, ok := note.Vitals.Get(); err == nil && (!ok || !a.shows(v)) {
			return fmt.Errorf("the consumer's vitals are %+v", v)
		}
		return err
	})
}

func peekedKey(peek *report.Peek) string {
	var key *string
	switch {
	case peek == nil:
	case peek.Record != nil:
		key = peek.Record.Key
	case len(peek.HotKeys) > 0:
		key = peek.HotKeys[0].Key
	}
	if key == nil {
		return ""
	}
	return *key
}
