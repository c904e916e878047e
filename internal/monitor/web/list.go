package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/history"
	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/phrase"
	"github.com/headway/headway/internal/monitor/report"
)

const (
	groupsPerPage = 50
	// anything sorts an unknown figure above every known one.
	anything = 1 << 62
)

func listAddress(query url.Values) address {
	at := addressOf("./", query, "q", "status", "cluster", "owner", "sort", "range", "page")
	if at.query.Has("status") {
		at.query.Set("status", string(board.Scope(at.query).Status()))
	}
	return at
}

type listPage struct {
	frame
	headline
	Search string
	// Kept are the parameters that a search carries along.
	Kept             url.Values
	Tallies          []tally
	Clusters, Ranges []choice
	Owners           []choice
	Banners          []banner
	// Sorts link to the orders: worst, name, time lag, backlog, diagnosis and input.
	Sorts []choice
	Span  string
	Rows  []groupRow
	Pager pager
	// Listed says that there are groups, whether or not any passes the filters.
	Listed bool
}

type groupRow struct {
	summary
	Key, OwnerHref string
	Spark          []trace
	// Losses and Also are the findings after the first: those that cost data in full, and the rest by name.
	Losses []string
	Also   string
}

// tally counts a status, and filters by it.
type tally struct {
	choice
	Tone  tone
	Count string
}

type headline struct {
	Tone             tone
	Heading, Details string
}

func (s *site) list(w http.ResponseWriter, r *http.Request) {
	view := s.board.View().WithEarly()
	at := listAddress(r.URL.Query())
	page := listPage{Search: at.query.Get("q"), Kept: at.kept("q")}

	clusters, whole := view.Clusters, view.Report
	page.Clusters = clusterChoices(at, view)
	if one := view.Cluster(at.query.Get("cluster")); one != nil {
		clusters, whole = []board.Cluster{*one}, one.Report
	}
	whole, unknownOwner := ofOwner(whole, at.query.Get("owner"))
	page.Owners = ownerChoices(at)
	page.headline, page.Listed = headlineOf(whole, clusters), len(whole.Groups) > 0
	page.frame = s.frame(page.Heading, phrase.NounFor(whole.Groups), clusters...)
	if s.prefix != "" {
		page.Base = s.prefix + "/" // A proxy that strips the prefix hides whether the browser's address has the slash.
	}
	page.Notices = slices.Concat(
		unknownCluster(view, at.query.Get("cluster")), unknownOwner, notices(whole.Problems),
		fillingDisk(whole.Disks, len(clusters) > 1), throttled(whole.Groups, len(clusters) > 1))

	page.Banners = banners(whole, len(clusters) > 1)

	groups := matching(whole.Groups, page.Search, len(view.Clusters) > 1)
	page.Tallies = tallies(at, page.Noun, groups)
	if status := report.Status(at.query.Get("status")); status != "" {
		groups = slices.DeleteFunc(groups, func(g *report.Group) bool { return g.Status != status })
	}
	page.Sorts = sortGroups(at, page.Noun, groups)
	groups, page.Pager = paginate(at, groups, groupsPerPage)
	s.addRows(r.Context(), &page, at, view, groups)
	render(w, http.StatusOK, "list.html", page)
}

// unknownCluster keeps a page about other clusters from being taken for the answer.
func unknownCluster(view *board.View, name string) []notice {
	if name == "" || view.Cluster(name) != nil {
		return nil
	}
	return []notice{{Tone: warn, Title: "Unknown filter", Message: "no cluster is called " + name, Fix: "Nothing below is about it."}}
}

// clusterChoices is empty if there is nothing to choose from.
func clusterChoices(at address, view *board.View) []choice {
	if len(view.Clusters) < 2 {
		return nil
	}
	options := []option{{"", "All clusters"}}
	for _, c := range view.Clusters {
		options = append(options, option{c.Name, shown(c.Name)})
	}
	_, choices := at.choose("cluster", options...)
	return choices
}

func (s *site) addRows(ctx context.Context, page *listPage, at address, view *board.View, groups []*report.Group) {
	now := time.Now()
	over, _ := periodOf(at, period{to: now, span: time.Hour}, now) // The column's title says what is shown.
	page.Ranges = newPicker(at, over, nil, chartRanges...).Ranges
	pasts := make([]history.Series, len(groups))
	for i, g := range groups {
		pasts[i] = s.history(g.ID(), over, sparkPoints)
	}
	over = over.fitted(pasts...)
	page.Span = length(over.span)
	incidents := s.incidentsIn(ctx, incident.Query{From: over.from(), To: over.to})
	for i, g := range groups {
		row := groupRow{summary: summarise(g, len(view.Clusters) > 1), Key: g.ID().Query(), OwnerHref: at.with("owner", g.Owner)}
		row.Losses, row.Also = furtherFindings(g)
		limit := objective{g.ObjectiveSeconds, g.ObjectiveTopic}
		row.Spark = sparkline(newTimeline(over, pasts[i], view.Cluster(g.Cluster), limit, troubles(g, incidents[g.ID()])))
		if over.chosen {
			row.Href += "&range=" + url.QueryEscape(at.query.Get("range"))
		}
		if len(at.query) > 0 {
			row.Href += "&list=" + url.QueryEscape(at.query.Encode())
		}
		page.Rows = append(page.Rows, row)
	}
}

