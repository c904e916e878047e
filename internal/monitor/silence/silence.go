// Package silence keeps the silences, each of which stops a group's alerts for a time.
//
// The store is their one owner, since other copies of the monitor may share it. The board reads them from there into its View.
package silence

import (
	"cmp"
	"slices"
	"time"

	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
)

// They are saved under the zero Cluster, each under its ID.
const (
	storedKind    = "silence"
	storedVersion = 1
)

// Silence has a JSON form that is public, and is also a stored format, of which testdata has a sample. Add to it, and never rename.
type Silence struct {
	report.Silence
	Cluster string `json:"cluster"`
	// Vhost is empty for a group, and for a queue that was silenced unseen, which may then be in any.
	Vhost string `json:"vhost,omitempty"`
	Group string `json:"group"`
}

// Subject is the group that it was asked for.
func (s *Silence) Subject() report.ID {
	return report.ID{Cluster: s.Cluster, Vhost: s.Vhost, Name: s.Group}
}

// Set is the silences that were in force at one time. It is never changed. The zero Set has none.
type Set struct {
	// All has those that end soonest first.
	All    []Silence
	byName map[string][]Silence
}

// Load reads those in force, and deletes those that have ended. One that cannot be read is left to the release that wrote it.
func Load(state saved.State, now time.Time) Set {
	set := Set{byName: map[string][]Silence{}}
	for key, value := range state.Load(saved.Cluster{}, storedKind) {
		switch s, err := saved.Decode[Silence](storedVersion, value); {
		case err != nil:
		case now.Before(s.EndsAt):
			set.All = append(set.All, s)
		default:
			Delete(state, key)
		}
	}
	slices.SortFunc(set.All, func(a, b Silence) int { return cmp.Or(a.EndsAt.Compare(b.EndsAt), cmp.Compare(a.ID, b.ID)) })
	for _, s := range set.All {
		set.byName[s.Group] = append(set.byName[s.Group], s)
	}
	return set
}

// Save adds one. It does not wait.
func Save(state saved.State, s *Silence) {
	state.Save(saved.Cluster{}, saved.Change{Kind: storedKind, Key: s.ID, Value: saved.Encode(storedVersion, s)})
}

// Delete ends one. It does not wait.
func Delete(state saved.State, id string) {
	state.Save(saved.Cluster{}, saved.Change{Kind: storedKind, Key: id})
}

// Covering returns a group's silences, of which the last ends last.
func (set Set) Covering(id report.ID) (covering []Silence) {
	for _, s := range set.byName[id.Name] {
		if s.Cluster == id.Cluster && (s.Vhost == "" || s.Vhost == id.Vhost) {
			covering = append(covering, s)
		}
	}
	return covering
}

// Of returns the one of a group's silences that ends last, which is zero if it has none.
func (set Set) Of(id report.ID) report.Silence {
	if covering := set.Covering(id); len(covering) > 0 {
		return covering[len(covering)-1].Silence
	}
	return report.Silence{}
}

// Mark returns a report whose groups have their silences. It leaves the one that it is given as it is.
func (set Set) Mark(r *report.Report) *report.Report {
	marked := r
	for i := range r.Groups {
		s := set.Of(r.Groups[i].ID())
		if s.ID == "" {
			continue
		}
		if marked == r {
			marked = new(*r)
			marked.Groups = slices.Clone(r.Groups)
		}
		marked.Groups[i].Silence = s
	}
	return marked
}
