package phrase

import "github.com/headway/headway/internal/monitor/report"

// Shared names a shared cause within a sentence.
func Shared(c *report.SharedCause) string {
	if c.Kind == report.SharedSpike {
		return "the spike on topic " + c.Name
	}
	return "the trouble on " + Words(c.Kind) + " " + c.Name
}
