package alert

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/headway/headway/internal/monitor/saved"
)

// Handover is what a copy had announced and not closed when it stopped alerting by itself. Its JSON passes between copies.
type Handover struct {
	Home      saved.Cluster    `json:"home"`
	Incidents []storedIncident `json:"incidents"`
	// Debts are the changes that it had yet to deliver, as they were saved.
	Debts map[string][]byte `json:"debts"`
}

// Empty says that there is nothing to hand over.
func (h Handover) Empty() bool { return len(h.Incidents) == 0 && len(h.Debts) == 0 }

// offer is a Handover on its way to Run.
type offer struct {
	Handover
	taken chan bool
}

// LeftOpen reads what an Alerter that has stopped kept of a cluster.
func LeftOpen(state saved.State, home saved.Cluster) Handover {
	h := Handover{Home: home, Debts: state.Load(home, debtKind)}
	for _, value := range state.Load(home, incidentKind) {
		if in, err := saved.Decode[storedIncident](storedVersion, value); err == nil && in.Announced != "" {
			h.Incidents = append(h.Incidents, in)
		}
	}
	return h
}

// TakeUp has Run follow another copy's incidents until they end, without announcing them again. It reports whether they are saved,
// which they are not before a round has shown the cluster to be the same.
func (a *Alerter) TakeUp(ctx context.Context, h Handover) bool {
	o := offer{h, make(chan bool, 1)}
	select {
	case a.offered <- o:
		return <-o.taken
	case <-ctx.Done():
		return false
	}
}

func (a *Alerter) accept(o offer) {
	w := a.tracker.clusters[o.Home.Name]
	same := w != nil && (o.Home == w.home || o.Home == w.unreached)
	if same {
		owed := a.assumeDebts(o.Handover)
		a.tracker.takeUp(o.Handover, w)
		a.notify(update{open: a.tracker.open(), recalled: []*recalled{owed}})
	}
	o.taken <- same
}

// assumeDebts leaves out the subjects that this copy speaks of, since a closing would resolve a live incident.
func (a *Alerter) assumeDebts(h Handover) *recalled {
	owed, own := &recalled{home: h.Home, debts: map[string][]change{}}, a.memory.state.Load(h.Home, debtKind)
	for _, name := range slices.Sorted(maps.Keys(h.Debts)) {
		receiver, key, _ := strings.Cut(name, "/")
		stored, err := saved.Decode[storedChange](storedVersion, h.Debts[name])
		if err != nil || own[name] != nil {
			continue
		}
		ch, err := stored.change(h.Home, key)
		if in := a.tracker.incidents[ch.subject]; err != nil || (in != nil && in.announced != "") {
			continue
		}
		d := debt{h.Home, receiver, key}
		a.memory.noteDebt(d)
		a.memory.state.Save(h.Home, d.set(h.Debts[name]))
		owed.debts[receiver] = append(owed.debts[receiver], ch)
	}
	return owed
}

func (t *tracker) takeUp(h Handover, w *clusterState) {
	for i := range h.Incidents {
		theirs, err := h.Incidents[i].tracked(h.Home, w.observedAt)
		if err != nil {
			continue // A later release has alerts that this one cannot judge.
		}
		switch own := t.incidents[theirs.subject]; {
		case own == nil || own.startedAt.IsZero(): // First doubts may pass without a word.
			theirs.doubtRecovery()
			t.incidents[theirs.subject] = theirs
		case own.announced == "":
			own.announced, own.told = theirs.announced, theirs.told
		}
	}
}
