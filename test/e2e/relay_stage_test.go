//go:build real

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/testkit/process"
)

// shortSession is the shortest session timeout that a broker allows by default.
const shortSession = 6 * time.Second

// A relayStage is a stage whose consumer is a Node.js process.
type relayStage struct {
	*stage
	socket, journal, deadLetterTopic string
}

// A job is a record's value, which tells testdata/journal.js what to do.
type job struct {
	ID          int
	Poison      bool
	BlockMillis int64
}

// jobKeys is the number of keys. A job's is its ID modulo this.
const jobKeys = 40

func newRelayStage(t *testing.T, partitions int) *relayStage {
	t.Helper()
	return newRelayStageOn(t, kafkatest.Shared(t), partitions)
}

func newRelayStageOn(t *testing.T, c *kafkatest.Cluster, partitions int) *relayStage {
	t.Helper()
	dir, err := os.MkdirTemp("", "relay") //nolint:usetesting // t.TempDir holds the test's name, and can be too long for a socket.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return &relayStage{newStage(t, c, partitions, nil), filepath.Join(dir, "socket"), filepath.Join(dir, "journal"), c.Topic(t, 1, nil)}
}

func (s *relayStage) produceJobs(jobs []job) {
	s.t.Helper()
	records := make([]*kgo.Record, len(jobs))
	for i, j := range jobs {
		value, _ := json.Marshal(j)
		key := j.ID % jobKeys
		records[i] = &kgo.Record{Topic: s.topic, Partition: int32(key % s.partitions), Key: fmt.Append(nil, key), Value: value}
	}
	// KafkaJS cannot read Snappy, the client's default.
	client := s.cluster.Client(s.t, kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err := client.ProduceSync(s.t.Context(), records...).FirstErr(); err != nil {
		s.t.Fatal(err)
	}
}

func (s *relayStage) node(env []string, args ...string) *process.Process {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), "node", args...)
	cmd.Env = slices.Concat(os.Environ(), env, []string{"JOURNAL=" + s.journal})
	return kafkatest.Background(s.t, cmd)
}

func (s *relayStage) journalService(env ...string) *process.Process {
	s.t.Helper()
	return s.node(env, "testdata/journal-service.js", s.socket)
}

func (s *relayStage) relay(to string, args ...string) *process.Process {
	s.t.Helper()
	return kafkatest.Background(s.t, s.relayCommand(to, args...))
}

func (s *relayStage) relayCommand(to string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), binary, append([]string{
		"relay", "--bootstrap-server", s.cluster.Bootstrap(), "--group", s.group, "--topic", s.topic, "--to", to,
		"--dead-letter-topic", s.deadLetterTopic, "--listen", "127.0.0.1:0",
		"--session-timeout", shortSession.String(), "--heartbeat-interval", "1s",
	}, args...)...)
	cmd.Env = []string{} // The developer's own settings must not reach the binary.
	return cmd
}

// finished returns the IDs in the journal, in order and with repeats.
func (s *relayStage) finished() (ids []int) {
	s.t.Helper()
	text, err := os.ReadFile(s.journal)
	if err != nil {
		s.t.Fatal(err)
	}
	for line := range strings.FieldsSeq(string(text)) {
		id, err := strconv.Atoi(line)
		if err != nil {
			s.t.Fatal(err)
		}
		ids = append(ids, id)
	}
	return ids
}

// wantHandled checks that each healthy job finished, for the first time after
// all earlier ones of its key, and returns the number of repeats.
func (s *relayStage) wantHandled(jobs []job) (repeats int) {
	s.t.Helper()
	var want, got [jobKeys][]int
	for _, j := range jobs {
		if !j.Poison {
			want[j.ID%jobKeys] = append(want[j.ID%jobKeys], j.ID)
		}
	}
	for _, id := range s.finished() {
		if key := id % jobKeys; slices.Contains(got[key], id) {
			repeats++
		} else {
			got[key] = append(got[key], id)
		}
	}
	for key := range want {
		if !slices.Equal(got[key], want[key]) {
			s.t.Errorf("key %d finished %v, want %v", key, got[key], want[key])
		}
	}
	return repeats
}

// deadLetters returns the values in the dead-letter topic, sorted and without repeats.
func (s *relayStage) deadLetters() (values []string) {
	s.t.Helper()
	ends, err := s.admin.ListEndOffsets(s.t.Context(), s.deadLetterTopic)
	if err := errors.Join(err, ends.Error()); err != nil {
		s.t.Fatal(err)
	}
	client := s.cluster.Client(s.t, kgo.ConsumeTopics(s.deadLetterTopic))
	for int64(len(values)) < ends[s.deadLetterTopic][0].Offset {
		fetches := client.PollFetches(s.t.Context())
		if err := fetches.Err(); err != nil {
			s.t.Fatal(err)
		}
		fetches.EachRecord(func(r *kgo.Record) { values = append(values, string(r.Value)) })
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// readRoute returns the body of one of a relay's routes. The login may be nil.
func readRoute(t *testing.T, relay *process.Process, login *url.Userinfo, route string) string {
	t.Helper()
	address := url.URL{Scheme: "http", User: login, Host: awaitOutput(t, relay, `http://([^\s/]+)/metrics`), Path: route}
	return readURL(t, address.String())
}

func readURL(t *testing.T, address string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

// awaitRoute waits until a route's body matches a pattern.
func awaitRoute(t *testing.T, relay *process.Process, login *url.Userinfo, route, pattern string) {
	t.Helper()
	kafkatest.Eventually(t, func() error {
		if body := readRoute(t, relay, login, route); !regexp.MustCompile(pattern).MatchString(body) {
			return fmt.Errorf("%s does not say %s, but %.300s", route, pattern, body)
		}
		return nil
	})
}

func awaitUnready(t *testing.T, relay *process.Process, reason string) {
	t.Helper()
	awaitRoute(t, relay, nil, "/readyz", reason)
}

// awaitExit returns how a process ended.
func awaitExit(t *testing.T, p *process.Process) error {
	t.Helper()
	select {
	case <-p.Done():
	case <-time.After(kafkatest.Patience):
		t.Fatal("the process has not exited")
	}
	return p.Wait()
}

// awaitOutput waits for a process to print a pattern, and returns its last group.
func awaitOutput(t *testing.T, p *process.Process, pattern string) string {
	t.Helper()
	var found []string
	kafkatest.Eventually(t, func() error {
		if found = regexp.MustCompile(pattern).FindStringSubmatch(p.Output()); found == nil {
			return fmt.Errorf("the process has not printed %s", pattern)
		}
		return nil
	})
	return found[len(found)-1]
}
