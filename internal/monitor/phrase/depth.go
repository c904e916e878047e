package phrase

import (
	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/report"
)

// Ready is the number of a queue's messages that wait for a consumer.
func Ready(g *report.Group) string { return Figure(g.QueueState().Ready, human.Count) }

// Unacknowledged is the number of a queue's messages that consumers hold.
func Unacknowledged(g *report.Group) string {
	return Figure(g.QueueState().Unacknowledged, human.Count)
}

// Depth splits a queue's backlog. It is empty for a group, and if neither part is known.
func Depth(g *report.Group) string {
	if q := g.QueueState(); !q.Ready.Known() && !q.Unacknowledged.Known() {
		return ""
	}
	return Ready(g) + " ready, " + Unacknowledged(g) + " unacknowledged"
}
