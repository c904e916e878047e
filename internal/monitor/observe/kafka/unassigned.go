package kafka

import (
	"slices"

	"github.com/headway/headway/internal/leaderepoch"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// addUnassigned gives each group a position on the partitions of its topics that
// neither its assignments nor its commits name, so that they are dated like any other.
func addUnassigned(snap *snapshot.Snapshot) {
	for i := range snap.Groups {
		g := &snap.Groups[i]
		var added []snapshot.Position
		complete := func(name string, named []snapshot.Position) {
			topic := snap.Topics[name]
			if topic == nil || len(named) == len(topic.Logs) {
				return
			}
			for partition := range topic.Logs {
				if len(named) > 0 && int(named[0].Partition) == partition {
					named = named[1:]
					continue
				}
				added = append(added, snapshot.Position{
					Topic: name, Partition: int32(partition), Epoch: leaderepoch.None, Unassigned: true,
				})
			}
		}
		read := map[string]bool{}
		for name, positions := range snapshot.ByTopic(g.Positions) {
			read[name] = true
			if !positions[0].Unsubscribed {
				complete(name, positions)
			}
		}
		for _, name := range g.Subscribed {
			if !read[name] {
				complete(name, nil)
			}
		}
		if len(added) > 0 {
			g.Positions = append(g.Positions, added...)
			slices.SortFunc(g.Positions, comparePositions)
		}
	}
}
