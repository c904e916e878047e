package report

import "slices"

// What an entry can show. Outputs ask these questions, and never which broker the entry came from.

// HasPartitions reports whether entries of this kind are made of partitions, even if none of this one's could be listed.
// Only such an entry has offsets, and only its totals can leave a part out.
func (g *Group) HasPartitions() bool { return g.Kind != Queue }

// HasDepth reports whether the backlog splits into ready and unacknowledged messages, even if neither is known now.
func (g *Group) HasDepth() bool { return g.Kind == Queue }

// HasCommits reports whether the entry's place on each partition is one committed offset.
func (g *Group) HasCommits() bool { return g.HasPartitions() && g.Kind != Share }

// Measurable reports whether the broker can ever tell the entry's backlog. It does not know where a stream's readers are.
func (g *Group) Measurable() bool { return g.QueueState().Type != "stream" }

// HasRetention reports whether what waits is always subject to a setting of retention, so that a missing forecast of loss
// is a failure to measure. Most queues have no limit.
func (g *Group) HasRetention() bool { return g.Kind != Queue }

// Peekable reports whether reading records could add to one of the entry's findings. A queue cannot be read without taking from it.
func (g *Group) Peekable() bool {
	return g.HasPartitions() && slices.ContainsFunc(g.Findings, func(f Finding) bool { return f.Cause.Traits().Peek != NoPeek })
}

// QueueState is all unknown for an entry that has no depth, and for a stale one, whose state is withdrawn.
func (g *Group) QueueState() QueueState {
	if g.Queue == nil {
		return QueueState{}
	}
	return *g.Queue
}
