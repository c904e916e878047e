package board

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/headway/headway/internal/monitor/pressure"
	"github.com/headway/headway/internal/monitor/report"
)

const (
	// mostGates bounds what callers can make the monitor remember. Further gates go uncounted.
	mostGates = 20_000
	// A gate counts until it has missed missedPolls of its polls, within these bounds.
	missedPolls               = 3
	shortestLife, longestLife = 10 * time.Second, 5 * time.Minute
	// A caller with no figures is taken for a gate after steadyPolls, each within steadyGap of the last. People and scrapers are slower.
	steadyPolls = 3
	steadyGap   = 5 * time.Second
	// longestLull is for how long all gates may be open before the throttling counts as over.
	longestLull = time.Minute
)

// Poll is one request for a topic's pressure that was answered.
type Poll struct {
	// Group is the one under most Pressure.
	Group    report.ID
	Pressure float64
	Topic    string
	// Gate is the gate's ID or, if it is Silent, whatever tells it from other callers.
	Gate string
	// Silent says that it gave none of the figures below, which are as in [report.Throttling].
	Silent                    bool
	Offered, Refused, Delayed float64
	Waiting                   int
}

// gates adds up what the producers' gates say in their polls.
type gates struct {
	mu    sync.Mutex
	heard map[gateKey]heardGate
	// spells are by topic.
	spells map[report.ID]spell
}

type gateKey struct {
	// topic has the topic's name in place of a group's.
	topic report.ID
	gate  string
}

type heardGate struct {
	Poll
	at     time.Time
	life   time.Duration
	steady int
}

// spell is a time of throttling.
type spell struct{ since, lastSeen time.Time }

// Polled notes a gate's poll. It shows from the next round on.
func (b *Board) Polled(p Poll) { b.gates.hear(p, time.Now()) }

func (p *Poll) key() gateKey {
	key := gateKey{p.Group, p.Gate}
	key.topic.Name = p.Topic
	return key
}

// last returns the gate's poll before this one, if any, and whether there is room to keep this one.
func (g *gates) last(p Poll) (last heardGate, room bool) {
	if g.heard == nil {
		g.heard, g.spells = map[gateKey]heardGate{}, map[report.ID]spell{}
	}
	last, known := g.heard[p.key()]
	return last, known || len(g.heard) < mostGates
}

func (g *gates) hear(p Poll, now time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	last, room := g.last(p)
	if !room {
		return
	}
	next := heardGate{Poll: p, at: now, life: shortestLife, steady: 1}
	if gap := now.Sub(last.at); !last.at.IsZero() {
		next.life = min(max(missedPolls*gap, shortestLife), longestLife)
		if gap <= steadyGap {
			next.steady = min(last.steady+1, steadyPolls)
		}
		if p.Pressure <= pressure.Calm {
			next.Group = last.Group // Among calm groups, which is the worst is chance.
		}
	}
	g.heard[p.key()] = next
}

func (h *heardGate) live(now time.Time) bool {
	return now.Sub(h.at) <= h.life && (!h.Silent || h.steady >= steadyPolls)
}

func (h *heardGate) holdsBack() bool {
	if h.Silent {
		return h.Pressure > pressure.Calm
	}
	return h.Refused > 0 || h.Delayed > 0 || h.Waiting > 0
}

// throttling returns a cluster's throttled topics, by the groups for whose sake they are.
func (g *gates) throttling(cluster string, now time.Time) map[report.ID][]report.Throttling {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.forget(now)
	sums, causes := map[report.ID]report.Throttling{}, map[report.ID][]report.ID{}
	for key, h := range g.heard {
		if key.topic.Cluster != cluster || !h.live(now) {
			continue
		}
		sum := sums[key.topic]
		sum.Gates++
		sum.OfferedPerSecond += h.Offered
		sum.RefusedPerSecond += h.Refused
		sum.DelayedPerSecond += h.Delayed
		sum.Waiting += h.Waiting
		if h.Silent {
			sum.SilentGates++
		}
		sums[key.topic] = sum
		if h.holdsBack() && !slices.Contains(causes[key.topic], h.Group) {
			causes[key.topic] = append(causes[key.topic], h.Group)
		}
	}
	byGroup := map[report.ID][]report.Throttling{}
	for _, topic := range slices.SortedFunc(maps.Keys(causes), func(a, b report.ID) int { return cmp.Compare(a.Name, b.Name) }) {
		s := spell{cmp.Or(g.spells[topic].since, now), now}
		g.spells[topic] = s
		sum := sums[topic]
		sum.Topic, sum.Since, sum.Seconds = topic.Name, s.since.UTC().Truncate(time.Second), now.Sub(s.since).Seconds()
		for _, rate := range []*float64{&sum.OfferedPerSecond, &sum.RefusedPerSecond, &sum.DelayedPerSecond} {
			*rate = math.Round(*rate*1e3) / 1e3 // Adding leaves noise.
		}
		for _, group := range causes[topic] {
			byGroup[group] = append(byGroup[group], sum)
		}
	}
	for topic, s := range g.spells {
		if topic.Cluster == cluster && now.Sub(s.lastSeen) > longestLull {
			delete(g.spells, topic)
		}
	}
	return byGroup
}

// forget keeps a lapsed gate while there is room, to learn how slowly it polls.
func (g *gates) forget(now time.Time) {
	crowded := len(g.heard) > mostGates/2
	maps.DeleteFunc(g.heard, func(_ gateKey, h heardGate) bool {
		return now.Sub(h.at) > longestLife || (crowded && now.Sub(h.at) > h.life)
	})
}

// addTo completes a round that is not yet published.
func (g *gates) addTo(r *report.Report, cluster string, now time.Time) {
	byGroup := g.throttling(cluster, now)
	for i := range r.Groups {
		group := &r.Groups[i]
		for _, t := range byGroup[group.ID()] {
			// Silent gates, and producers with none, show only in what arrives.
			t.OfferedPerSecond = max(t.OfferedPerSecond, pressure.InPerSecond(group, t.Topic))
			group.Throttling = append(group.Throttling, t)
		}
	}
}
