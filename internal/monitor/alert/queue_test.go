package alert

import (
	"strings"
	"testing"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
)

func asQueue(g report.Group) report.Group {
	g.Kind, g.Vhost = report.Queue, "/"
	g.DataLossInSeconds = maybe.Value[float64]{}
	g.Queue = &report.QueueState{Type: "quorum", Ready: g.Backlog, Unacknowledged: maybe.Of[int64](0)}
	return g
}

func TestAQueueWithoutADepthHasNotRecovered(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		stuck := asQueue(stalled("jobs"))
		stuck.TimeLagMethod = report.Estimate
		r.rounds(6, of(stuck))
		r.wantAlerts("+HeadwayGroupStalled jobs")
		if text := r.wantMessages("opened 1")[0].Text; !strings.Contains(text, "(500 ready, 0 unacknowledged), about 1m") {
			t.Errorf("the message is %s", text)
		}

		r.rounds(calmRounds, of(asQueue(report.Group{Cluster: "default", Name: "jobs", Status: report.Unknown, Members: maybe.Of(0)})))
		r.wantAlerts()

		r.rounds(calmRounds, of())
		r.wantAlerts("-HeadwayGroupStalled jobs")
		if text := r.wantMessages("closed 1")[0].Text; !strings.Contains(text, "The queue was deleted") {
			t.Errorf("the message is %s", text)
		}
	})
}

func TestAStreamAlertsNobody(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		stream := asQueue(unreadable("audit", report.Unsupported))
		stream.Queue.Type = "stream"
		r.rounds(6, of(stream))
		r.wantAlerts()
		r.rounds(6, of(asQueue(stalled("audit"))))
		r.wantAlerts("+HeadwayGroupStalled audit")
		r.rounds(6, of(stream, asQueue(healthy("jobs"))))
		r.wantAlerts("-HeadwayGroupStalled audit")
	})
}

func TestBlockedPublishersAlertThoughTheQueueIsEmpty(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.rounds(3, of(asQueue(found(healthy("jobs"), report.OK, report.PublishersBlocked))))
		r.wantAlerts("+HeadwayPublishersBlocked jobs")
		alarmsUnread := report.Report{Groups: []report.Group{asQueue(healthy("jobs"))}, Problems: problem(report.Failed)}
		r.rounds(calmRounds, alarmsUnread)
		r.wantAlerts("+HeadwayMonitorPartlyBlind")
		r.rounds(calmRounds, of(asQueue(healthy("jobs"))))
		r.wantAlerts("-HeadwayPublishersBlocked jobs", "-HeadwayMonitorPartlyBlind")
	})
}
