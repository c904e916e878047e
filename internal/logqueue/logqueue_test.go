package logqueue

import (
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// reader takes each line after before has returned nil.
type reader struct {
	before func() error
	lines  []string
}

func (r *reader) Write(p []byte) (int, error) {
	if err := r.before(); err != nil {
		return 0, err
	}
	r.lines = append(r.lines, string(p))
	return len(p), nil
}

func logTo(before func() error) (*slog.Logger, *Handler, *reader) {
	r := &reader{before: before}
	h := New(slog.NewTextHandler(r, nil))
	return slog.New(h), h, r
}

func wantDropped(t *testing.T, h *Handler, total, unreported uint64) {
	t.Helper()
	if gotTotal, gotUnreported := h.Dropped(); gotTotal != total || gotUnreported != unreported {
		t.Errorf("%d lines are dropped and %d unreported, want %d and %d", gotTotal, gotUnreported, total, unreported)
	}
}

func TestLinesKeepTheirOrderAndAttributes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, h, r := logTo(func() error { return nil })
		for i := range capacity {
			log.With("a", 1).WithGroup("g").Info("line", "i", i)
		}
		New(log.Handler()).Flush()
		wantDropped(t, h, 0, 0)
		for i := range capacity {
			if !strings.HasSuffix(r.lines[i], fmt.Sprintf("a=1 g.i=%d\n", i)) {
				t.Fatalf("line %d is %s", i, r.lines[i])
			}
		}
	})
}

func TestABlockedReaderHoldsNothingUpAndIsToldWhatItMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads := make(chan struct{})
		log, h, r := logTo(func() error { <-reads; return nil })
		began := time.Now()
		log.Info("first")
		synctest.Wait()
		for range capacity + 7 {
			log.Info("more")
		}
		h.Flush()
		h.Flush()
		if waited := time.Since(began); waited != Patience {
			t.Errorf("it waited for %s", waited)
		}
		wantDropped(t, h, 7, 7)
		close(reads)
		synctest.Wait()
		wantDropped(t, h, 7, 0)
		if len(r.lines) != capacity+2 || !strings.Contains(strings.Join(r.lines, ""), "lines=7\n") {
			t.Errorf("the log has %d lines, and lacks one or the count", len(r.lines))
		}
	})
}

func TestASlowReaderDelaysTheEndOnlySoLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, h, _ := logTo(func() error { time.Sleep(time.Second); return nil })
		began := time.Now()
		for range 100 {
			log.Info("line")
		}
		h.Flush()
		if waited := time.Since(began); waited != Patience {
			t.Errorf("it waited for %s", waited)
		}
		time.Sleep(time.Hour)
		wantDropped(t, h, 0, 0)
	})
}

func TestLinesThatCannotBeWrittenAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failure := io.ErrClosedPipe
		log, h, r := logTo(func() error { return failure })
		log.Info("one")
		log.Info("two")
		h.Flush()
		wantDropped(t, h, 2, 2)
		failure = nil
		log.Info("three")
		h.Flush()
		wantDropped(t, h, 2, 0)
		if !strings.HasSuffix(r.lines[1], "lines=2\n") {
			t.Errorf("the log is %q", r.lines)
		}
	})
}
