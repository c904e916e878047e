package store

import (
	"context"
	"errors"
	"maps"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/headway/headway/internal/monitor/history"
)

// seriesAtOnce is how many series one transaction works on. Saved state is written between two, so that a Flush stays short.
const seriesAtOnce = 50

// writer is the one goroutine that changes the file.
type writer struct {
	store *Store
	// loaded lets Open return, and settle ends the wait for the saved state.
	loaded, settle func()
	// claim opens the tables, at the start and after they were given up.
	claim  func(context.Context) (*tables, error)
	tables *tables
	// inStep says that the journal and the catalog agree with the file. A failure leaves that in doubt.
	inStep  bool
	journal journal
	// failed is the last round that could not be written. An attempt with nothing to write would prove nothing.
	failed []clusterRound
	// latest is the time of the latest round, by which things are old, and pruned that at the last pruning.
	latest, pruned time.Time
}

func (w *writer) run(ctx context.Context) {
	s := w.store
	defer close(s.done)
	defer w.release()
	defer w.settle()
	for {
		ending := ctx.Err() != nil
		hung := time.AfterFunc(time.Minute, func() { s.report(errSlow) })
		err := w.write(ctx)
		hung.Stop()
		if isDamage(err) || errors.Is(err, errMoved) {
			w.release()
		}
		if ending {
			return
		}
		found := fingerprint(s.config.Place.Path)
		if ctx.Err() == nil {
			s.report(err)
		}
		w.loaded()
		wake, pause := s.wake, s.config.Retry
		if err != nil {
			wake, w.inStep = nil, false
		}
		if isLock(err) && s.Expecting() {
			pause = min(pause, lockRetry)
		} else {
			w.settle()
		}
		if isDamage(err) && s.config.Place.Path != "" {
			w.awaitChange(ctx, found)
			continue
		}
		select {
		case <-wake:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// awaitChange leaves a corrupt file alone until someone has done something about it.
func (w *writer) awaitChange(ctx context.Context, found [2]int64) {
	for ctx.Err() == nil && found != [2]int64{} && fingerprint(w.store.config.Place.Path) == found {
		await(ctx.Done(), w.store.config.Retry)
		w.takeRounds()
	}
}

func (w *writer) release() {
	if w.tables == nil {
		return
	}
	w.store.mu.Lock()
	w.store.tables = nil
	w.store.mu.Unlock()
	w.tables.close()
	w.tables = nil
}

// write brings the file up to date. The context ends only the opening: what was given is still written.
func (w *writer) write(opening context.Context) (err error) {
	rounds, flushed := w.takeRounds()
	if flushed != nil {
		defer close(flushed)
	}
	if len(rounds) == 0 {
		rounds = w.failed
	}
	defer func() {
		if w.failed = nil; err != nil {
			w.failed = slices.Clone(rounds[max(0, len(rounds)-1):])
		}
	}()
	if err := w.open(opening); err != nil {
		return err
	}
	ctx := context.WithoutCancel(opening)
	if !w.inStep {
		if err := w.packJournal(ctx); err != nil {
			return err
		}
		w.inStep = true
	}
	w.loaded()

	var missed []missedRounds
	err = w.withState(ctx, func(t *transaction) {
		for _, round := range rounds {
			missed = append(missed, w.journal.add(t, &w.tables.catalog, round)...)
			w.latest = round.At
		}
	})
	if err == nil {
		makeRoom(len(missed))
		err = inChunks(ctx, w, missed, func(t *transaction, m missedRounds) { m.write(t, &w.tables.catalog) })
	}
	if err == nil && (w.journal.full() || w.latest.Sub(w.pruned).Abs() >= time.Hour) {
		err = w.packJournal(ctx)
	}
	if err == nil && w.tables.scope == sharedScope {
		err = w.refresh(ctx)
	}
	return err
}

// refresh learns what other copies have written. Only the writer can, since it alone knows that no change is on its way.
func (w *writer) refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readWait)
	defer cancel()
	var stored map[valueKey][]byte
	if err := transact(ctx, w.tables.reads, func(t *transaction) { stored = readValues(t, sharedScope) }); err != nil {
		return err
	}
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	w.store.values.refresh(stored)
	return nil
}

func (w *writer) takeRounds() ([]clusterRound, chan struct{}) {
	s := w.store
	s.mu.Lock()
	defer s.mu.Unlock()
	rounds, flushed := s.rounds, s.flushed
	s.rounds, s.queued, s.flushed = nil, 0, nil
	return rounds, flushed
}

// open loads the saved state before it checks the file, which takes seconds if that is large.
func (w *writer) open(ctx context.Context) error {
	if w.tables == nil {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := w.load(ctx); err != nil {
			return err
		}
		w.settle()
	}
	if damage := w.tables.damage.Load(); damage != nil {
		return *damage
	}
	defer time.AfterFunc(flushWait, w.loaded).Stop()
	return w.tables.prepare(ctx)
}

func (w *writer) load(ctx context.Context) error {
	s := w.store
	f, err := w.claim(ctx)
	if err != nil {
		return err
	}
	inFile, err := f.load(ctx)
	if err != nil {
		f.close()
		return err
	}
	w.tables, w.inStep = f, false
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tables = f
	s.values.adopt(inFile)
	for _, kept := range s.incidents {
		kept.written = false
	}
	return nil
}

// withState does some work in one transaction with all the state and incidents that the file lacks.
func (w *writer) withState(ctx context.Context, work func(*transaction)) error {
	s := w.store
	var incidents []*keptIncident
	s.mu.Lock()
	changed := s.values.unwritten
	s.values.unwritten = map[valueKey][]byte{}
	for _, kept := range s.incidents {
		if !kept.written {
			incidents = append(incidents, kept)
		}
	}
	s.mu.Unlock()

	err := w.tables.write(ctx, func(t *transaction) {
		writeValues(t, changed)
		writeIncidents(t, incidents)
		work(t)
	})

	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		maps.Copy(changed, s.values.unwritten)
		s.values.unwritten = changed
		return err
	}
	for _, kept := range incidents {
		kept.written = true
	}
	return nil
}

