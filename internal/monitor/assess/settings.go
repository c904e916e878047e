package assess

import (
	"cmp"
	"slices"
	"time"

	"github.com/headway/headway/internal/monitor/report"
)

// The defaults of Settings.
const (
	DefaultWindow       = 2 * time.Minute
	DefaultObjective    = 5 * time.Minute
	DefaultReactionTime = 30 * time.Minute
)

// Settings are the yardsticks of a verdict. A zero field takes its default.
type Settings struct {
	// Window is the span of observations behind a rate or a verdict. It is
	// stretched to three of a group's commit intervals.
	Window time.Duration
	// LongestWindow, if it is longer, is what Window grows to as the watch goes on.
	LongestWindow time.Duration
	// Objective is the time lag that a group must stay under.
	Objective time.Duration
	// ObjectiveIsDefault says that nobody chose it, so it may be counted from the end of a wait that is by design.
	ObjectiveIsDefault bool
	// ReactionTime is how long before a forecast breach people want to be told.
	ReactionTime time.Duration
	// Isolation is the consumers' isolation level, which brokers do not reveal.
	Isolation Isolation
	Scaling   Scaling
	// Workload also describes each group for a plan, which costs a pass over its partitions.
	Workload bool
	// ForGroup, if set, gives the settings that differ for a group, by its raw name.
	ForGroup func(raw string) GroupSettings
}

// GroupSettings are one group's own. A zero field leaves the cluster's in force.
type GroupSettings struct {
	Objective, ReactionTime time.Duration
	Scaling                 Scaling
	Team                    report.Team
	// Topics are held to the first of these that matches, and else to the group's objective.
	Topics []TopicObjective
}

// TopicObjective is for the topics whose raw names match.
type TopicObjective struct {
	Match     func(raw string) bool
	Objective time.Duration
}

// Or fills in the zero fields from other settings.
func (s GroupSettings) Or(other GroupSettings) GroupSettings {
	return GroupSettings{
		cmp.Or(s.Objective, other.Objective), cmp.Or(s.ReactionTime, other.ReactionTime),
		s.Scaling.Or(other.Scaling), s.Team.Or(other.Team), slices.Concat(s.Topics, other.Topics),
	}
}

// Scaling is what scaling advice aims for. A zero field takes its default.
type Scaling struct {
	// Utilization is the share of their capacity that the input should take up.
	Utilization float64
	// CatchUp is the time in which a backlog should be cleared.
	CatchUp                                       time.Duration
	ConsumersPerReplica, MinReplicas, MaxReplicas int
	// ToZero says that MinReplicas is really 0.
	ToZero bool
}

// Or fills in the zero fields from other settings.
func (s Scaling) Or(other Scaling) Scaling {
	if s.MinReplicas == 0 && !s.ToZero {
		s.MinReplicas, s.ToZero = other.MinReplicas, other.ToZero
	}
	s.Utilization = cmp.Or(s.Utilization, other.Utilization)
	s.CatchUp = cmp.Or(s.CatchUp, other.CatchUp)
	s.ConsumersPerReplica = cmp.Or(s.ConsumersPerReplica, other.ConsumersPerReplica)
	s.MaxReplicas = cmp.Or(s.MaxReplicas, other.MaxReplicas)
	return s
}

// Isolation is a consumer's isolation.level, or empty when nobody has declared it.
type Isolation string

// The isolation levels, as Kafka's clients spell them.
const (
	ReadCommitted   Isolation = "read_committed"
	ReadUncommitted Isolation = "read_uncommitted"
)

func (s Settings) withDefaults() Settings {
	s.Window = cmp.Or(s.Window, DefaultWindow)
	s.ObjectiveIsDefault = s.ObjectiveIsDefault || s.Objective == 0
	s.Objective = cmp.Or(s.Objective, DefaultObjective)
	s.ReactionTime = cmp.Or(s.ReactionTime, DefaultReactionTime)
	return s
}
