package web

import (
	"testing"

	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/filter"
	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/report"
)

func TestNoIncidentsOfAMisspeltOwnerComeWithAWarning(t *testing.T) {
	t.Parallel()
	view := &board.View{Report: &report.Report{Groups: []report.Group{{Name: "billing", Team: report.Team{Owner: "payments"}}}}}
	for owner, want := range map[string]int{"": 0, "payments": 0, "paymnets": 1} {
		if got := incidentNotices(view, incident.Query{Owner: owner}, filter.List{}, nil); len(got) != want {
			t.Errorf("owner %q has the notices %+v", owner, got)
		}
	}
}
