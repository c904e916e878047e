// Package store keeps what headway serve must not forget: history, events, incidents and saved state. All that it is given
// goes to memory first, and one goroutine copies it to a SQLite file or to PostgreSQL, so a failure of those stops nothing.
package store

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/headway/headway/internal/monitor/history"
	"github.com/headway/headway/internal/monitor/saved"
)

const (
	// DefaultRetention is for how long the past is kept.
	DefaultRetention = 30 * 24 * time.Hour

	// These bound how long a slow disk can hold up a start or an end, a Flush, and a page.
	startWait, flushWait, readWait = 5 * time.Second, time.Second, 5 * time.Second
	// defaultLockWait allows for a server that is ending, and lockRetry is the time between attempts meanwhile.
	defaultLockWait, lockRetry = 10 * time.Second, 100 * time.Millisecond
	// mostQueued bounds the groups' rounds that wait for the writer. What is dropped is recalled from memory later.
	mostQueued = 50_000
)

// Config says where things are kept. The zero Config keeps them in memory.
type Config struct {
	Place Place
	// Retention defaults to DefaultRetention.
	Retention time.Duration
	// Retry is the time between attempts at a file that has failed. It defaults to ten seconds.
	Retry time.Duration
	// LockWait is for how long after Open the saved state is still expected. It defaults to ten seconds.
	LockWait time.Duration
}

// Store is safe for concurrent use.
type Store struct {
	config Config
	log    *slog.Logger
	// strict has a read that fails return its error, where a server goes on with what memory has.
	strict bool

	mu sync.Mutex
	// tables are nil unless they can be read. Only the writer sets them.
	tables  *tables
	problem string
	// writing says that the writer is at work, and that its last attempt did not fail.
	writing bool
	// unreadable keeps pages away from a file that has just failed to answer, until rereadAt.
	unreadable error
	rereadAt   time.Time
	values     values
	incidents  map[string]*keptIncident
	rounds     []clusterRound
	queued     int
	// flushed is closed by the writer when it has tried to write all that was given before it was made.
	flushed chan struct{}

	// expected is closed when the saved state has been read, or is no longer waited for.
	expected <-chan struct{}

	wake chan struct{}
	stop context.CancelFunc
	done chan struct{}
}

type clusterRound struct {
	cluster saved.Cluster
	history.Round
}

// Open cannot fail: a file that cannot be used is the Store's Problem, and is tried again until Close. For PostgreSQL, see [Connect].
func Open(config Config, log *slog.Logger) *Store {
	s := newStore(config, log)
	if config.Place.Path == "" {
		s.report(config.Place.missing)
		return s
	}
	s.open(func(ctx context.Context) (*tables, error) { return claim(ctx, config.Place) })
	return s
}

// open waits a short time for the saved state.
func (s *Store) open(claim func(context.Context) (*tables, error)) {
	if !await(s.startWriting(&writer{store: s, claim: claim}), startWait) {
		s.report(errSlow)
	}
}

// startWriting returns a channel that is closed once the writer has read the tables, or failed to.
func (s *Store) startWriting(w *writer) <-chan struct{} {
	expecting, settle := context.WithTimeout(context.Background(), cmp.Or(s.config.LockWait, defaultLockWait))
	ctx, stop := context.WithCancel(context.Background())
	s.expected, s.stop, s.done, s.writing = expecting.Done(), stop, make(chan struct{}), true
	loaded := make(chan struct{})
	w.settle, w.loaded = settle, sync.OnceFunc(func() { close(loaded) })
	go w.run(ctx)
	return loaded
}

func newStore(config Config, log *slog.Logger) *Store {
	config.Retention, config.Retry = cmp.Or(config.Retention, DefaultRetention), cmp.Or(config.Retry, 10*time.Second)
	settled := make(chan struct{})
	close(settled)
	return &Store{
		config: config, log: log, values: newValues(), incidents: map[string]*keptIncident{},
		expected: settled, wake: make(chan struct{}, 1),
	}
}

// OpenReadOnly opens a store for its incidents and history, also beside a server that is writing it.
// If there is none, the error is fs.ErrNotExist.
func OpenReadOnly(ctx context.Context, place Place) (_ *Store, err error) {
	var f *tables
	switch {
	case place.IsDatabase():
		f, err = openDatabaseToRead(ctx, place)
	case place.Path != "":
		f, err = openToRead(ctx, place.Path)
	default:
		return nil, cmp.Or(place.missing, errInMemory)
	}
	if err != nil {
		return nil, explained(place, err)
	}
	if err := transact(ctx, f.reads, func(t *transaction) { f.catalog.load(t, everything) }); err != nil {
		f.close()
		return nil, explained(place, err)
	}
	// The retention is the server's business: all that it has left may be read.
	s := newStore(Config{Place: place, Retention: math.MaxInt64}, slog.New(slog.DiscardHandler))
	s.tables, s.strict = f, true
	return s, nil
}

// Settled is closed once the saved state is read or given up. A file that is locked or slow at Open delays that by at most LockWait.
func (s *Store) Settled() <-chan struct{} { return s.expected }

// Expecting reports whether Settled is still open.
func (s *Store) Expecting() bool {
	select {
	case <-s.expected:
		return false
	default:
		return true
	}
}

// Close writes what is left, unless the disk takes too long.
func (s *Store) Close() {
	if s.stop != nil {
		s.stop()
		await(s.done, startWait)
		s.mu.Lock()
		s.writing = false
		s.mu.Unlock()
	} else if f := s.readable(); f != nil {
		f.close()
	}
}

// Flush implements [saved.State], and covers incidents and history too.
func (s *Store) Flush() {
	s.mu.Lock()
	if !s.writing {
		s.mu.Unlock()
		return
	}
	if s.flushed == nil {
		s.flushed = make(chan struct{})
	}
	flushed := s.flushed
	s.mu.Unlock()
	s.wakeWriter()
	await(flushed, flushWait)
}

// Problem says why things are kept only in memory, and what to do. It is empty if all is well, or if memory was asked for.
func (s *Store) Problem() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.problem
}

// report takes the outcome of writing, sets the Problem by it or by that of reading, and logs a change.
func (s *Store) report(err error) {
	s.mu.Lock()
	s.writing = err == nil && s.stop != nil
	if err == nil && time.Now().Before(s.rereadAt) {
		err = s.unreadable
	}
	var problem string
	if err != nil {
		problem = explained(s.config.Place, err).Error()
	}
	before := s.problem
	s.problem = problem
	s.mu.Unlock()
	switch problem {
	case before:
	case "":
		s.log.Info("the store works again", "store", s.config.Place.String())
	default:
		s.log.Warn("the store cannot be used, so a restart would lose what happens from now on", "problem", problem)
	}
}

func (s *Store) wakeWriter() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Store) readable() *tables {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tables
}

func await(done <-chan struct{}, most time.Duration) bool {
	timer := time.NewTimer(most)
	defer timer.Stop()
	select {
	case <-done:
		return true
	case <-timer.C:
		return false
	}
}
