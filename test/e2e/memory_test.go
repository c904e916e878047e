//go:build real && linux

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/deadletter"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/testkit/process"
	"github.com/headway/headway/internal/testkit/rawbatch"
)

const (
	mib     = 1 << 20
	mostRSS = 300 * mib
	// bombAge is how long ago the batches are stamped.
	bombAge = time.Hour
)

// A bomb is a topic that is small on the broker and large once decompressed.
type bomb struct {
	name  string
	codec rawbatch.Codec
	// Each partition gets the batches, each with that many records of that size.
	partitions, batches, records, size int
	// commit is where its group stands in each partition.
	commit int64

	topic, group string
}

func (b *bomb) unreadable() bool { return b.size > 96*mib }

func (b *bomb) backlog() int64 { return int64(b.partitions) * (int64(b.batches*b.records) - b.commit) }

func TestRealCommandsStaySmallOnBatchesThatDecompressToGigabytes(t *testing.T) {
	t.Parallel()
	// A broker decompresses a batch to look up a time in it, so this one is not shared.
	c := kafkatest.Start(t, kafkatest.Override("message.max.bytes", "50000000"))
	bombs := []*bomb{
		{name: "zstd", codec: rawbatch.Zstd, partitions: 1, batches: 1, records: 2048, size: mib, commit: 2000},
		{name: "gzip", codec: rawbatch.Gzip, partitions: 1, batches: 1, records: 2048, size: mib, commit: 20},
		{name: "lz4", codec: rawbatch.LZ4, partitions: 1, batches: 1, records: 2048, size: mib},
		// Snappy compresses by 21 to 1 at best, so 2 GiB would not fit a request.
		{name: "snappy", codec: rawbatch.Snappy, partitions: 1, batches: 1, records: 512, size: mib, commit: 20},
		{name: "bare snappy", codec: rawbatch.BareSnappy, partitions: 1, batches: 3, records: 120, size: mib, commit: 20},
		{name: "one record", codec: rawbatch.Zstd, partitions: 1, batches: 1, records: 1, size: 2047 * mib},
		{name: "the largest letters", codec: rawbatch.Zstd, partitions: 1, batches: 1, records: 22, size: 95 * mib, commit: 2},
		{name: "the largest window", codec: rawbatch.ZstdWindow(128 * mib), partitions: 1, batches: 1, records: 3, size: 95 * mib},
		{name: "tiny records", codec: rawbatch.Zstd, partitions: 1, batches: 1, records: 3_000_000, commit: 2_000_000},
		{name: "many batches", codec: rawbatch.Zstd, partitions: 1, batches: 512, records: 1, size: 4 * mib},
		{name: "many partitions", codec: rawbatch.Zstd, partitions: 32, batches: 1, records: 16, size: 4 * mib, commit: 10},
	}
	for _, b := range bombs {
		b.plant(t, c)
	}

	for _, b := range bombs {
		t.Run(b.name, func(t *testing.T) {
			lag := measured(t, c, "lag", b.group, "--json", "--isolation-level", "read_committed")
			if err := b.fits(lag.group(t, b.group)); err != nil {
				t.Error(err)
			}
			b.isListed(t, c)
			b.isSkipped(t, c)
		})
	}
	t.Run("a round trip of the largest letter", func(t *testing.T) {
		b := bombs[slices.IndexFunc(bombs, func(b *bomb) bool { return b.size == 95*mib })]
		letters, replayed := c.Topic(t, 1, nil), c.Topic(t, 1, nil)
		measured(t, c, "skip", b.group, "--quiet-for", "1ms", "--save-topic", letters, "--execute").wantCode(t, exitDone)
		c.Commit(t, b.group, b.topic, map[int32]int64{0: b.commit})
		measured(t, c, "dlq", "show", letters, "--json").wantCode(t, exitDone)
		measured(t, c, "dlq", "replay", b.topic, "--offset", "0-3", "--to", replayed, "--execute").wantCode(t, exitDone)
	})
	t.Run("serve", func(t *testing.T) { serveOn(t, c, bombs) })
	t.Run("peek", func(t *testing.T) { peekAt(t, c, bombs) })
}

