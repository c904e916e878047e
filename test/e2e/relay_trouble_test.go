//go:build real

package e2e

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/testkit/rabbittest"
)

// Sixteen calls at once would take longer than the timeout.
func TestRealRelayDoesNotSwampAServiceThatBlocks(t *testing.T) {
	t.Parallel()
	s, jobs := newRelayStage(t, 4), numberedJobs(jobKeys)
	s.produceJobs(jobs)
	s.node([]string{"BLOCK_MILLIS=400"}, "testdata/busy-service.js", s.socket)
	relay := s.relay("unix:"+s.socket, "--timeout", "5s")
	s.caughtUp(0, 1, 2, 3)
	if repeats := s.wantHandled(jobs); repeats > 0 {
		t.Errorf("%d records were repeated", repeats)
	}
	// No call took longer than the timeout, which is one of the histogram's bounds.
	awaitRoute(t, relay, nil, "/metrics", fmt.Sprintf(`handler\w*_bucket\{.*le="5"\} %d\n`, len(jobs)))
}

// Were connections reused, the last to be opened would wait until nearly all the records were done.
func TestRealRelayLetsNoCallStarveBehindABlockedEventLoop(t *testing.T) {
	t.Parallel()
	const calls = 12
	s, jobs := newRelayStage(t, 1), numberedJobs(6*calls)
	s.produceJobs(jobs)
	s.node([]string{"BLOCK_MILLIS=200"}, "testdata/busy-service.js", s.socket)
	s.relay("unix:"+s.socket, "--ordering", "none", "--min-concurrency", fmt.Sprint(calls), "--max-concurrency", fmt.Sprint(calls))
	s.caughtUp(0)
	for place, id := range s.finished() {
		if place-id > 3*calls {
			t.Errorf("record %d finished in place %d", id, place)
		}
	}
}

func TestRealRelayKeepsHealthyRecordsMovingInAPartialOutage(t *testing.T) {
	t.Parallel()
	s, jobs := newRelayStage(t, 4), numberedJobs(30*jobKeys)
	s.node([]string{"OUTAGE=1"}, "testdata/busy-service.js", s.socket)
	relay := s.relay("unix:"+s.socket, "--max-backoff", "1s")
	// Each part comes when the failing records before it have been retried for a while.
	const parts = 10
	for part, size := 0, len(jobs)/parts; part < parts; part++ {
		s.produceJobs(jobs[part*size : (part+1)*size])
		awaitRoute(t, relay, nil, "/metrics", fmt.Sprintf(`handled_records_total\{.*\} %d\n`, (part+1)*size*9/10))
	}
	awaitRoute(t, relay, nil, "/metrics", `failed\w*_total\{.*\} [1-9]\d+\n`)
	awaitRoute(t, relay, nil, "/healthz", "^ok")
	s.releaseCalls()
	if repeats := s.wantBacklogDone(jobs); repeats > 0 {
		t.Errorf("%d records were repeated", repeats)
	}
}

func TestRealRelayOutlivesTheReaderOfItsLog(t *testing.T) {
	t.Parallel()
	for _, trouble := range []string{"stalls", "closes"} {
		t.Run(trouble, func(t *testing.T) {
			t.Parallel()
			s, jobs := newRelayStage(t, 1), numberedJobs(1000)
			for id := range jobs { // Their lines are more than a pipe holds.
				jobs[id].Poison = id >= jobKeys && id < 900
			}
			s.produceJobs(jobs)
			s.journalService()
			reader, writer, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer reader.Close()
			cmd := s.relayCommand("unix:"+s.socket, "--dead-letter-burst", "1000")
			cmd.Stderr = writer
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			_ = writer.Close()
			first, _ := bufio.NewReader(reader).ReadString('\n')
			if trouble == "closes" {
				_ = reader.Close()
			}
			s.caughtUp(0)
			s.wantHandled(jobs)
			metrics := readURL(t, regexp.MustCompile(`http://\S+`).FindString(first))
			if trouble == "closes" && !regexp.MustCompile(`\nheadway_relay_dropped_log_lines_total [1-9]`).MatchString(metrics) {
				t.Error("no line is counted as dropped")
			}
			_ = cmd.Process.Signal(syscall.SIGTERM)
			exited := make(chan error, 1)
			go func() { exited <- cmd.Wait() }()
			kafkatest.Eventually(t, func() error {
				if len(exited) == 0 {
					return os.ErrDeadlineExceeded
				}
				return nil
			})
			if err := <-exited; err != nil {
				t.Errorf("the relay ended with %v", err)
			}
		})
	}
}

func TestRealRelayWorksWithinFewFileDescriptors(t *testing.T) {
	t.Parallel()
	s := newRelayStage(t, 4)
	jobs := s.produceBacklog()
	service := s.journalService("HOLD_AFTER=400")
	plain := s.relayCommand("unix:"+s.socket, "--min-concurrency", "256", "--ordering", "none")
	limited := exec.CommandContext(t.Context(), "sh", append([]string{"-c", `ulimit -n 64 && exec "$@"`, "sh"}, plain.Args...)...)
	limited.Env = plain.Env
	relay := kafkatest.Background(t, limited)
	awaitOutput(t, relay, "open_files=64")
	awaitOutput(t, service, "holding")
	awaitRoute(t, relay, nil, "/healthz", "^ok")
	s.releaseCalls()
	s.caughtUp(0, 1, 2, 3)
	if done := len(s.finished()) + len(s.deadLetters()); done != len(jobs) || strings.Contains(relay.Output(), "too many open files") {
		t.Errorf("%d of %d records are done, and the log is:\n%s", done, len(jobs), relay.Output())
	}

	for range 64 {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", awaitOutput(t, relay, `http://(\S+)/metrics`))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
	}
	awaitOutput(t, relay, "has used all of its 64 file descriptors")
}

func TestRealRelayIsReadyWithOneHeldMessage(t *testing.T) {
	t.Parallel()
	rabbittest.Each(t, func(t *testing.T, b *rabbittest.Broker) {
		s, source := newRelayStage(t, 1), queueSource(t, b, nil)
		source.flags = source.flags[:len(source.flags)-2] // It has nowhere to put the message.
		relay := source.relay("--to", awaitOutput(t, s.node(nil, exampleService, "0"), `--to (\S+)\n`))
		source.publish(message{key: "good", value: []byte("{}")}, message{key: "bad", value: []byte("not JSON")})
		awaitOutput(t, relay, "is held")
		awaitRoute(t, relay, nil, "/readyz", "^ok")
	})
}
