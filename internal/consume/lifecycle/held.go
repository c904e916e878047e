package lifecycle

import "time"

// RetryHeld gives the held items whose Verdict's After has passed back to the Handler.
func (m *Machine) RetryHeld(now time.Duration) {
	for m.holding.due(now) {
		item := m.holding.takeFirst()
		m.charge(item.lane, -int64(len(item.trouble.cause)))
		item.trouble.destination, item.trouble.cause = Handler, ""
		m.retries.add(int64(now), item)
	}
}
