package alert

import (
	"slices"
	"strings"

	"github.com/headway/headway/internal/monitor/report"
)

const mendLostExtra = "The monitor could read this before. Run headway check with its settings, which names the right to give back."

// extras is what optional rights have shown of one group. To go without them from the
// start is a choice, but to lose one turns forecasts off behind the user's back.
type extras struct {
	retention, disks, records bool
	// missing are the group's limited notes, each with whether it took something away.
	missing map[string]bool
}

// lostExtras returns the losses that stand, and what to remember for the next round.
func lostExtras(r *report.Report, before map[report.ID]extras) (lost []report.Problem, after map[report.ID]extras) {
	after = make(map[report.ID]extras, len(r.Groups))
	for i := range r.Groups {
		g := &r.Groups[i]
		e, seen := before[g.ID()]
		if measuredInFull(g) {
			e, seen = e.next(g, len(r.Disks) > 0, seen), true
		}
		if seen {
			after[g.ID()] = e
		}
		for message, taken := range e.missing {
			p := report.Problem{Kind: report.Denied, Message: strings.TrimSuffix(message, "."), Fix: mendLostExtra}
			if taken && !slices.Contains(lost, p) {
				lost = append(lost, p)
			}
		}
	}
	return lost, after
}

func (e extras) next(g *report.Group, disks, seen bool) extras {
	retention := g.DataLossInSeconds.Known()
	// A queue's only extra is the alarms, whose absence cannot be told from calm.
	taken := seen && (g.Kind == report.Queue || e.records || (e.retention && !retention) || (e.disks && !disks))
	next := extras{retention: retention, disks: disks, records: e.records || g.TimeLagMethod == report.Fetch}
	for _, note := range g.Notes {
		if note.Code != report.Limited {
			continue
		}
		if next.missing == nil {
			next.missing = map[string]bool{}
		}
		was, known := e.missing[note.Message]
		next.missing[note.Message] = was || note.Revoked || (taken && !known)
	}
	return next
}