func furtherFindings(g *report.Group) (losses []string, also string) {
	var labels []string
	for i, f := range g.Findings {
		switch {
		case i == 0:
		case f.Cause == report.DataExpired || f.Cause == report.RetentionRisk || f.Cause == report.DiskRisk:
			losses = append(losses, f.Summary)
		default:
			labels = append(labels, findingLabel(g, f))
		}
	}
	return losses, strings.Join(labels, ", ")
}

// headlineOf calls a report healthy only if all of it could be measured.
func headlineOf(r *report.Report, clusters []board.Cluster) headline {
	var troubled, doubtful, recovering int
	worst := warn
	for i := range r.Groups {
		switch g := &r.Groups[i]; {
		case g.InTrouble():
			troubled++
			if groupTone(g) == bad {
				worst = bad
			}
		case groupTone(g) == unknown:
			doubtful++
		case g.Status == report.CatchingUp:
			recovering++
		}
	}
	noun := phrase.NounFor(r.Groups)
	all := noun.Count(len(r.Groups))
	var partial, unseen string
	if r.MayHideGroups() {
		partial, unseen = ", in a partial list", phrase.Partial(noun)
	}
	switch {
	case troubled > 0:
		heading := count(troubled) + " of " + all + human.Agree(troubled, " needs", " need") + " attention"
		if doubtful > 0 {
			heading += " and " + count(doubtful) + human.Agree(doubtful, " has", " have") + " no verdict"
		}
		return headline{worst, heading + partial, unseen}
	case len(clusters) > 0 && !slices.ContainsFunc(clusters, func(c board.Cluster) bool { return !c.Stale }):
		return headline{Tone: unknown, Heading: "The measurements are stale"}
	case doubtful > 0:
		return headline{unknown, "No verdict on " + count(doubtful) + " of " + all + partial, unseen}
	case !slices.ContainsFunc(clusters, func(c board.Cluster) bool { return c.Rounds > 0 }):
		return headline{unknown, "Taking the first look", "Groups appear here as soon as the first round ends."}
	case r.MayHideGroups() && len(r.Groups) > 0:
		return headline{unknown, "The list of " + noun.Many + " may be partial", unseen}
	case len(r.Problems) > 0:
		return headline{unknown, "Not everything could be measured", unseen}
	case len(r.Groups) == 0:
		return headline{unknown, "No groups or queues", "The cluster answers, and lists nothing to watch. " +
			"Brokers hide what the monitor may not see: headway check names the permission that is missing."}
	case slices.ContainsFunc(r.Groups, func(g report.Group) bool { return len(g.Throttling) > 0 }):
		return headline{Tone: warn, Heading: "Producers are being throttled"}
	case recovering > 0:
		return headline{Tone: mending, Heading: count(recovering) + " of " + all + human.Agree(recovering, " is", " are") + " catching up"}
	default:
		return headline{Tone: good, Heading: "Every " + noun.Every + " is keeping up"}
	}
}

// fillingDisk warns of the volume that will be full first, if that is within a day.
func fillingDisk(disks []report.Disk, severalClusters bool) []notice {
	var first []notice
	soonest := (24 * time.Hour).Seconds()
	for _, d := range disks {
		if seconds, filling := d.FullInSeconds.Get(); filling && seconds < soonest {
			soonest, first = seconds, []notice{{
				Tone: warn, Title: "Disk filling",
				Message: fmt.Sprintf("broker %d has %s free in %s", d.Broker, human.Bytes(d.UsableBytes), d.Dir),
				Fix:     "At this rate it is full in " + phrase.Forecast(seconds) + ".",
			}}
			if severalClusters {
				first[0].Cluster = d.Cluster
			}
		}
	}
	return first
}

func tallies(at address, noun phrase.Noun, groups []*report.Group) []tally {
	statuses := []report.Status{report.Stalled, report.FallingBehind, report.Behind, report.Unknown, report.CatchingUp, report.OK}
	counts := map[report.Status]int{}
	for _, g := range groups {
		counts[g.Status]++
		if !slices.Contains(statuses, g.Status) {
			statuses = append(statuses, g.Status)
		}
	}
	current := report.Status(at.query.Get("status"))
	all := []tally{{choice: choice{"All " + noun.Many, at.with("status", ""), current == ""}, Count: count(len(groups))}}
	for _, status := range statuses {
		t := tally{choice: choice{statusLabel(status), at.with("status", string(status)), current == status}, Count: count(counts[status])}
		if counts[status] > 0 {
			t.Tone = statusTone(status)
		}
		all = append(all, t)
	}
	return all
}

func sortGroups(at address, noun phrase.Noun, groups []*report.Group) []choice {
	order, choices := at.choose("sort",
		option{"", "Status"}, option{"name", phrase.Capital(noun.One)}, option{"time_lag", "Time lag"}, option{"backlog", "Backlog"},
		option{"diagnosis", "Diagnosis"}, option{"input", "Rates"})
	slices.SortStableFunc(groups, func(a, b *report.Group) int {
		switch order {
		case "name":
			return compareNames(a.Name, b.Name)
		case "diagnosis":
			const none = "~" // It follows every letter.
			return cmp.Compare(cmp.Or(leadingCause(a), none), cmp.Or(leadingCause(b), none))
		case "input":
			return cmp.Compare(b.InPerSecond.Or(anything), a.InPerSecond.Or(anything))
		case "time_lag":
			return cmp.Compare(b.TimeLagSeconds.Or(anything), a.TimeLagSeconds.Or(anything))
		case "backlog":
			return cmp.Compare(b.Backlog.Or(anything), a.Backlog.Or(anything))
		default:
			return 0 // A Report is worst first already.
		}
	})
	return choices
}
