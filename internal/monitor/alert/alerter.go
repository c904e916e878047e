package alert

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/saved"
)

// pollEvery is how often the board is looked at between rounds, since going stale is not announced.
const pollEvery = time.Second

// Config says who is told.
type Config struct {
	Receivers []Receivers
	// Owners has the webhook of each owner, which is told only of that owner's groups.
	Owners map[string]string
	// ExternalURL is where people reach the dashboard. Without it, alerts have no link.
	ExternalURL string
}

// Count is the number of receivers.
func (c Config) Count() int {
	count := len(c.Owners)
	for _, receivers := range c.Receivers {
		count += len(receivers.URLs)
	}
	return count
}

// Alerter opens and closes alerts by what a board shows. It is safe for concurrent use.
type Alerter struct {
	board   *board.Board
	log     *slog.Logger
	client  *http.Client
	metrics *metrics
	memory  *memory
	share   share

	config       atomic.Pointer[checkedConfig]
	reconfigured chan struct{}
	found        chan []stored
	nudged       chan struct{}
	offered      chan offer

	// The rest belongs to Run.
	tracker   *tracker
	receivers map[receiverKey]*receiver
	running   sync.WaitGroup
}

// checkedConfig is a Config that has been checked.
type checkedConfig struct {
	receivers map[receiverKey]receiverConfig
	dashboard string
}

// receiverKey identifies a receiver across reloads, so that it keeps its outbox.
type receiverKey struct {
	kind *Kind
	url  string
}

type receiverConfig struct {
	name     string
	url      *url.URL
	audience audience
}

// New returns an Alerter that tells only the log until it is configured.
func New(b *board.Board, log *slog.Logger) *Alerter {
	return &Alerter{
		board: b, log: log, client: newClient(), metrics: newMetrics(),
		reconfigured: make(chan struct{}, 1), found: make(chan []stored, 1), receivers: map[receiverKey]*receiver{},
		nudged: make(chan struct{}), offered: make(chan offer),
	}
}

// Remember has the Alerter keep its state, and take up a cluster's when it learns which cluster that is. Call it before Run.
func (a *Alerter) Remember(state saved.State) { a.memory = newMemory(state, a.log) }

// Configure sets the receivers, or changes nothing if a URL is bad. Incidents
// go on, and a new receiver is told of those that are open.
func (a *Alerter) Configure(config Config) error {
	p := &checkedConfig{receivers: map[receiverKey]receiverConfig{}, dashboard: strings.TrimSpace(config.ExternalURL)}
	for _, receivers := range config.Receivers {
		if err := p.add(receivers.Kind, receivers.URLs); err != nil {
			return err
		}
	}
	if err := p.addOwners(config.Owners); err != nil {
		return err
	}
	a.config.Store(p)
	select {
	case a.reconfigured <- struct{}{}:
	default:
	}
	return nil
}

func (p *checkedConfig) add(kind *Kind, urls []string) error {
	for i, typed := range urls {
		u, err := parseURL(typed)
		if err != nil {
			return fmt.Errorf("%s %d: %w", kind.Name, i+1, err)
		}
		if kind.postURL != nil {
			u = kind.postURL(u)
		}
		p.receivers[receiverKey{kind, u.String()}] = receiverConfig{fmt.Sprintf("%s-%d", kind.Name, i+1), u, audience{everyone: true}}
	}
	return nil
}

// addOwners makes one receiver of a URL that is given several times, so that it hears of nothing twice.
func (p *checkedConfig) addOwners(webhooks map[string]string) error {
	onlyOwners := len(p.receivers) == 0
	for _, owner := range slices.Sorted(maps.Keys(webhooks)) {
		u, err := parseURL(webhooks[owner])
		if err != nil {
			return fmt.Errorf("the webhook of %s: %w", owner, err)
		}
		key := receiverKey{webhookKind, u.String()}
		r, known := p.receivers[key]
		if !known {
			r = receiverConfig{name: "owner-" + owner, url: u, audience: audience{monitor: onlyOwners}}
		}
		if !r.audience.everyone {
			r.audience.owners = append(r.audience.owners, owner)
		}
		p.receivers[key] = r
	}
	return nil
}

// Collector counts open alerts, deliveries and failures.
func (a *Alerter) Collector() prometheus.Collector { return a.metrics }

// Run works until ctx is done, and then gives the receivers three seconds for
// what is left. Stopping resolves nothing. Call it once.
func (a *Alerter) Run(ctx context.Context) {
	defer a.client.CloseIdleConnections()
	defer a.running.Wait()
	defer a.share.end(a.metrics)
	a.board.RereadSilences() // The last reading may be from before the store was open.
	a.tracker = newTracker(time.Now())
	a.tracker.memory = a.memory
	if config := a.config.Load(); config != nil { // What is restored must find its receivers there.
		a.reconcile(ctx, config)
	}
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		changed := a.board.Changed()
		if n, counted := a.tracker.step(a.share.of(a.board.View()), time.Now()); counted {
			a.notify(n)
			a.closeLost(ctx, n.recalled)
		}
		select {
		case <-ctx.Done():
			a.keep(update{}, nil, math.MaxInt)
			return
		case <-changed:
		case <-ticker.C:
		case <-a.nudged:
		case o := <-a.offered:
			a.accept(o)
		case <-a.reconfigured:
			a.reconcile(ctx, a.config.Load())
		case found := <-a.found:
			if ended := a.tracker.superseded(found, time.Now()); len(ended) > 0 {
				a.notify(update{open: a.tracker.open(), closed: ended})
			}
			if adopted := a.tracker.adopt(found, a.board.View(), time.Now()); adopted > 0 {
				a.log.Info("took over alerts that were left open", "alerts", adopted)
				a.notify(update{open: a.tracker.open()})
			}
		}
	}
}

