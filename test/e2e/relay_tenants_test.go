//go:build real

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/testkit/kafkatest"
)

func TestRealRelayLeavesATenantBehind(t *testing.T) {
	t.Parallel()
	const tenants, keys, wave = 10, 80, 4000
	s := newRelayStage(t, 1)
	var (
		status, refusals atomic.Int64
		mu               sync.Mutex
		done             [keys][]int
		finished, sent   int
	)
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		headers, _ := url.ParseQuery(r.Header.Get("Headway-Headers"))
		if failure := status.Load(); failure != 0 && headers.Get("customer") == "c0" {
			refusals.Add(1)
			w.WriteHeader(int(failure))
			return
		}
		offset, _ := strconv.Atoi(r.Header.Get("Headway-Offset"))
		mu.Lock()
		defer mu.Unlock()
		done[offset%keys] = append(done[offset%keys], offset)
		finished++
	}))
	defer service.Close()
	awaitFinished := func(want int) {
		kafkatest.Eventually(t, func() error {
			mu.Lock()
			defer mu.Unlock()
			if finished < want {
				return fmt.Errorf("%d of %d records are finished", finished, want)
			}
			return nil
		})
	}

	flags := []string{"--tenant", "header:customer", "--max-buffer", "1MiB", "--max-backoff", "200ms"}
	relay := s.relay(service.URL, flags...)
	for _, failure := range []int64{http.StatusServiceUnavailable, http.StatusInternalServerError} {
		status.Store(failure)
		records := make([]*kgo.Record, wave) // The tenant's part of them is more than the buffer.
		for i := range records {
			records[i] = &kgo.Record{
				Topic: s.topic, Key: fmt.Append(nil, sent%keys), Value: make([]byte, 3<<10),
				Headers: []kgo.RecordHeader{{Key: "customer", Value: fmt.Append(nil, "c", sent%tenants)}},
			}
			sent++
		}
		refusals.Store(0)
		s.cluster.ProduceRecords(t, records...)
		awaitFinished(sent - sent/tenants)
		kafkatest.Eventually(t, func() error {
			if n := refusals.Load(); n < 10 { // Twice as many as would dead-letter a record.
				return fmt.Errorf("only %d calls got %d", n, failure)
			}
			return nil
		})
		awaitRoute(t, relay, nil, "/api/v1/tenants", `"waiting":\[\{"name":"c0","reason":"down"`)
		awaitRoute(t, relay, nil, "/metrics", fmt.Sprintf(`tenant_waiting_records\{.*reason="down",tenant="c0"\} %d\n`, sent/tenants))
		awaitRoute(t, relay, nil, "/readyz", "^ok")
	}

	// Skipping the tenant's first record repeats nobody's work.
	relay.Stop()
	skip := exec.CommandContext(t.Context(), binary, "skip", "-b", s.cluster.Bootstrap(), s.group,
		"--offset", "0", "--save-file", s.journal, "--quiet-for", "1s", "--execute")
	skip.Env = []string{}
	if output, err := skip.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	mu.Lock()
	done[0], finished = []int{0}, finished+1
	mu.Unlock()
	status.Store(0)
	relay = s.relay(service.URL, flags...)
	s.caughtUp(0)
	awaitRoute(t, relay, nil, "/metrics", `tenant_reread_bytes_total\{.*\} [1-9]`)

	if letters := s.deadLetters(); len(letters) > 0 {
		t.Error("valid records were dead-lettered")
	}
	mu.Lock()
	defer mu.Unlock()
	if finished != sent {
		t.Errorf("%d records took %d successful calls", sent, finished)
	}
	for key, order := range done {
		for i, offset := range order {
			if offset != i*keys+key {
				t.Fatalf("key %d finished as %v", key, order)
			}
		}
	}
}
