package pressure

import "github.com/headway/headway/internal/monitor/report"

// LastWaits returns the field of that name for a group, given its previous round. With no output, or
// no diagnosis, the wait can only be told from the time lag, which after a surge is far less.
func LastWaits(previous, g *report.Group) map[report.PartitionRef]float64 {
	standing := map[report.PartitionRef]float64{}
	partitions := partitionsOrQueue(g)
	for i := range partitions {
		p := &partitions[i]
		if p.OutPerSecond.Or(0) != 0 || (p.Tenants == nil && p.Backlog.Or(1) == 0) {
			continue
		}
		if s, measured := shareOf(g, *p); measured && s.backlog > 0 {
			standing[p.Ref()] = s.backlog
		}
	}
	if len(standing) == 0 && len(previous.LastWaits) == 0 && !hasExcessInput(previous) {
		return nil
	}
	byTopic := map[string][]share{}
	for _, p := range partitionsOrQueue(previous) {
		if s, measured := shareOf(previous, p); measured {
			byTopic[p.Topic] = append(byTopic[p.Topic], s)
		}
	}
	ofOwner := map[[2]string]float64{}
	for topic, shares := range byTopic {
		limit, _ := limitOf(previous, objectiveOn(previous, topic))
		for _, o := range byOwner(shares) {
			ofOwner[[2]string{topic, o.owner}] = o.wait(previous, limit)
		}
	}
	waits := map[report.PartitionRef]float64{}
	for _, p := range partitionsOrQueue(previous) {
		s, _ := shareOf(previous, p)
		limit, _ := limitOf(previous, previous.ObjectiveOf(&p))
		wait := ofOwner[[2]string{p.Topic, s.owner}]
		// A backlog that shrinks with no output was skipped or deleted.
		if backlog, stands := standing[p.Ref()]; (stands && backlog >= s.backlog) || (!stands && wait > limit) {
			waits[p.Ref()] = wait
		}
	}
	return waits
}

func partitionsOrQueue(g *report.Group) []report.Partition {
	if g.HasPartitions() {
		return g.Partitions
	}
	return []report.Partition{asPartition(g)}
}