func inChunks[T any](ctx context.Context, w *writer, all []T, work func(*transaction, T)) error {
	for chunk := range slices.Chunk(all, seriesAtOnce) {
		err := w.withState(ctx, func(t *transaction) {
			for _, one := range chunk {
				work(t, one)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// makeRoom comes before work on many series. The collector's goal was set in mid-round, when most was alive, and the garbage of that
// work would fill the heap up to it.
func makeRoom(series int) {
	if series >= 4*seriesAtOnce {
		runtime.GC()
	}
}

// packJournal empties the journal into the blocks, and prunes once an hour.
func (w *writer) packJournal(ctx context.Context) error {
	f, retention := w.tables, w.store.config.Retention
	makeRoom(len(f.catalog.series))
	var journaled map[int64][]history.Sample
	if err := f.write(ctx, func(t *transaction) { journaled = readJournal(t, f.scope, 0, math.MaxInt64) }); err != nil {
		return err
	}
	err := inChunks(ctx, w, slices.Sorted(maps.Keys(journaled)), func(t *transaction, id int64) {
		if samples := journaled[id]; len(samples) > 0 {
			pack(t, id, samples)
		}
		delete(journaled, id)
	})
	if err != nil {
		return err
	}
	due := w.latest.Sub(w.pruned).Abs() >= time.Hour
	err = w.withState(ctx, func(t *transaction) {
		t.exec("DELETE FROM journal WHERE position BETWEEN $1 AND $2", f.scope.firstID, f.scope.lastID)
		if due {
			prune(t, w.latest, retention)
		}
		f.catalog.load(t, f.scope)
	})
	if w.journal = (journal{position: f.scope.firstID}); err != nil || !due {
		return err
	}
	err = inChunks(ctx, w, slices.Collect(maps.Values(f.catalog.series)), func(t *transaction, s series) {
		pruneSeries(t, s.id, w.latest.Add(-retention))
	})
	if err != nil {
		return err
	}
	w.pruned = w.latest
	return f.shrink(ctx)
}
