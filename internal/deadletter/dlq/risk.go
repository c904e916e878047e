package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/headway/headway/internal/deadletter"
	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/names"
)

// ErrRefused is the error of a replay that has a risk which was not allowed.
var ErrRefused = errors.New("the replay is refused, and nothing was written")

// A Harm is what a replay may do, and so does only when it is allowed.
type Harm string

// The harms.
const (
	// Compaction keeps the replayed record in place of the newer ones of its key.
	Compaction Harm = "compaction"
	// OtherGroups have had the original, and would handle it again.
	OtherGroups Harm = "other_groups"
	// NoReader is a replay for a group that is gone.
	NoReader Harm = "no_reader"
	// Repeats are of letters that an earlier run may have written.
	Repeats Harm = "repeats"
)

// Harms lists them all.
var Harms = []Harm{Compaction, OtherGroups, NoReader, Repeats}

// A Risk is a harm that a replay would do, or that cannot be ruled out.
type Risk struct {
	Harm Harm
	// Route is the letters that it concerns. It is zero for Repeats.
	Route Route
	// Message is in full sentences, with names escaped.
	Message string
}

// A Route is the way of some letters.
type Route struct {
	// From is their original topic, and is empty for those with no origin.
	From, To string
	// Group is whom they are for. It is empty if they do not say.
	Group string
}

// A survey is what a reading of the letters shows before any is written.
type survey struct {
	routes map[Route]bool
	// doubtful counts, by group, the entries that a run with an unknown filter has passed.
	doubtful map[string]int64
}

func (r *replay) risksOf(ctx context.Context, s survey) ([]Risk, error) {
	if len(s.routes) == 0 {
		return nil, nil
	}
	r.Routes = slices.SortedFunc(maps.Keys(s.routes), func(a, b Route) int {
		return cmp.Or(cmp.Compare(a.To, b.To), cmp.Compare(a.From, b.From), cmp.Compare(a.Group, b.Group))
	})
	var topics []string
	for _, route := range r.Routes {
		topics = append(topics, route.From, route.To)
	}
	found, err := findReaders(ctx, r.Cluster, topics)
	if err != nil {
		return nil, err
	}
	var risks []Risk
	for i, route := range r.Routes {
		if i == 0 || route.To != r.Routes[i-1].To {
			risks = append(risks, r.compactionRisks(ctx, route)...)
		}
		risks = append(risks, found.risks(route, r.recipientGroup(route) != "")...)
	}
	return append(risks, r.repeatRisks(s)...), nil
}

func (r *replay) compactionRisks(ctx context.Context, route Route) []Risk {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	const harm = "a replayed record erases the newer ones of its key, or brings back a key that was deleted. " +
		"A Headway group that reads the topic afresh then gets neither."
	compacted, err := deadletter.Compacted(ctx, r.topic.client, route.To)
	switch {
	case compacted:
		return []Risk{{Compaction, route, route.To + " is compacted, so " + harm}}
	case err == nil, route.To == r.To && route.From != r.To: // That topic was chosen for the purpose.
		return nil
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		err = errors.New("that takes DescribeConfigs on it")
	}
	message := fmt.Sprintf("It is unknown whether %s is compacted: %s. If it is, %s", route.To, clause(err), harm)
	return []Risk{{Compaction, route, message}}
}

// risks are those to a route's readers. addressed is whether its records name their group.
func (r readers) risks(route Route, addressed bool) (risks []Risk) {
	add := func(harm Harm, format string, args ...any) {
		risks = append(risks, Risk{harm, route, fmt.Sprintf(format, args...)})
	}
	goesBack := route.To == route.From
	var exposed []string
	for _, group := range r.of(route.To) {
		_, hadOriginal := r.byTopic[route.From][group]
		passesOver := addressed && r.byTopic[route.To][group]
		if group != route.Group && hadOriginal && !passesOver && (goesBack || route.Group != "") {
			exposed = append(exposed, group)
		}
	}
	const harm = "would handle the records again, after newer ones of their keys"
	switch {
	case len(exposed) > 0 && route.Group == "":
		add(OtherGroups, "Some letters do not say which group failed, so all that read %s %s: %s.", route.To, harm, some(exposed))
	case len(exposed) > 0:
		why := "They have had the originals."
		if addressed {
			why = "Their commits do not show a Headway that is new enough to pass over them."
		}
		add(OtherGroups, "Besides %s, these groups read %s and %s: %s. %s",
			names.Escape(route.Group), route.To, harm, some(exposed), why)
	case r.doubt != "" && goesBack:
		add(OtherGroups, "It is unknown which groups read %s. Those of other clients %s. %s", route.To, harm, r.doubt)
	}

	_, reads := r.byTopic[route.To][route.Group]
	passedOver := slices.Contains(slices.Collect(maps.Values(r.byTopic[route.To])), true)
	if addressed && !reads && passedOver && r.doubt == "" {
		add(NoReader, "The records are for group %s, which does not read %s. It is read by %s, and Headway would pass over them there.",
			names.Escape(route.Group), route.To, some(r.of(route.To)))
	}
	return risks
}

func (r *replay) repeatRisks(s survey) (risks []Risk) {
	if r.history.unlisted != nil {
		risks = append(risks, Risk{Harm: Repeats, Message: "It is unknown what replays with other filters have written, " +
			"since their groups cannot be listed: " + clause(r.history.unlisted) + "."})
	}
	for _, group := range slices.Sorted(maps.Keys(s.doubtful)) {
		risks = append(risks, Risk{Harm: Repeats, Message: fmt.Sprintf(
			"An older Headway may have replayed up to %s of these. Its progress, in group %s, does not say what its filters were. "+
				"Run that command again: it repeats nothing, and stores them.",
			human.Count(s.doubtful[group]), names.Escape(group))})
	}
	return risks
}

func clause(err error) string { return strings.TrimSuffix(names.Escape(err.Error()), ".") }

// some names a few groups, and counts the rest.
func some(groups []string) string {
	const most = 10
	text := names.Escape(strings.Join(groups[:min(len(groups), most)], ", "))
	if len(groups) > most {
		text += " and " + human.Count(int64(len(groups)-most)) + " more"
	}
	return text
}
