// Package rabbitmq reads the queues of a RabbitMQ cluster, from its management
// API, into a [snapshot.Snapshot]. A round is one request for each page of
// queues, and one for the nodes' alarms.
package rabbitmq

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

const (
	// pageSize is the most that the API allows.
	pageSize  = 500
	mostPages = 200
	// listingTimeout is for all pages together.
	listingTimeout = time.Minute
)

// Config says which cluster to observe and how much of it.
type Config struct {
	// Cluster is the name that snapshots carry.
	Cluster string
	Address Address
	// Queues are the raw names to watch, in every virtual host. Empty means all.
	Queues []string
	// Want filters by raw name. Nil means all.
	Want func(raw string) bool
}

type queueID struct{ vhost, name string }

type memory struct {
	kind string
	// missed says that the last listing lacked the queue, and may have skipped it.
	missed bool
}

// Observer watches one cluster. It remembers queues between rounds, so its
// methods must not be called concurrently.
type Observer struct {
	config Config
	client *http.Client
	// known is nil until a listing has succeeded.
	known map[queueID]memory
}

// New returns an Observer. It connects in the first round.
func New(config Config) *Observer { return &Observer{config: config, client: newClient()} }

// Close lets go of the connections.
func (o *Observer) Close() { o.client.CloseIdleConnections() }

// Observe takes one look.
func (o *Observer) Observe(ctx context.Context) *snapshot.Snapshot {
	l := o.list(ctx)
	snap := &snapshot.Snapshot{Cluster: o.config.Cluster, At: time.Now(), Queues: l.queues}
	if l.failed == nil {
		o.readAlarms(ctx, snap)
	}
	why := l.failed
	if why == nil && l.shifted {
		why = new(problem(report.Failed, "queues came or went while their list was read, so one may have been skipped", "Look again."))
	}
	if l.failed != nil || (l.shifted && o.known == nil) {
		snap.Problems = append(snap.Problems, *why)
	}
	for id, was := range o.known {
		if _, found := l.found[id]; !found && (l.failed != nil || (l.shifted && !was.missed)) {
			l.found[id] = memory{kind: was.kind, missed: l.failed == nil}
			snap.Queues = append(snap.Queues, snapshot.Queue{Vhost: id.vhost, Name: id.name, Type: was.kind, Problem: why})
		}
	}
	if l.failed == nil || len(l.found) > 0 {
		o.known = l.found
	}
	for _, name := range o.config.Queues {
		if why == nil && !slices.ContainsFunc(snap.Queues, func(q snapshot.Queue) bool { return q.Name == name }) {
			snap.Problems = append(snap.Problems, problem(report.NotFound, "there is no queue "+name+" in the virtual hosts that the user may see",
				"Check the name, and the user's permissions on its virtual host."))
		}
	}
	return snap
}

// listing is the wanted queues of all pages that could be read.
type listing struct {
	queues []snapshot.Queue
	found  map[queueID]memory
	// shifted says that queues moved from one page to another meanwhile.
	shifted bool
	failed  *report.Problem
}

func (o *Observer) list(ctx context.Context) listing {
	l := o.readPages(ctx)
	l.queues = slices.DeleteFunc(foldRescued(l.queues, l.failed == nil), func(q snapshot.Queue) bool { return !o.wants(q.Name) })
	l.found = map[queueID]memory{}
	for _, q := range l.queues {
		l.found[queueID{q.Vhost, q.Name}] = memory{kind: q.Type}
	}
	return l
}

// readPages keeps unwanted queues too: any may be the owner of a rescue queue.
func (o *Observer) readPages(ctx context.Context) listing {
	ctx, cancel := context.WithTimeout(ctx, listingTimeout)
	defer cancel()
	l, total := listing{found: map[queueID]memory{}}, 0
	for number := 1; number <= mostPages; number++ {
		var page struct {
			Items []listed         `json:"items"`
			Pages maybe.Value[int] `json:"page_count"`
			Total int              `json:"total_count"`
		}
		query := url.Values{"page": {strconv.Itoa(number)}, "page_size": {strconv.Itoa(pageSize)}, "columns": {columns}}
		switch failed := o.get(ctx, "queues", query, &page); {
		case failed != nil && failed.status == http.StatusBadRequest && number > 1: // The page is now past the end.
			l.shifted = true
			return l
		case failed != nil:
			l.failed = &failed.Problem
			return l
		case !page.Pages.Known():
			l.failed = new(notTheAPI(o.config.Address.URL))
			return l
		}
		l.shifted, total = l.shifted || (number > 1 && page.Total != total), page.Total
		for i := range page.Items {
			item := &page.Items[i]
			id := queueID{item.Vhost, item.Name}
			if _, again := l.found[id]; again {
				l.shifted = true
			} else if !holdsNoWork(item.Name) {
				l.found[id], l.queues = memory{kind: item.Type}, append(l.queues, item.queue())
			}
		}
		if number >= page.Pages.Or(0) {
			return l
		}
	}
	l.failed = new(problem(report.Failed, "only the first "+strconv.Itoa(mostPages*pageSize)+" queues are read", "Use a user that sees fewer virtual hosts."))
	return l
}

func (o *Observer) wants(raw string) bool {
	return (o.config.Want == nil || o.config.Want(raw)) && (len(o.config.Queues) == 0 || slices.Contains(o.config.Queues, raw))
}

func (o *Observer) readAlarms(ctx context.Context, snap *snapshot.Snapshot) {
	var nodes []struct {
		Name   string `json:"name"`
		Memory bool   `json:"mem_alarm"`
		Disk   bool   `json:"disk_free_alarm"`
	}
	switch failed := o.get(ctx, "nodes", url.Values{"columns": {"name,mem_alarm,disk_free_alarm"}}, &nodes); {
	case failed == nil:
	case failed.Kind == report.Denied:
		notes := []report.Note{{Code: report.Limited, Message: "Memory and disk alarms are not seen: the user lacks the monitoring tag"}}
		for i := range snap.Queues {
			snap.Queues[i].Notes = notes
		}
	default:
		failed.Message = "the nodes' alarms could not be read: " + failed.Message
		snap.Problems = append(snap.Problems, failed.Problem)
	}
	for _, node := range nodes {
		if node.Memory {
			snap.Alarms = append(snap.Alarms, snapshot.Alarm{Node: node.Name, Resource: "memory"})
		}
		if node.Disk {
			snap.Alarms = append(snap.Alarms, snapshot.Alarm{Node: node.Name, Resource: "disk"})
		}
	}
}
