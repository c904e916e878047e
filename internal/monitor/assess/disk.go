package assess

import (
	"maps"
	"slices"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/names"
)

const (
	diskPoints = 32
	// diskWindows is how many windows a forecast may rest on. Retention frees space
	// in rare large steps, which one window would miss.
	diskWindows = 10
)

type diskID struct {
	broker int32
	dir    string
}

type diskUse struct{ usable, logs int64 }

// fillingDisk is a volume that is forecast to be full within the reaction time.
type fillingDisk struct {
	report.Disk
	// taken is the space that went, and logs the part of it that Kafka's logs took.
	taken, logs flow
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
		history.add(r.now, diskUse{seen.UsableBytes, seen.LogBytes}, diskPoints)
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
	maps.DeleteFunc(r.disks, func(_ diskID, history series[diskUse]) bool { return r.now-history.last().at > horizon })
	return disks
}

// forecastDisk gives a time only when space went in each third of the span.
func (r *round) forecastDisk(history series[diskUse], disk report.Disk) fillingDisk {
	span := min(r.now-history.first().at, diskWindows*r.baseWindow)
	if span < lasting*r.baseWindow || len(history) < 4 {
		return fillingDisk{Disk: disk}
	}
	var usable, logs [4]float64
	for i := range usable {
		a, b, share := history.around(r.now - span*float64(3-i)/3)
		usable[i], logs[i] = between(a.usable, b.usable, share), between(a.logs, b.logs, share)
	}
	taken := flow{count: usable[0] - usable[3], span: span}
	gains := [3]float64{usable[0] - usable[1], usable[1] - usable[2], usable[2] - usable[3]}
	if taken.count > 0 && slices.Min(gains[:]) >= taken.count/10 {
		acceleration := quickening(gains, span, taken.count/20)
		disk.FullInSeconds = maybe.Of(rounded(timeToCover(usable[3], taken.rate()+acceleration*span/2, acceleration)))
	}
	return fillingDisk{Disk: disk, taken: taken, logs: flow{count: logs[3] - logs[0], span: span}}
}