func (b *bomb) plant(t *testing.T, c *kafkatest.Cluster) {
	t.Helper()
	b.topic, b.group = c.Topic(t, b.partitions, nil), c.Name(t, "group")
	record := rawbatch.Record{Zeros: b.size}
	if b.size > 0 {
		origin := deadletter.Origin{Topic: c.Topic(t, 1, nil), Group: b.group, Message: "bad"}
		record.Headers = deadletter.Wrap(b.topic, nil, nil, nil, origin).Headers
	}
	header := kmsg.RecordBatch{FirstTimestamp: time.Now().Add(-bombAge).UnixMilli()}
	batch := rawbatch.Encode(header, b.codec, rawbatch.Repeat(b.records, record))
	leader := c.Client(t, kgo.RequestTimeoutOverhead(kafkatest.Patience)).SeedBrokers()[0]
	commits := map[int32]int64{}
	for partition := range int32(b.partitions) {
		for range b.batches {
			rawbatch.Produce(t, leader, b.topic, partition, batch)
		}
		commits[partition] = b.commit
	}
	c.Commit(t, b.group, b.topic, commits)
}

func (b *bomb) fits(g report.Group) error {
	if g.Status == report.OK || g.Backlog.Or(0) != b.backlog() || g.TimeLagSeconds.Or(0) < bombAge.Seconds() {
		return fmt.Errorf("%s: the group is %s, with a backlog of %v of %d and a time lag of %v s",
			b.name, g.Status, g.Backlog, b.backlog(), g.TimeLagSeconds)
	}
	return nil
}

func (b *bomb) isListed(t *testing.T, c *kafkatest.Cluster) {
	t.Helper()
	listed := measured(t, c, "dlq", "list", b.topic, "--json")
	if b.unreadable() {
		listed.wantCode(t, exitCannotTell)
		if !strings.Contains(listed.stderr, "--offset 1-") {
			t.Error("dlq list does not say how to read on")
		}
		return
	}
	var summary struct{ Records int }
	if err := json.Unmarshal([]byte(listed.stdout), &summary); err != nil || summary.Records != b.partitions*b.batches*b.records {
		t.Errorf("dlq list counts %d letters (%v)", summary.Records, err)
	}
	measured(t, c, "dlq", "show", b.topic, "--limit", "3").wantCode(t, exitDone)
}

func (b *bomb) isSkipped(t *testing.T, c *kafkatest.Cluster) {
	t.Helper()
	skip := []string{"skip", b.group, "--partition", "0", "--quiet-for", "1ms", "--save-file", filepath.Join(t.TempDir(), "skipped")}
	skipped := measured(t, c, append(skip, "--execute")...)
	if b.unreadable() {
		skipped.wantCode(t, exitCannotTell)
		if !strings.Contains(skipped.stderr, "--to-offset") {
			t.Error("skip does not say how to pass the record")
		}
		return
	}
	if !strings.Contains(skipped.stdout, fmt.Sprint("Skipped offset ", b.commit)) {
		t.Error("skip did not skip the record at the commit")
	}
	measured(t, c, append(skip, "--json")...).wantCode(t, exitCannotTell) // It reads its file, and will not skip a second record.
	c.Commit(t, b.group, b.topic, map[int32]int64{0: b.commit})
}

func peekAt(t *testing.T, c *kafkatest.Cluster, bombs []*bomb) {
	t.Helper()
	for _, b := range bombs {
		var joined atomic.Bool
		fetchNothing := func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			joined.Store(true)
			return map[string]map[int32]kgo.Offset{}, nil
		}
		c.Client(t, kgo.ConsumerGroup(b.group), kgo.ConsumeTopics(b.topic), kgo.DisableAutoCommit(),
			kgo.AdjustFetchOffsetsFn(fetchNothing))
		kafkatest.Eventually(t, func() error {
			if !joined.Load() {
				return errors.New("the member has not joined")
			}
			return nil
		})
	}
	explained := measured(t, c, "explain", "--peek", "--json", "--window", "4s", "--objective", "1s")
	for _, b := range bombs {
		findings := explained.group(t, b.group).Findings
		i := slices.IndexFunc(findings, func(f report.Finding) bool { return f.Peek != nil })
		if i < 0 {
			t.Errorf("%s: no finding has a peek: %+v", b.name, findings)
			continue
		}
		switch peek := findings[i].Peek; {
		case b.unreadable() && peek.Problem != nil && strings.Contains(peek.Problem.Message, "96 MiB"):
		case peek.Record == nil || peek.Record.Offset != b.commit || peek.Record.ValueBytes != b.size:
			t.Errorf("%s: the peek has %+v and %+v", b.name, peek.Record, peek.Problem)
		}
	}
}

