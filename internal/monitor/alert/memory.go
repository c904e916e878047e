package alert

import (
	"bytes"
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/saved"
)

// refreshedPerStep bounds the incidents that a step writes only because their figures have moved on. The stalest go first.
const refreshedPerStep = 32

// memory keeps the tracker's state, and what the receivers are owed. A step's changes to both are saved as one, and are safe before
// any is delivered. So only a kill between a delivery and its record repeats a message. A nil memory keeps nothing.
type memory struct {
	state saved.State
	log   *slog.Logger

	// These belong to the Alerter's goroutine.
	homes   map[saved.Cluster][]byte // What each cluster's own value was last written as.
	written map[subject]written
	serial  int64
	// owners are those of each receiver that is not a general one.
	owners map[string][]string

	mu    sync.Mutex
	debts map[debt]bool
}

// debt names a change that a receiver has yet to get.
type debt struct {
	home          saved.Cluster
	receiver, key string
}

func (d debt) set(value []byte) saved.Change {
	return saved.Change{Kind: debtKind, Key: d.receiver + "/" + d.key, Value: value}
}

// written is how an incident stood when it was last saved, and at which round.
type written struct {
	home  saved.Cluster
	mark  mark
	round time.Time
}

// mark is all of an incident that cannot wait to be saved.
type mark struct {
	alerts string
	turn   incident.Turn
}

func markOf(in *tracked, lookedAt time.Time) (m mark) {
	t := &in.told
	text := fmt.Append(nil, in.announced, t.cause, t.candidate, min(t.rounds, newCauseRounds), in.hiddenAt.IsZero(), in.team)
	text = append(text, sharedID(in.sharing.last)...)
	for _, c := range in.conditions {
		text = fmt.Append(text, c.rule.name, c.cause, c.open, c.premature,
			min(c.heldRounds, confirmRounds+causeWaitRounds), min(c.unknownRounds, confirmRounds), min(c.clearRounds, confirmRounds))
	}
	if m.alerts = string(text); in.draft != nil {
		m.turn = in.draft.Turn(lookedAt)
	}
	return m
}

func newMemory(state saved.State, log *slog.Logger) *memory {
	return &memory{state: state, log: log, homes: map[saved.Cluster][]byte{}, written: map[subject]written{}, debts: map[debt]bool{}}
}

// recall is nil if there is nowhere to look.
func (m *memory) recall(home saved.Cluster) *recalled {
	if m == nil || home.Identity == "" {
		return nil
	}
	found := &recalled{home: home, debts: map[string][]change{}}
	read(m, home, clusterKind, func(_ string, s *storedCluster) error {
		found.storedCluster = *s
		return nil
	})
	read(m, home, incidentKind, func(_ string, s *storedIncident) error {
		in, err := s.tracked(home, found.ObservedAt)
		if err == nil {
			found.incidents = append(found.incidents, in)
			m.written[in.subject] = written{home: home}
		}
		return err
	})
	read(m, home, debtKind, func(key string, s *storedChange) error {
		receiver, key, _ := strings.Cut(key, "/")
		ch, err := s.change(home, key)
		if err == nil {
			found.debts[receiver] = append(found.debts[receiver], ch)
			m.noteDebt(debt{home, receiver, key})
			if serial, err := strconv.ParseInt(key, 10, 64); err == nil {
				m.serial = max(m.serial, serial)
			}
		}
		return err
	})
	return found
}

// read goes through the values of a kind in the order of their keys.
func read[T any](m *memory, home saved.Cluster, kind string, use func(key string, value *T) error) {
	values := m.state.Load(home, kind)
	var failure error
	unreadable := 0
	for _, key := range slices.Sorted(maps.Keys(values)) {
		value, err := saved.Decode[T](storedVersion, values[key])
		if err == nil {
			err = use(key, &value)
		}
		if err != nil {
			failure, unreadable = err, unreadable+1
		}
	}
	if failure != nil {
		m.log.Warn("ignored saved values that cannot be read", "cluster", home.Name, "kind", kind, "values", unreadable, "error", failure)
	}
}

func (m *memory) noteDebt(d debt) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.debts[d] = true
}

// number gives changes keys that sort in the order in which they are to be told.
func (m *memory) number(changes []change, now time.Time) {
	if m == nil {
		return
	}
	for i := range changes {
		m.serial = max(m.serial+1, now.UnixNano())
		changes[i].keys = []string{fmt.Sprintf("%019d", m.serial)}
	}
}

