// Package logqueue keeps a log that is slow, blocked or closed from holding up the
// program that writes it.
package logqueue

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	// capacity is the most lines that wait. It lets a burst of dead letters through to a reader that keeps up.
	capacity = 8192
	// Patience is the longest that a program's end waits for its log.
	Patience = 2 * time.Second
	// noticeInterval is how often dropped lines are reported to a reader that never catches up.
	noticeInterval = 10 * time.Second
)

// Handler passes lines on in order, from a goroutine of its own, and never blocks. Those that
// find the queue full, or cannot be written, are counted, and reported once the log works again.
type Handler struct {
	next  slog.Handler
	queue *queue
}

// New returns next itself if that is a Handler already. It needs no closing.
func New(next slog.Handler) *Handler {
	if queued, ok := next.(*Handler); ok {
		return queued
	}
	return &Handler{next, &queue{notices: next}}
}

// Enabled implements slog.Handler.
func (h *Handler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.next.Enabled(ctx, level)
}

// WithAttrs implements slog.Handler.
func (h *Handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &Handler{h.next.WithAttrs(attrs), h.queue}
}

// WithGroup implements slog.Handler.
func (h *Handler) WithGroup(name string) slog.Handler {
	return &Handler{h.next.WithGroup(name), h.queue}
}

// Handle implements slog.Handler. The record's values are read later, so they must not change.
func (h *Handler) Handle(ctx context.Context, record slog.Record) error {
	record = record.Clone()
	h.queue.add(func() error { return h.next.Handle(ctx, record) })
	return nil
}

// Dropped counts the lines that were lost, and those of them that the log has not been told of.
func (h *Handler) Dropped() (total, unreported uint64) {
	q := h.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.dropped, q.dropped - q.reported
}

// Flush waits for the queued lines, for at most Patience, and not at all for a
// reader that has taken none for so long.
func (h *Handler) Flush() {
	q := h.queue
	q.mu.Lock()
	emptied, movedAt := q.emptied, q.movedAt
	q.mu.Unlock()
	if emptied == nil || time.Since(movedAt) >= Patience {
		return
	}
	select {
	case <-emptied:
	case <-time.After(Patience):
	}
}

// A line writes itself.
type line func() error

type queue struct {
	notices slog.Handler

	mu    sync.Mutex
	lines []line
	// emptied is closed when the writing goroutine ends, and is nil while there is none.
	emptied           chan struct{}
	movedAt           time.Time
	dropped, reported uint64
	reportedAt        time.Time
}

func (q *queue) add(l line) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.lines) >= capacity {
		q.dropped++
		return
	}
	q.lines = append(q.lines, l)
	if q.emptied == nil {
		q.emptied, q.movedAt = make(chan struct{}), time.Now()
		go q.writeAll()
	}
}

func (q *queue) writeAll() {
	for write := q.take(); write != nil; write = q.take() {
		if write() == nil {
			q.reportDropped()
			continue
		}
		q.mu.Lock()
		q.dropped++
		q.mu.Unlock()
	}
}

// take returns nil when the writing goroutine is to end.
func (q *queue) take() line {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.lines) == 0 {
		close(q.emptied)
		q.lines, q.emptied = nil, nil
		return nil
	}
	first := q.lines[0]
	q.lines[0] = nil
	q.lines, q.movedAt = q.lines[1:], time.Now()
	return first
}

func (q *queue) reportDropped() {
	q.mu.Lock()
	lost := q.dropped - q.reported
	due := len(q.lines) == 0 || time.Since(q.reportedAt) >= noticeInterval
	q.mu.Unlock()
	if lost == 0 || !due {
		return
	}
	notice := slog.NewRecord(time.Now(), slog.LevelError, "lines of this log were dropped, because its reader did not take them", 0)
	notice.AddAttrs(slog.Uint64("lines", lost))
	if q.notices.Handle(context.Background(), notice) != nil {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.reported += lost
	q.reportedAt = time.Now()
}
