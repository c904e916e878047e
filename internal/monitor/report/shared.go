package report

import "time"

// SharedKind is what several groups in trouble have in common. The set is open.
type SharedKind string

// The things that groups are joined by.
const (
	SharedBroker SharedKind = "broker"
	SharedHost   SharedKind = "host"
	SharedSpike  SharedKind = "topic_spike"
)

// SharedCause is one reason for the trouble of several groups. Its sentences name no group, so any owner may be shown them.
type SharedCause struct {
	// ID is the kind and the name, as in broker/2. Each of its groups has it as its own SharedCause.
	ID      string     `json:"id"`
	Cluster string     `json:"cluster"`
	Kind    SharedKind `json:"kind"`
	// Name is the broker's ID, the host or the topic.
	Name      string    `json:"name"`
	Certainty Certainty `json:"certainty"`
	// Over says that it no longer shows, and that its groups have yet to recover.
	Over     bool      `json:"over"`
	Since    time.Time `json:"since"`
	Summary  string    `json:"summary"`
	Evidence []string  `json:"evidence"`
	Advice   string    `json:"advice"`
	// Count is the number of its groups, and Groups names the worst of them.
	Count  int      `json:"group_count"`
	Groups []string `json:"groups"`
}

// MostSharedGroups bounds the groups that a SharedCause names.
const MostSharedGroups = 100

// SharedCauseOf returns nil for a group that shares no cause.
func (r *Report) SharedCauseOf(g *Group) *SharedCause {
	for i := range r.SharedCauses {
		if c := &r.SharedCauses[i]; c.ID == g.SharedCause && c.Cluster == g.Cluster {
			return c
		}
	}
	return nil
}

// Sharing is a cause, and those of a report's groups that have it.
type Sharing struct {
	*SharedCause
	Members []*Group
}

// Sharings leaves out the causes that no listed group has, as in a report that was filtered.
func (r *Report) Sharings() (all []Sharing) {
	members := map[*SharedCause][]*Group{}
	for i := range r.Groups {
		if g := &r.Groups[i]; g.SharedCause != "" {
			c := r.SharedCauseOf(g)
			members[c] = append(members[c], g)
		}
	}
	for i := range r.SharedCauses {
		if c := &r.SharedCauses[i]; len(members[c]) > 0 {
			all = append(all, Sharing{c, members[c]})
		}
	}
	return all
}
