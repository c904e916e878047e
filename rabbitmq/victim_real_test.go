//go:build real

package rabbitmq_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/testkit/process"
	"github.com/headway/headway/rabbitmq"
)

// scriptVariable makes the test program a consumer, which prints what it has handled.
const scriptVariable = "HEADWAY_TEST_VICTIM"

// A script says how that consumer's handler treats each number.
type script struct {
	URL, DeadLetterKey string
	// Down fails the numbers from DownFrom on, but for Lucky.
	Down         bool
	DownFrom     int
	Lucky        []int
	Hangs, Kills []int
	Batch        bool
}

func TestMain(m *testing.M) {
	text := os.Getenv(scriptVariable)
	if text == "" {
		os.Exit(m.Run())
	}
	var s script
	err := json.Unmarshal([]byte(text), &s)
	if err == nil {
		err = s.play()
	}
	if err != nil {
		panic(err)
	}
}

func (s script) play() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	source, cfg := rabbitmq.Source{URL: s.URL, Queue: work, DeadLetterKey: s.DeadLetterKey, Prefetch: 1024}, config()
	cfg.Logger = slog.Default()
	c, err := headway.New(source, s.handle, cfg)
	if s.Batch {
		c, err = headway.NewBatch(source, func(ctx context.Context, records []*headway.Record) error {
			for _, r := range records {
				if err := s.handle(ctx, r); err != nil {
					return err
				}
			}
			return nil
		}, cfg)
	}
	if err != nil {
		return err
	}
	return c.Run(ctx)
}

func (s script) handle(ctx context.Context, r *headway.Record) error {
	switch n := numberOf(r); {
	case slices.Contains(s.Kills, n):
		os.Exit(3)
	case slices.Contains(s.Hangs, n):
		<-ctx.Done()
		return ctx.Err()
	case s.Down && n >= s.DownFrom && !slices.Contains(s.Lucky, n):
		fmt.Println("refused")
		return headway.Unavailable(errDown)
	}
	time.Sleep(2 * time.Millisecond)
	_, err := fmt.Println("handled", numberOf(r))
	return err
}

type victim struct{ *process.Process }

func (s *site) spawn(script script) victim {
	script.URL, script.DeadLetterKey = s.source.URL, s.source.DeadLetterKey
	text, err := json.Marshal(script)
	check(s.T, err)
	cmd := exec.CommandContext(s.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), scriptVariable+"="+string(text), "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	p, err := process.Start(cmd, "")
	check(s.T, err)
	s.Cleanup(func() {
		p.Kill()
		if strings.Contains(p.Output(), "DATA RACE") || strings.Contains(p.Output(), "panic") {
			s.Error(p.Output())
		}
	})
	return victim{p}
}

func (v victim) handled() (numbers []int) {
	for line := range strings.Lines(v.Output()) {
		if text, found := strings.CutPrefix(line, "handled "); found && strings.HasSuffix(text, "\n") {
			n, _ := strconv.Atoi(strings.TrimSpace(text))
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func (v victim) tell(j *journal) {
	for _, n := range v.handled() {
		j.note(n, func() {})
	}
}

func (v victim) ended() bool {
	select {
	case <-v.Done():
		return true
	default:
		return false
	}
}
