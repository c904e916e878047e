package rabbitmq

import (
	"context"
	"net/url"

	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// mostVhostLookups is for how many virtual hosts a round asks which queues are left.
const mostVhostLookups = 50

var skipped = problem(report.Failed, "queues came or went while their list was read, so one may have been skipped", "Look again.")

// vhostQueues is the names of the queues in one virtual host, or why they are not known.
type vhostQueues struct {
	present map[string]bool
	failed  *report.Problem
}

// keepVanished adds the queues that were seen before and are not proved to be deleted, each with
// its problem. A listing proves little: it leaves out hidden virtual hosts, and its pages can shift.
func (o *Observer) keepVanished(ctx context.Context, l *listing) {
	byVhost := map[string]vhostQueues{}
	for id, kind := range o.known {
		if _, found := l.found[id]; found {
			continue
		}
		why := l.failed
		if why == nil {
			if l.pages == 1 && l.vhosts[id.vhost] {
				continue
			}
			why = o.whyMissing(ctx, id, byVhost)
		}
		if why != nil {
			l.found[id] = kind
			l.queues = append(l.queues, snapshot.Queue{Vhost: id.vhost, Name: id.name, Type: kind, Problem: why})
		}
	}
	if l.failed == nil || len(l.found) > 0 {
		o.known = l.found
	}
}

// whyMissing is nil for a queue that was deleted.
func (o *Observer) whyMissing(ctx context.Context, id queueID, byVhost map[string]vhostQueues) *report.Problem {
	queues, asked := byVhost[id.vhost]
	if !asked {
		if len(byVhost) == mostVhostLookups {
			return new(problem(report.Failed, "the queue is no longer listed, and it is not yet known why", "Look again."))
		}
		queues = o.readVhostQueues(ctx, id.vhost)
		byVhost[id.vhost] = queues
	}
	if queues.present[id.name] {
		return &skipped
	}
	return queues.failed
}

// readVhostQueues takes one request, so that no queue can slip between pages.
func (o *Observer) readVhostQueues(ctx context.Context, vhost string) vhostQueues {
	var queues []listed
	switch failed := o.get(ctx, "queues/"+url.PathEscape(vhost), withoutStatistics("name"), &queues); {
	case failed == nil:
	case failed.noSuchObject():
		return vhostQueues{} // The virtual host was deleted.
	case failed.Kind == report.Denied:
		return vhostQueues{failed: new(o.hiddenProblem([]string{vhost}))}
	default:
		return vhostQueues{failed: &failed.Problem}
	}
	present := make(map[string]bool, len(queues))
	for i := range queues {
		present[queues[i].Name] = true
	}
	return vhostQueues{present: present}
}

func withoutStatistics(columns string) url.Values {
	return url.Values{"columns": {columns}, "disable_stats": {"true"}}
}
