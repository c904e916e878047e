// Package consume is the shell around the record lifecycle: the lock, the clock
// and the goroutines that carry out what package lifecycle decides, and the seam
// through which a source feeds it.
package consume

import (
	"context"
	"errors"
	"hash/maphash"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headway/headway/internal/backoff"
	"github.com/headway/headway/internal/consume/concurrency"
	"github.com/headway/headway/internal/consume/failure"
	"github.com/headway/headway/internal/consume/lifecycle"
	"github.com/headway/headway/internal/logqueue"
	"github.com/headway/headway/internal/setting"
)

// Handler makes one call. It returns an error that stands for all the records,
// or sets errs[i] for each one that failed.
type Handler func(ctx context.Context, records []*Record, errs []error) error

// Settings are a complete and valid configuration.
type Settings struct {
	lifecycle.Settings
	Handler                        Handler
	Logger                         *slog.Logger
	Reader                         setting.Reader
	DrainTimeout                   time.Duration
	Backoff                        backoff.Exponential
	DeadLetters                    failure.Limits
	MinConcurrency, MaxConcurrency int
	Ordering                       Ordering
	// These may be zero.
	Key         func(*Record) []byte
	Timeout     time.Duration
	RateLimit   float64
	Shed        Shedding
	Objective   time.Duration
	PublishedAt func(*Record) time.Time
	Class       func(*Record) string
	Tenant      func(*Record) string
	Callbacks
}

// Engine runs a handler on the records of a Feed. It is safe for concurrent use.
type Engine struct {
	settings Settings
	epoch    time.Time
	keySeed  maphash.Seed
	problems problems
	warnings warnings
	working  sync.WaitGroup
	teller   teller
	// tickedAt is when the watch last ran, and 0 before Run. It is read without the lock, which may be what hangs.
	tickedAt atomic.Int64
	loops    sync.Map // From a name to its *Loop.
	// reviewing keeps an older view of the failures from being reported after a newer one. It is taken before mu.
	reviewing sync.Mutex

	// mu guards the rest. No user code runs under it, and nothing blocks.
	mu      sync.Mutex
	machine *lifecycle.Machine
	// These advise the machine, through updateGate.
	policy     *failure.Policy
	retries    failure.Retries
	overtaking overtaking
	tenants    tenantPolicies
	controller *concurrency.Controller
	rate       rateLimit
	// outbox is set before any record comes, so workers read it without the lock.
	outbox      Outbox
	failedWrite failedWrite
	recent      recentLoad
	// calls is the parent of every call's context. It is nil until Run.
	calls context.Context //nolint:containedctx // Workers start long after Run has begun.
	// idle is a stack, so that a few warm workers do all that they can.
	workers, idle []*worker
	// waking says that a worker is on its way, and will wake the next if need be.
	waking bool
	pace   pace
	// inSeries is the worker that has a series, if one has.
	inSeries *worker
	// timer fires at wakeAt, when a retry or a batch is due.
	timer     *time.Timer
	wakeAt    time.Duration
	onRoom    map[*lifecycle.Lane]func()
	tenures   map[*tenure]bool
	drains    []*drain
	stoppedAt time.Duration
	closed    bool
	tally     tally
	// controlledFrom is when the controller was last replaced.
	controlledFrom time.Duration
	// everAssigned says that there has been a lane.
	everAssigned bool
}

// NewEngine starts nothing until Run.
func NewEngine(settings Settings) *Engine {
	settings.Tenants = settings.Tenant != nil
	log := logqueue.New(settings.Logger.Handler())
	settings.Logger = slog.New(log)
	e := &Engine{
		settings: settings, epoch: time.Now(), keySeed: maphash.MakeSeed(), warnings: newWarnings(),
		machine: lifecycle.New(settings.Settings), onRoom: map[*lifecycle.Lane]func(){}, tenures: map[*tenure]bool{},
		wakeAt: lifecycle.Never, stoppedAt: lifecycle.Never, tally: newTally(), pace: pace{usual: slowCall},
	}
	e.problems.logger, e.problems.log = settings.Logger, log
	e.rate.perSecond = settings.RateLimit
	e.policy = failure.NewPolicy(settings.Backoff, settings.DeadLetters)
	if settings.Tenants {
		e.policy.Share()
	}
	e.controller = concurrency.New(settings.MinConcurrency, settings.MaxConcurrency, settings.Timeout, e.epoch)
	e.updateGate()
	return e
}

// cancelGrace is how long Run waits for cancelled calls to return.
const cancelGrace = 2 * time.Second