func (a *Alerter) notify(n update) {
	a.metrics.countOpen(a.share.cluster, n.open)
	a.memory.number(n.changes, time.Now())
	news := make(map[*receiver]update, len(a.receivers))
	for _, r := range a.receivers {
		news[r] = a.newsFor(r, n)
	}
	a.keep(n, news, refreshedPerStep)
	for r, own := range news {
		for _, found := range slices.Backward(n.recalled) {
			debts := found.debts[r.key]
			own.changes = slices.Concat(debts, own.changes)
			for i := range debts {
				own.closed = slices.Insert(slices.Clip(own.closed), 0, debts[i].alert)
			}
		}
		r.take(own, a.tracker.longestInterval())
	}
	if len(n.recalled) > 0 {
		a.forgive()
	}
	for i := range n.changes {
		ch := &n.changes[i]
		if ch.ownerOnly {
			continue
		}
		log := a.log
		if ch.Vhost != "" {
			log = log.With("vhost", ch.Vhost)
		}
		log.Info("an incident changed",
			"state", ch.state, "cluster", ch.Cluster, "group", ch.Name, "alert", ch.rule.name, "cause", ch.cause)
	}
}

// newsFor cuts an update down to a receiver's audience, and adds what it has missed because it came later or had another.
func (a *Alerter) newsFor(r *receiver, n update) update {
	n.stragglers = a.tracker.stragglers(r.audience)
	missed := r.missed
	r.missed, n.changes = nil, r.audience.pick(n.changes)
	for _, found := range n.recalled {
		missed = append(missed, r.audience.since(found.audienceOf(r.key), found.openings, time.Now())...)
	}
	if len(missed) > 0 {
		n.changes = slices.Concat(missed, n.changes)
		a.memory.number(n.changes, time.Now())
	}
	return n
}

// keep saves a step, and brings the log of incidents up to date. After a kill at any point, none stays open there for good.
func (a *Alerter) keep(n update, news map[*receiver]update, mostRefreshed int) {
	log := a.board.Incidents()
	for i := range n.ended {
		log.Put(n.ended[i].home, n.ended[i].Detail)
	}
	owed := make(map[string][]change, len(a.receivers))
	for _, r := range a.receivers {
		owed[r.key] = r.outbox.owed(news[r])
	}
	show := func(in *tracked, to func(saved.Cluster, incident.Detail)) {
		if in.shownAt = a.tracker.clusters[in.Cluster].readAt; in.draft != nil && in.draft.ID() != "" {
			to(in.home, in.draft.Detail())
		}
	}
	for _, in := range a.memory.keep(a.tracker, owed, mostRefreshed) {
		show(in, log.Put)
	}
	for _, in := range a.tracker.incidents {
		if !in.shownAt.Equal(a.tracker.clusters[in.Cluster].readAt) {
			show(in, log.Show)
		}
	}
}

// closeLost ends the incidents that the log has as open and that nothing follows, as after a run whose store failed for a while.
func (a *Alerter) closeLost(ctx context.Context, restored []*recalled) {
	if len(restored) == 0 {
		return
	}
	followed, now := map[string]bool{}, time.Now()
	for _, in := range a.tracker.incidents {
		if in.draft != nil {
			followed[in.draft.ID()] = true
		}
	}
	lost := func(in *incident.Incident) bool { return !followed[in.ID] && in.DetectedAt.Before(now) }
	for _, found := range restored {
		a.running.Go(func() { a.board.Incidents().CloseLost(ctx, found.home, lost) })
	}
}

func (a *Alerter) forgive() {
	configured := map[string]bool{}
	for _, r := range a.receivers {
		configured[r.key] = true
	}
	a.memory.forgive(func(key string) bool { return configured[key] })
}

// reconcile starts and stops receivers to fit a configuration.
func (a *Alerter) reconcile(ctx context.Context, p *checkedConfig) {
	openings, now, owners := a.tracker.announced(), time.Now(), map[string][]string{}
	for t, r := range a.receivers {
		if _, kept := p.receivers[t]; !kept {
			if !r.audience.everyone { // It sends what it has as it stops.
				r.take(update{changes: audience{}.since(r.audience, openings, now)}, 0)
			}
			r.stop()
			delete(a.receivers, t)
		}
	}
	for t, w := range p.receivers {
		a.metrics.expect(w.name)
		r, known := a.receivers[t]
		if !known {
			r = a.newReceiver(t.kind, w.url)
			a.receivers[t] = r
		}
		r.missed, r.audience = w.audience.since(r.audience, openings, now), w.audience
		if !w.audience.everyone {
			owners[r.key] = w.audience.owners
		}
		r.name.Store(&w.name)
		r.dashboard.Store(&p.dashboard)
		if !known {
			a.start(ctx, r)
		}
	}
	if a.memory != nil {
		a.memory.owners = owners
	}
	a.forgive()
	if a.tracker.longestInterval() > 0 { // A round has been counted.
		a.notify(update{open: a.tracker.open()})
	}
}

func (a *Alerter) newReceiver(kind *Kind, u *url.URL) *receiver {
	r := &receiver{
		url: u, key: keyOf(kind, u), wake: make(chan struct{}, 1), found: a.found,
		share: a.share, client: a.client, memory: a.memory, log: a.log, metrics: a.metrics,
	}
	r.outbox = kind.newOutbox(r)
	return r
}

func (a *Alerter) start(ctx context.Context, r *receiver) {
	ctx, r.stop = context.WithCancel(ctx)
	a.running.Go(func() { r.run(ctx) })
}
