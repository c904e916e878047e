package alert

import (
	"time"

	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/report"
)

// How long an alert goes without being sent again before we conclude that no other monitor has it.
const (
	// unclaimedAfter is for one without a cluster's ID, on something that we watch too.
	unclaimedAfter = resendEvery * 3 / 2
	// abandonedAfter is for one on a group that we do not list.
	abandonedAfter = 3 * resendEvery
	// expiringAfter is for one that may be ours, while we cannot learn which cluster we watch.
	expiringAfter = alertTTL - time.Hour
)

// stored is an open alert of some monitor's, as an Alertmanager holds it.
type stored struct {
	alert
	updatedAt time.Time
}

// adopt takes over the alerts that an earlier run left open, so that they close as ours do.
func (t *tracker) adopt(found []stored, v *board.View, now time.Time) (adopted int) {
	listed := map[report.ID]bool{}
	for i := range v.Report.Groups {
		listed[v.Report.Groups[i].ID()] = true
	}
	for i := range found {
		f := &found[i]
		w := t.clusters[f.Cluster]
		if w == nil || !t.mayAdopt(f, w, f.wholeCluster || listed[f.ID], now) {
			continue
		}
		_, known := t.incidents[f.subject]
		c := t.incidents[f.subject].condition(f.rule)
		if c == nil {
			c = t.add(f.alert)
		}
		if !known {
			t.incidents[f.subject].inherited = f.clusterID == "" && w.id != ""
		}
		if !c.open {
			c.alert, c.open = f.alert, true
			adopted++
		}
		if f.clusterID == w.id {
			w.restrictions.give(f.restrictions, f.problem)
		}
	}
	return adopted
}

// mayAdopt leaves alone the alerts of another cluster, and those that another monitor keeps sending.
func (t *tracker) mayAdopt(f *stored, w *clusterState, watched bool, now time.Time) bool {
	silence := now.Sub(f.updatedAt)
	switch {
	case !w.identified && f.clusterID != "":
		return silence >= expiringAfter
	case f.clusterID != "" && f.clusterID != w.id:
		return false
	case !w.identified || !watched:
		return silence >= abandonedAfter
	case f.clusterID != w.id:
		return silence >= unclaimedAfter
	default:
		return f.updatedAt.Before(t.startedAt) || silence >= abandonedAfter
	}
}
