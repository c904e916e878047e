package alert

import (
	"testing"

	"github.com/headway/headway/internal/monitor/report"
)

// Receivers store these, and a new release adopts the alerts of the old one by them.
func TestIDsAreTheSameInEveryRelease(t *testing.T) {
	queue := subject{ID: report.ID{Cluster: "eu", Vhost: "/", Name: "jobs"}}
	identified := queue
	identified.clusterID = "MkU3OEVBNTcwNTJENDM2Qk"
	for want, got := range map[string]string{
		"d1994f22765d1c4d": queue.id(""),
		"35b0716d6cee0e1d": queue.id("HeadwayGroupStalled"),
		"64203ecf2824e20b": clusterSubject("eu").id("HeadwayMonitorBlind"),
		"7e54f55e8ef14cbf": identified.id("HeadwayGroupStalled"),
	} {
		if got != want {
			t.Errorf("the ID is %s, want %s", got, want)
		}
	}
}
