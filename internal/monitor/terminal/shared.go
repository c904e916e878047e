package terminal

import (
	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/phrase"
	"github.com/headway/headway/internal/monitor/report"
)

// sharedCauses says each once, above the groups that have it.
func (p *Page) sharedCauses(r *report.Report) {
	const mostNamed = 8
	for _, s := range r.Sharings() {
		p.remark(join(red.of("Shared cause, "+phrase.Words(s.Certainty)+"."), plain.of(" "+phrase.Sentence(s.Summary))))
		named := s.Members[:min(len(s.Members), mostNamed)]
		groups := phrase.List(each(named, fullName), mostNamed)
		if more := s.Count - len(named); more > 0 {
			groups += " and " + human.Count(int64(more)) + " more"
		}
		p.hang(spaces(2), bold.of(groups))
		for _, fact := range s.Evidence {
			p.hang(faint.of("  * "), plain.of(fact))
		}
		p.hang(spaces(2), plain.of(s.Advice))
		p.Break()
	}
}
