package board

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/silence"
	"github.com/headway/headway/internal/spelling"
)

// silencesFreshFor is how long a reading of the silences is used. Another copy of the monitor may change them at any time.
const silencesFreshFor = time.Second

// silences is the last reading of the Store's.
type silences struct {
	// writing makes one step of a look at them and the change that follows from it. It is taken before the Board's lock.
	writing sync.Mutex
	// The Board's lock covers these.
	set    silence.Set
	readAt time.Time
}

// readSilences drops the view if they have changed. It needs the lock.
func (b *Board) readSilences(now time.Time) {
	if b.Store == nil || now.Sub(b.silences.readAt) < silencesFreshFor {
		return
	}
	set := silence.Load(b.Store, now)
	if !slices.Equal(set.All, b.silences.set.All) {
		b.view = nil
	}
	b.silences.set, b.silences.readAt = set, now
}

// RereadSilences has the next View show the silences as the Store has them then.
func (b *Board) RereadSilences() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.silences.readAt = time.Time{}
}

// AddSilence returns once the silence is in the View, and is safe from a kill. Its error is a [silence.RefusedError].
func (b *Board) AddSilence(asked *silence.Request) (silence.Receipt, error) {
	return b.changeSilences(func(v *View) (r silence.Receipt, err error) {
		id, seen, err := v.toSilence(asked)
		if err != nil {
			return r, err
		}
		r.Cluster, r.Vhost, r.Group = id.Cluster, id.Vhost, id.Name
		if r.Silence.Silence, err = asked.Begin(time.Now()); err != nil {
			return r, err
		}
		if len(v.Silences.All) >= silence.Most {
			return r, silence.Refuse(http.StatusConflict, "%d silences are in force, which is the most: end one first", silence.Most)
		}
		if !seen {
			r.Warnings = append(r.Warnings, ErrUnseen.Error()+", so check the name")
		}
		silence.Save(b.Store, &r.Silence)
		return r, nil
	}, "the silence is only in this process's memory, and a restart would lose it")
}

// EndSilence is the same for deleting one.
func (b *Board) EndSilence(id string) (silence.Receipt, error) {
	return b.changeSilences(func(v *View) (silence.Receipt, error) {
		i := slices.IndexFunc(v.Silences.All, func(s silence.Silence) bool { return s.ID == id })
		if i < 0 {
			return silence.Receipt{}, silence.Refuse(http.StatusNotFound, "no silence in force has this ID: it may have ended")
		}
		silence.Delete(b.Store, id)
		return silence.Receipt{Silence: v.Silences.All[i]}, nil
	}, "its end is only in this process's memory, and a restart may bring the silence back")
}

func (b *Board) changeSilences(change func(*View) (silence.Receipt, error), ifUnsaved string) (silence.Receipt, error) {
	if b.Store == nil {
		return silence.Receipt{}, silence.Refuse(http.StatusForbidden, "this server keeps no silences")
	}
	b.silences.writing.Lock()
	b.RereadSilences()
	r, err := change(b.View())
	b.RereadSilences()
	b.silences.writing.Unlock()
	if err != nil {
		return silence.Receipt{}, err
	}
	b.Store.Flush()
	if problem := b.Store.Problem(); problem != "" {
		r.Warnings = append(r.Warnings, ifUnsaved+": "+problem)
	}
	return r, nil
}

// toSilence finds the group that is meant. One that may exist unseen is taken at its word, unless that could be a slip.
func (v *View) toSilence(asked *silence.Request) (id report.ID, seen bool, err error) {
	const longestName = 1 << 10
	if asked.Group == nil {
		return id, false, silence.Refuse(http.StatusBadRequest, `name a group, as in "group": "billing"`)
	}
	query := url.Values{"group": {*asked.Group}, "cluster": {asked.Cluster}, "vhost": {asked.Vhost}}
	scope := Scope(query)
	id = report.ID{Cluster: scope.Name("cluster"), Vhost: scope.Name("vhost"), Name: scope.Name("group")}
	var clusters, groups, places []string
	for i := range v.Clusters {
		clusters = append(clusters, v.Clusters[i].Name)
	}
	if id.Cluster != "" && v.Cluster(id.Cluster) == nil {
		return id, false, silence.Refuse(http.StatusNotFound, "there is no such cluster%s", didYouMean(id.Cluster, clusters))
	}
	g, err := v.Find(query)
	if err == nil {
		return g.ID(), true, nil
	}
	for i := range v.Report.Groups {
		switch g := &v.Report.Groups[i]; {
		case g.Name == id.Name:
			places = append(places, placeOf(g))
		case scope.Holds(g):
			groups = append(groups, g.Name)
		}
	}
	if len(id.Name)+len(id.Vhost) > longestName {
		return id, false, silence.Refuse(http.StatusBadRequest, "the name is longer than %d bytes", longestName)
	}
	hint := didYouMean(id.Name, groups)
	if len(places) > 0 {
		hint = ": send it with " + strings.Join(places, " or ")
	}
	switch {
	case errors.Is(err, ErrAmbiguous):
		return id, false, silence.Refuse(http.StatusBadRequest, "%v%s", ErrAmbiguous, hint)
	case !errors.Is(err, ErrUnseen) || id.Name == "":
		return id, false, silence.Refuse(http.StatusNotFound, "%v%s", ErrNotFound, hint)
	case id.Cluster != "":
		return id, false, nil
	case len(clusters) == 1 && hint == "":
		id.Cluster = clusters[0]
		return id, false, nil
	}
	unread := slices.DeleteFunc(clusters, func(name string) bool { return !v.Cluster(name).Report.MayHideGroups() })
	return id, false, silence.Refuse(http.StatusBadRequest, `%v%s (to silence it unseen, add "cluster": "%s")`,
		ErrUnseen, hint, strings.Join(unread, `" or "`))
}

func placeOf(g *report.Group) string {
	if g.Vhost == "" {
		return fmt.Sprintf(`{"cluster": %q}`, g.Cluster)
	}
	return fmt.Sprintf(`{"cluster": %q, "vhost": %q}`, g.Cluster, g.Vhost)
}

func didYouMean(typed string, candidates []string) string {
	if name, plausible := spelling.Suggest(typed, candidates); plausible {
		return ": did you mean " + name + "?"
	}
	return ""
}
