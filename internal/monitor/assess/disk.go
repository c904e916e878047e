package assess

import (
	"maps"
	"slices"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/assess/series"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/names"
)

// diskPoints is how many looks at a disk are remembered.
const diskPoints = 32

type diskID struct {
	broker int32
	dir    string
}

type diskUse struct{ usable, logs int64 }

// fillingDisk is a volume that is forecast to be full within the reaction time.
type fillingDisk struct {
	report.Disk
	// taken is the space that went, and logs the part of it that Kafka's logs took.
	taken, logs series.Flow
}

func (r *round) assessDisks() []report.Disk {
	var disks []report.Disk
	// A forecast stands while its broker says nothing of its disks.
	r.filling = slices.DeleteFunc(r.filling, func(disk fillingDisk) bool {
		return slices.ContainsFunc(r.snapshot.Disks, func(seen snapshot.Disk) bool { return seen.Broker == disk.Broker })
	})
	for _, seen := range r.snapshot.Disks {
		id := diskID{seen.Broker, seen.Dir}
		history := r.disks[id]
		history.Add(r.now, diskUse{seen.UsableBytes, seen.LogBytes}, diskPoints)
		r.disks[id] = history
		disk := r.forecastDisk(history, report.Disk{
			Cluster: r.snapshot.Cluster, Broker: seen.Broker, Dir: names.Escape(seen.Dir),
			TotalBytes: seen.TotalBytes, UsableBytes: seen.UsableBytes,
		})
		if full, known := disk.FullInSeconds.Get(); known && full <= r.reactionTime {
			r.filling = append(r.filling, disk)
		}
		disks = append(disks, disk.Disk)
	}
	maps.DeleteFunc(r.disks, func(_ diskID, history series.Series[diskUse]) bool { return r.now-history.Last().At > series.Horizon })
	return disks
}

// forecastDisk gives a time only when space went in each third of the span.
func (r *round) forecastDisk(history series.Series[diskUse], disk report.Disk) fillingDisk {
	span := min(r.now-history.First().At, diskWindows*r.baseWindow)
	var usable, logs [4]float64 // At the ends of the thirds.
	if span < lastingShare*r.baseWindow || len(history) < len(usable) {
		return fillingDisk{Disk: disk}
	}
	for i := range usable {
		a, b, share := history.Around(r.now - span*float64(3-i)/3)
		usable[i], logs[i] = series.Interpolate(a.usable, b.usable, share), series.Interpolate(a.logs, b.logs, share)
	}
	taken := series.Flow{Count: usable[0] - usable[3], Span: span}
	gains := [3]float64{usable[0] - usable[1], usable[1] - usable[2], usable[2] - usable[3]}
	if taken.Count > 0 && slices.Min(gains[:]) >= steadyFillShare*taken.Count {
		acceleration := series.AccelerationOf(gains, span, fillNoiseShare*taken.Count)
		disk.FullInSeconds = maybe.Of(rounded(series.TimeToCover(usable[3], taken.Rate()+acceleration*span/2, acceleration)))
	}
	return fillingDisk{Disk: disk, taken: taken, logs: series.Flow{Count: logs[3] - logs[0], Span: span}}
}