// keep saves what has changed, and the new debts of each receiver that there is. It returns the incidents that it wrote.
func (m *memory) keep(t *tracker, owed map[string][]change, most int) (kept []*tracked) {
	if m == nil {
		return nil
	}
	batch := map[saved.Cluster][]saved.Change{}
	for s, w := range m.written {
		if in := t.incidents[s]; in == nil || in.home != w.home {
			batch[w.home] = append(batch[w.home], saved.Change{Kind: incidentKind, Key: s.id("")})
			delete(m.written, s)
		}
	}
	kept = m.due(t, most)
	for _, in := range kept {
		w := t.clusters[in.Cluster]
		m.written[in.subject] = written{in.home, markOf(in, w.observedAt), w.readAt}
		value := saved.Encode(storedVersion, storeIncident(in, w.observedAt))
		batch[in.home] = append(batch[in.home], saved.Change{Kind: incidentKind, Key: in.id(""), Value: value})
	}
	for receiver, changes := range owed {
		for i := range changes {
			if ch := &changes[i]; ch.home.Identity != "" {
				d := debt{ch.home, receiver, ch.keys[0]}
				m.noteDebt(d)
				batch[ch.home] = append(batch[ch.home], d.set(saved.Encode(storedVersion, storeChange(ch))))
			}
		}
	}
	m.keepClusters(t, slices.Sorted(maps.Keys(owed)), batch)
	for home, changes := range batch {
		m.state.Save(home, changes...)
	}
	return kept
}

// due returns the incidents that have taken a turn, and some of those whose figures are old.
func (m *memory) due(t *tracker, most int) []*tracked {
	var turned, aged []*tracked
	for s, in := range t.incidents {
		switch w, last := t.clusters[s.Cluster], m.written[s]; {
		case in.home.Identity == "":
		case last.mark != markOf(in, w.observedAt):
			turned = append(turned, in)
		case w.readAt.After(last.round):
			aged = append(aged, in)
		}
	}
	slices.SortFunc(aged, func(a, b *tracked) int { return m.written[a.subject].round.Compare(m.written[b.subject].round) })
	return append(turned, aged[:min(len(aged), most)]...)
}

func (m *memory) keepClusters(t *tracker, receivers []string, batch map[saved.Cluster][]saved.Change) {
	troubled := map[saved.Cluster]bool{}
	for _, w := range m.written {
		troubled[w.home] = true
	}
	before := m.homes
	m.homes = make(map[saved.Cluster][]byte, len(before))
	for _, w := range t.clusters {
		for _, home := range []saved.Cluster{w.unreached, w.home} {
			if home.Identity == "" {
				continue
			}
			s := storedCluster{Receivers: receivers, Owners: m.owners}
			if troubled[home] {
				s.ObservedAt = w.observedAt.UTC()
			}
			if home == cmp.Or(w.home, w.unreached) {
				s.ID, s.Restrictions = w.id, w.restrictions.warnings()
			} else {
				s.LastIdentity = w.home.Identity
			}
			if m.homes[home] = saved.Encode(storedVersion, s); !bytes.Equal(m.homes[home], before[home]) {
				batch[home] = append(batch[home], saved.Change{Kind: clusterKind, Key: clusterKey, Value: m.homes[home]})
			}
		}
	}
}

// flush waits until a kill would lose nothing.
func (m *memory) flush() {
	if m != nil {
		m.state.Flush()
	}
}

// discharge records that a receiver has got some changes, or never will.
func (m *memory) discharge(receiver string, changes []change) {
	var debts []debt
	for i := range changes {
		for _, key := range changes[i].keys {
			debts = append(debts, debt{changes[i].home, receiver, key})
		}
	}
	m.cancel(func() []debt { return debts })
}

// forgive cancels the debts to all but the receivers that there are.
func (m *memory) forgive(configured func(receiver string) bool) {
	m.cancel(func() []debt {
		return slices.DeleteFunc(slices.Collect(maps.Keys(m.debts)), func(d debt) bool { return configured(d.receiver) })
	})
}

func (m *memory) cancel(debts func() []debt) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	batch := map[saved.Cluster][]saved.Change{}
	for _, d := range debts() {
		if m.debts[d] {
			delete(m.debts, d)
			batch[d.home] = append(batch[d.home], d.set(nil))
		}
	}
	for home, changes := range batch {
		m.state.Save(home, changes...)
	}
}