func serveOn(t *testing.T, c *kafkatest.Cluster, bombs []*bomb) {
	t.Helper()
	serve := startMeasured(t, c, "serve", "--listen", "127.0.0.1:0", "--interval", "1s", "--isolation-level", "read_committed")
	kafkatest.Eventually(t, func() error {
		found := regexp.MustCompile(`url=(http://[^/]+)/`).FindStringSubmatch(serve.Output())
		if found == nil {
			return errors.New("headway does not say where it serves")
		}
		groups, err := servedGroups(t.Context(), found[1])
		for _, b := range bombs {
			i := slices.IndexFunc(groups, func(g report.Group) bool { return g.Name == b.group })
			if i < 0 {
				return errors.Join(err, errors.New(b.name+" is not in the report"))
			}
			err = errors.Join(err, b.fits(groups[i]))
		}
		return err
	})
	serve.Stop()
	serve.finish(t).wantCode(t, exitDone)
}

func servedGroups(ctx context.Context, url string) ([]report.Group, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/api/v1/groups", nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var served report.Report
	err = json.NewDecoder(response.Body).Decode(&served)
	return served.Groups, err
}

// envPeakFile makes the test binary run its arguments and write their peak RSS to
// that file. Linux starts a child's peak at its parent's, so the parent must be small.
const envPeakFile = "E2E_PEAK_FILE"

func init() {
	file := os.Getenv(envPeakFile)
	if file == "" {
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	cmd := exec.CommandContext(ctx, os.Args[1], os.Args[2:]...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	_ = cmd.Run() // The exit code says it all.
	stop()
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10
	if err := os.WriteFile(file, strconv.AppendInt(nil, peak, 10), 0o600); err != nil {
		panic(err)
	}
	os.Exit(cmd.ProcessState.ExitCode())
}

// A measuredRun is headway with Go's default settings for memory.
type measuredRun struct {
	*process.Process
	cmd      *exec.Cmd
	stdout   firstBytes
	peakFile string
}

func startMeasured(t *testing.T, c *kafkatest.Cluster, args ...string) *measuredRun {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*kafkatest.Patience)
	t.Cleanup(cancel)
	m := &measuredRun{peakFile: filepath.Join(t.TempDir(), "peak")}
	m.cmd = exec.CommandContext(ctx, os.Args[0], slices.Concat([]string{binary}, args, []string{"-b", c.Bootstrap()})...)
	m.cmd.Env, m.cmd.Stdout = []string{envPeakFile + "=" + m.peakFile}, &m.stdout
	m.Process = kafkatest.Background(t, m.cmd)
	return m
}

func (m *measuredRun) finish(t *testing.T) run {
	t.Helper()
	_ = m.Wait() // The callers look at the exit code.
	r := run{stdout: string(m.stdout), stderr: m.Output(), code: m.cmd.ProcessState.ExitCode()}
	text, _ := os.ReadFile(m.peakFile)
	peak, err := strconv.Atoi(string(text))
	command := strings.Join(m.cmd.Args[2:], " ")
	if err != nil || peak > mostRSS {
		t.Errorf("over %d MiB, or not measured (%v): %s", mostRSS/mib, err, command)
	}
	t.Logf("%3d MiB: %s", peak/mib, command)
	return r
}

func measured(t *testing.T, c *kafkatest.Cluster, args ...string) run {
	t.Helper()
	return startMeasured(t, c, args...).finish(t)
}

// firstBytes keeps the first few megabytes that are written to it.
type firstBytes []byte

func (f *firstBytes) Write(p []byte) (int, error) {
	if len(*f) < 4*mib {
		*f = append(*f, p...)
	}
	return len(p), nil
}
