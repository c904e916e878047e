package consume

import "github.com/headway/headway/internal/offsets"

// These are for a source whose Assignment has CatchesUp.

// Checkpoint is the Progress, and above it the stretch in which tenants are left behind, if there is one.
func (l *Lane) Checkpoint(maxRanges int) (Progress, *offsets.Behind) {
	l.engine.lock()
	defer l.engine.mu.Unlock()
	return l.lane.Checkpoint(maxRanges)
}

// NextBehind says from where, and how much, the lane wants for the next of its tenants that are left behind.
func (l *Lane) NextBehind() Want {
	l.engine.mu.Lock()
	defer l.engine.mu.Unlock()
	return l.engine.machine.NextBehind(l.lane)
}

// WantBehind says how much they can take from a position on.
func (l *Lane) WantBehind(position int64) Want {
	l.engine.mu.Lock()
	defer l.engine.mu.Unlock()
	return l.engine.machine.WantBehind(l.lane, position)
}

// AddBehind hands over labelled items that were read again, and returns how many were theirs. If they are not sound, the
// source must replace the lane by one that starts from its Progress.
func (l *Lane) AddBehind(s Stretch) (taken int, sound bool) {
	e := l.engine
	now := e.lock()
	defer e.unlock(now)
	return e.machine.AddBehind(l.lane, s, now)
}

// ExpireBehind gives up what was left below the start of the log, and reports whether there may have been any.
func (l *Lane) ExpireBehind(logStart int64) bool {
	e := l.engine
	now := e.lock()
	defer e.unlock(now)
	return e.machine.ExpireBehind(l.lane, logStart, now)
}

// GiveUpProof is for a log that ends before the Behind of the Assignment does.
func (l *Lane) GiveUpProof() {
	e := l.engine
	now := e.lock()
	defer e.unlock(now)
	e.machine.GiveUpProof(l.lane, now)
}
