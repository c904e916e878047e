package assess

import (
	"slices"

	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/names"
)

// shownMembers are a group's members as Reports show them. They seldom change, so successive Reports share them.
type shownMembers struct {
	seen  []snapshot.Member
	shown map[string]*report.Member
}

// byID returns the members by their raw IDs.
func (s *shownMembers) byID(seen []snapshot.Member) map[string]*report.Member {
	if slices.Equal(seen, s.seen) {
		return s.shown
	}
	s.seen, s.shown = slices.Clone(seen), make(map[string]*report.Member, len(seen))
	for _, m := range seen {
		s.shown[m.ID] = &report.Member{
			ID: names.Escape(m.ID), InstanceID: names.Escape(m.InstanceID),
			ClientID: names.Escape(m.ClientID), Host: names.Escape(m.Host),
		}
	}
	report.TellApart(s.shown)
	return s.shown
}