// Run works until ctx ends or the feed fails. It may be called once.
func (e *Engine) Run(ctx context.Context, feed Feed) error {
	// Calls see the values of ctx, but outlive it in order to drain.
	calls, cancelCalls := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancelCalls(ErrPartitionLost)
	e.mu.Lock()
	if e.calls != nil {
		e.mu.Unlock()
		return errors.New("headway: Run was already called: make a new Consumer to run again")
	}
	e.calls = calls
	e.mu.Unlock()
	telling, stopTelling := context.WithCancel(context.WithoutCancel(ctx))
	defer stopTelling()
	e.teller.ctx = telling
	e.tickedAt.Store(int64(time.Since(e.epoch)))
	e.problems.mu.Lock()
	e.problems.runErr = ctx.Err
	e.problems.mu.Unlock()

	watching, stopWatching := context.WithCancel(calls)
	e.working.Go(func() { e.watch(watching) })
	defer context.AfterFunc(ctx, e.stop)()
	err := feed.Run(ctx, e)
	stopWatching()
	e.close()
	cancelCalls(ErrPartitionLost)
	e.awaitRest()
	stopTelling()
	e.problems.log.Flush()
	return err
}

// awaitRest gives the cancelled calls and the last callbacks one grace to end in.
func (e *Engine) awaitRest() {
	worked, told := make(chan struct{}), make(chan struct{})
	go func() {
		e.working.Wait()
		close(worked)
		e.teller.tasks.Wait() // Workers add to these.
		close(told)
	}()
	select {
	case <-told:
		return
	case <-time.After(cancelGrace):
	}
	select {
	case <-worked:
		e.settings.Logger.Warn("stopping without waiting longer for a callback")
	default:
		e.settings.Logger.Warn("calls are still running after their context was cancelled; their records will run again")
	}
	waiting, missed := e.teller.letters.counts()
	e.logUntold(max(waiting-1, 0) + missed)
}

// AtRest reports whether no call, write or callback for a dead letter runs or is going to,
// unless records are added or held ones released.
func (e *Engine) AtRest() bool {
	e.mu.Lock()
	atRest := e.machine.AtRest()
	e.mu.Unlock()
	letters, _ := e.teller.letters.counts()
	return atRest && letters == 0
}

// SinceTick is how long the watch, which runs many times a second whatever the handler
// and the brokers do, has not run. It is 0 before Run, and never blocks.
func (e *Engine) SinceTick() time.Duration {
	at := time.Duration(e.tickedAt.Load())
	if at == 0 {
		return 0
	}
	return time.Since(e.epoch) - at
}

// stop starts no more calls.
func (e *Engine) stop() {
	now := e.lock()
	defer e.unlock(now)
	e.stoppedAt = min(e.stoppedAt, now)
}

func (e *Engine) close() {
	now := e.lock()
	defer e.mu.Unlock()
	e.stoppedAt, e.closed = min(e.stoppedAt, now), true
	for _, lane := range slices.Clone(e.machine.Lanes()) {
		e.machine.Drop(lane, now)
	}
	for t := range e.tenures {
		e.endTenure(t, ErrPartitionLost)
	}
	for _, w := range e.idle {
		close(w.wake)
	}
	e.idle = nil
	if e.timer != nil {
		e.timer.Stop()
	}
}

// SetPaused stops or resumes the starting of calls. Running ones go on.
func (e *Engine) SetPaused(paused bool) {
	now := e.lock()
	defer e.unlock(now)
	e.machine.SetPaused(paused, now)
}

// StartCallsUntil is for a source that can vouch for its lanes only so long. Later,
// no call starts until it is called again.
func (e *Engine) StartCallsUntil(until time.Time) {
	now := e.lock()
	defer e.unlock(now)
	e.machine.SetLastStart(until.Sub(e.epoch))
}

// lock brings the machine up to date.
func (e *Engine) lock() (now time.Duration) {
	now = e.lockToFeed()
	e.endSeries(nil, now)
	return now
}

// lockToFeed lets a series go on. It is for adding items and asking for room.
func (e *Engine) lockToFeed() (now time.Duration) {
	now = time.Since(e.epoch)
	e.mu.Lock()
	return now
}

// unlock first carries out whatever the changes made under the lock call for.
func (e *Engine) unlock(now time.Duration) {
	defer e.mu.Unlock()
	if !e.pace.keepsUp(now) {
		e.endSeries(nil, now)
	}
	for _, lane := range e.machine.TakeResumed() {
		if onRoom := e.onRoom[lane]; onRoom != nil {
			onRoom()
		}
	}
	if len(e.drains) > 0 {
		e.drains = slices.DeleteFunc(e.drains, (*drain).over)
	}
	if !e.starting() || e.waking {
		return
	}
	wake := now + lookAgain
	if !e.pace.keepsUp(now) {
		if e.machine.Ready(now) {
			e.wakeWorker()
			return
		}
		wake = e.machine.Wake(now)
	}
	if wake < e.wakeAt {
		e.setTimer(wake, now)
	}
}

func (e *Engine) starting() bool { return e.calls != nil && e.stoppedAt == lifecycle.Never }

func (e *Engine) setTimer(at, now time.Duration) {
	e.wakeAt = at
	if e.timer != nil {
		e.timer.Reset(at - now)
		return
	}
	e.timer = time.AfterFunc(at-now, func() {
		now := e.lock()
		e.wakeAt = lifecycle.Never
		e.unlock(now)
	})
}
