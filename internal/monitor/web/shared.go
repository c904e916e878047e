package web

import (
	"github.com/headway/headway/internal/monitor/phrase"
	"github.com/headway/headway/internal/monitor/report"
)

const linksPerCause = 30

// banner says a shared cause once, and leads to its groups.
type banner struct {
	*report.SharedCause
	Tone tone
	// Where is its cluster, if there are several.
	Where  string
	Groups []choice
	// More counts the groups that have no link: those past the limit, and those that a filter hides.
	More int
}

func banners(r *report.Report, severalClusters bool) (all []banner) {
	for _, s := range r.Sharings() {
		b := banner{SharedCause: s.SharedCause, Tone: sharedTone(s.SharedCause)}
		if severalClusters {
			b.Where = s.Cluster
		}
		for _, g := range s.Members[:min(len(s.Members), linksPerCause)] {
			b.Groups = append(b.Groups, choice{Label: shown(g.Name), Href: "group?" + g.ID().Query()})
		}
		b.More = s.Count - len(b.Groups)
		all = append(all, b)
	}
	return all
}

func sharedTone(c *report.SharedCause) tone {
	if c.Over {
		return mending
	}
	return bad
}

// sharedNotice is for a group's own page.
func sharedNotice(r *report.Report, g *report.Group) []notice {
	c := r.SharedCauseOf(g)
	if c == nil {
		return nil
	}
	return []notice{{Tone: sharedTone(c), Title: "Shared cause, " + phrase.Words(c.Certainty), Message: c.Summary, Fix: c.Advice}}
}
