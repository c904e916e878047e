package report

import "github.com/headway/headway/internal/maybe"

// Tenants splits a backlog while a consumer has left some tenants behind, so that everyone else can go on.
type Tenants struct {
	// Down, Flooding and Blocked count those tenants by the consumer's reason. Since notes hold no
	// names, a group's counts are the highest of its partitions'.
	Down     maybe.Value[int] `json:"down"`
	Flooding maybe.Value[int] `json:"flooding"`
	Blocked  maybe.Value[int] `json:"blocked"`

	LeftBehind Wait `json:"left_behind"`
	// Others is everyone else. A group's includes the partitions on which nobody is left behind.
	Others Wait `json:"others"`
	// Front is the offset that everyone else was last known to have reached. Only a partition has one.
	Front maybe.Value[int64] `json:"front,omitzero"`
}

// Wait is a part of a backlog, and how long its oldest record has waited.
type Wait struct {
	Backlog        maybe.Value[int64]   `json:"backlog"`
	TimeLagSeconds maybe.Value[float64] `json:"time_lag_seconds"`
}

// OrUnknown lets a caller read the figures of a nil split, which are all unknown.
func (t *Tenants) OrUnknown() Tenants {
	if t == nil {
		return Tenants{}
	}
	return *t
}
