package web

import (
	"time"

	"github.com/headway/headway/internal/monitor/history"
	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/report"
)

// stretch is a time of trouble, with the colour that it had. One that lasts has no end.
type stretch struct {
	from, to time.Time
	tone     tone
}

func severityTone(severity string) tone {
	if severity == "critical" {
		return bad
	}
	return warn
}

func stretchOf(in incident.Incident) stretch {
	s := stretch{from: in.BeganAt, tone: severityTone(in.Severity)}
	if in.EndedAt != nil {
		s.to = *in.EndedAt
	}
	return s
}

// troubles are a group's incidents, and what it is in now, if no alert has opened for that yet.
func troubles(g *report.Group, incidents []incident.Incident) []stretch {
	var all []stretch
	open := false
	for _, in := range incidents {
		all, open = append(all, stretchOf(in)), open || in.EndedAt == nil
	}
	if g != nil && !open && g.InTrouble() && len(g.Findings) > 0 && g.Findings[0].Since != nil {
		all = append(all, stretch{from: *g.Findings[0].Since, tone: groupTone(g)})
	}
	return all
}

// toneOf colours a point by how things stood then. Green means within the objective, and in no trouble.
func (t timeline) toneOf(p history.Point) tone {
	worst := good
	if t.objective.topic == "" && p.TimeLagSeconds.Or(0) > t.objective.seconds {
		worst = warn
	}
	for _, s := range t.troubles {
		if worst != bad && !p.At.Before(s.from) && (s.to.IsZero() || !p.At.After(s.to)) {
			worst = s.tone
		}
	}
	return worst
}

// shade marks a stretch on a chart, also where nothing was measured.
type shade struct {
	At, Width float64
	Tone      tone
}

func (t timeline) bands() []shade {
	var all []shade
	for _, s := range t.troubles {
		from, to := t.x(s.from), 100.0
		if !s.to.IsZero() {
			to = t.x(s.to)
		}
		if s.from.Before(t.to) && (s.to.IsZero() || s.to.After(t.from())) {
			const thinnest = 0.002
			all = append(all, shade{At: from, Width: percent(max((to-from)/100, thinnest)), Tone: s.tone})
		}
	}
	return all
}
