package terminal_test

import (
	"strings"
	"testing"

	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/terminal"
)

func TestASharedCauseIsSaidOnceAboveItsGroups(t *testing.T) {
	r := reportOf(stuck(), hot(), healthy("web"))
	a, b := &r.Groups[0], &r.Groups[1]
	a.SharedCause, b.SharedCause = "broker/2", "broker/2"
	r.SharedCauses = []report.SharedCause{{ID: "broker/2", Cluster: a.Cluster, Certainty: report.Seen, Summary: "It is down", Count: 3}}
	page := terminal.Screen{}.Page()
	page.Lag(r, false)
	want := "Shared cause, observed. It is down.\n  " + a.Name + ", " + b.Name + " and 1 more\n"
	if got := page.String(); !strings.HasPrefix(got, want) || strings.Count(got, "It is down") != 1 {
		t.Errorf("got\n%s\nwant it to begin\n%s", got, want)
	}
}
