package assess

// believablePast is how many seconds were rebuilt before the first look. They rest on timestamps. A group that reads on where
// those show no input may be draining a backlog, or keeping up with records that are stamped long ago. Only watching tells.
func (g *group) believablePast() float64 {
	if g.liveSince <= g.history.since {
		return 0
	}
	from := g.now - g.window
	unfed := map[*topicHistory]bool{}
	for _, p := range g.partitions {
		if p.movedAt > g.now-lastingShare*g.window && !unfed[p.topic] {
			unfed[p.topic] = true
		}
	}
	for _, p := range g.partitions {
		if len(unfed) > 0 && p.topic.inflow(p.position.Partition, from).Count > 0 {
			delete(unfed, p.topic)
		}
	}
	if len(unfed) > 0 {
		return 0
	}
	return g.liveSince - g.history.since
}

// withSkip offers headway skip, except in hindsight: it would act on where the group stands today.
func (d *diagnosis) withSkip(advice, offer string) string {
	if d.snapshot.Hindsight {
		return advice + "."
	}
	return advice + offer
}
