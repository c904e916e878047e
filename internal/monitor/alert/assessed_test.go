package alert

import (
	"slices"
	"testing"
	"time"

	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/vitals"
)

// traffic is a group on three partitions that each get 100 records a second, judged by the real assessor.
type traffic struct {
	*rig
	assessor  *assess.Assessor
	end       int64
	committed [3]int64
	// lastOffline takes the leader from the last partition.
	lastOffline bool
	// tenantDown has the consumer say that the commits wait for one tenant, while everyone else keeps up.
	tenantDown bool
}

func withTraffic(t *testing.T, test func(*testing.T, *traffic)) {
	t.Helper()
	withRig(t, func(t *testing.T, r *rig) {
		tr := &traffic{rig: r, assessor: assess.New(assess.Settings{})}
		tr.run(15, 100, 100, 100)
		test(t, tr)
	})
}

// run takes rounds while each partition is consumed at up to its rate.
func (tr *traffic) run(rounds int, rates ...int64) {
	for range rounds {
		tr.end += 100 * int64(interval.Seconds())
		group := snapshot.Group{Name: "a", Kind: report.Classic, State: "Stable", Members: []snapshot.Member{{ID: "m"}}}
		topic := &snapshot.Topic{RetentionTime: maybe.Of(168 * time.Hour)}
		for p, rate := range rates {
			tr.committed[p] = min(tr.end, tr.committed[p]+rate*int64(interval.Seconds()))
			topic.Logs = append(topic.Logs, snapshot.Log{End: tr.end, Stable: tr.end})
			oldest := time.Now().Add(-time.Duration(tr.end-tr.committed[p]) * time.Second / 100)
			group.Positions = append(group.Positions, snapshot.Position{
				Topic: "orders", Partition: int32(p), Owner: "m", Committed: maybe.Of(tr.committed[p]),
				Oldest: snapshot.Stamp{At: oldest, Method: report.Search, Error: maybe.Of[time.Duration](0)},
			})
			if tr.tenantDown {
				tr.leaveTenantBehind(&group.Positions[p])
			}
		}
		if tr.lastOffline {
			topic.Logs[2] = snapshot.Log{Problem: &problem(report.NoLeader)[0]}
		}
		tr.rounds(1, *tr.assessor.Assess(&snapshot.Snapshot{
			Cluster: "default", At: time.Now(), Groups: []snapshot.Group{group}, Topics: map[string]*snapshot.Topic{"orders": topic},
		}))
	}
}

func (tr *traffic) leaveTenantBehind(p *snapshot.Position) {
	place := commitnote.Place{Topic: p.Topic, Partition: p.Partition, Commit: p.Committed.Or(0)}
	tenants := vitals.Tenants{Down: 1, Front: tr.end, Records: (tr.end - place.Commit) / 10}
	note := commitnote.Note{Vitals: maybe.Some(vitals.Vitals{WrittenAt: time.Now(), Tenants: maybe.Some(tenants)})}
	p.Metadata, _ = commitnote.Encode(place, note, commitnote.MaxLength)
}

func TestATenantsOutageIsOneIncidentUnderItsOwnCause(t *testing.T) {
	withTraffic(t, func(t *testing.T, tr *traffic) {
		tr.tenantDown = true
		tr.run(60, 0, 0, 0)
		if opened := tr.wantMessages("opened 1")[0].Incidents[0]; opened.Cause != string(report.TenantOutage) {
			t.Errorf("it opened as %+v", opened)
		}
		tr.wantAlerts("+HeadwayGroupNearObjective a", "+HeadwayGroupOverObjective a", "+HeadwayGroupStalled a")
	})
}

func TestGrowthAlertsThroughADipAndARestart(t *testing.T) {
	withTraffic(t, func(_ *testing.T, tr *traffic) {
		tr.run(20, 60, 60, 60)
		tr.wantAlerts("+HeadwayGroupObjectiveRisk a")
		tr.run(1, 150, 150, 150)
		tr.run(9, 60, 60, 60)
		tr.wantMessages("opened 1")

		tr.restart(time.Second)
		tr.assessor = assess.New(assess.Settings{})
		tr.run(25, 60, 60, 60)
		tr.wantAlerts()
		tr.wantMessages("opened 1")

		tr.run(40, 500, 500, 500)
		tr.wantAlerts("-HeadwayGroupObjectiveRisk a")
		tr.wantMessages("closed 1")
	})
}

func TestCommitsThatStopAtZeroLagAlert(t *testing.T) {
	withTraffic(t, func(t *testing.T, tr *traffic) {
		tr.run(9, 0, 0, 0)
		if fired := tr.takeTransitions(); !slices.Contains(fired, "+HeadwayGroupStalled a") {
			t.Errorf("after 90 seconds only %q fired", fired)
		}
	})
}

func TestStuckPartitionThatGoesOfflineStaysOpen(t *testing.T) {
	withTraffic(t, func(_ *testing.T, tr *traffic) {
		tr.run(12, 100, 100, 0)
		tr.wantAlerts("+HeadwayGroupStalled a")
		tr.lastOffline = true
		tr.run(100, 100, 100, 0)
		tr.wantAlerts("+HeadwayMonitorPartlyBlind")
	})
}
