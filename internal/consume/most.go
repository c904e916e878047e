package consume

import "github.com/headway/headway/internal/consume/concurrency"

// SetMaxConcurrency is for a handler whose dependency has become another. The limit is therefore found afresh.
func (e *Engine) SetMaxConcurrency(most int) {
	now := e.lock()
	defer e.unlock(now)
	e.settings.MaxConcurrency = most
	e.controller = concurrency.New(e.settings.MinConcurrency, most, e.settings.Timeout, e.epoch)
	e.controller.Interrupt(now)
	e.controlledFrom = now
	e.updateGate()
}
