package phrase

import (
	"strings"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
)

// TenantsBehind counts the tenants that are left behind, by reason. It is empty if that is not known.
func TenantsBehind(t *report.Tenants) string {
	var parts []string
	add := func(count maybe.Value[int], reason string) {
		if n := count.Or(0); n > 0 {
			parts = append(parts, human.Plural(n, "tenant")+" "+reason)
		}
	}
	add(t.Down, "down")
	add(t.Flooding, "flooding or catching up")
	add(t.Blocked, "behind bad records")
	return strings.Join(parts, ", ")
}

// Wait gives the time lag and the backlog of those left behind, or of everyone else.
func Wait(w report.Wait) string {
	if !w.TimeLagSeconds.Known() && !w.Backlog.Known() {
		return Dash + " (not known just now)"
	}
	return Figure(w.TimeLagSeconds, human.Seconds) + " late, backlog " + Figure(w.Backlog, human.Count)
}
