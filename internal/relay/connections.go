package relay

// fitConnections returns how many calls may run at once, and how many connections each target may
// keep idle, so that a limit on open files leaves room for the brokers and the health checks.
func fitConnections(calls, targets, openFiles int) (running, idle int) {
	const mostReserved = 256
	room := max(1, openFiles-min(openFiles/2, mostReserved))
	switch {
	case calls <= room/max(targets, 1):
		return calls, calls
	case targets <= 1:
		return room, room
	default: // One target's connections may idle while the calls go to another.
		running = max(1, min(calls, room/2))
		return running, max(1, (room-running)/targets)
	}
}
