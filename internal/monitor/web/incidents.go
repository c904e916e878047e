package web

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/filter"
	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/phrase"
	"github.com/headway/headway/internal/monitor/postmortem"
	"github.com/headway/headway/internal/monitor/report"
)

const (
	week             = 7 * 24 * time.Hour
	incidentsPerPage = 25
	// mostIncidents are the newest of a period, which one page view reads.
	mostIncidents = 5000
	mostOverruns  = 10
)

type incidentsPage struct {
	frame
	headline
	picker
	Search   string
	Searched url.Values
	// Filters each have one current choice.
	Filters  []filterBar
	Clusters []choice
	Rows     []incidentRow
	Pager    pager
	Filtered bool
	Overruns []overrunRow
	// Span is the period of the list and of the overruns, in words.
	Span, JSON string
	// Begins is set if an empty list reaches further back than the history.
	Begins time.Time
}

type filterBar struct {
	Label   string
	Choices []choice
}

type incidentRow struct {
	incident.Incident
	Name, Href, Place, Label string
	Tone                     tone
	Lasted, Peak             string
}

type overrunRow struct {
	Name, Href, Place, Time, Count string
	// Share is of the longest, from 0 to 100.
	Share float64
}

func incidentsAddress(query url.Values) address {
	for alias, name := range map[string]string{"since": "from", "until": "to"} { // The API's words.
		if query.Get(alias) != "" && query.Get(name) == "" {
			query.Set(name, query.Get(alias))
		}
	}
	return addressOf("incidents", query,
		"range", "from", "to", "q", "page", "cluster", "vhost", "group", "owner", "cause", "severity", "state")
}

func (s *site) incidents(w http.ResponseWriter, r *http.Request) {
	view, now, at := s.board.View(), time.Now(), incidentsAddress(r.URL.Query())
	if pinned(w, at, now) {
		return
	}
	over, problem := periodOf(at, period{to: now, span: week}, now)
	page := incidentsPage{
		picker: newPicker(at, over, problem, option{"24h", "24h"}, option{"", "7d"}, option{"30d", "30d"}),
		Search: at.query.Get("q"), Searched: at.kept("q"), Span: over.String(),
	}
	filters := at.kept("range", "from", "to", "q")
	page.Filtered = len(filters) > 0 || page.Search != ""
	q, refused := filter.Incidents(filters, now)
	q.From, q.To, q.Limit = over.from(), over.to, mostIncidents
	list, err := filter.Of(s.board).List(r.Context(), q)
	if err != nil {
		http.Error(w, "list the incidents: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	page.Begins = list.Begins
	if err := filter.Reaches(q.To, list.Begins); err != nil {
		page.Problem = err.Error()
	}
	filters.Set("since", exactly(q.From))
	if over.past {
		filters.Set("until", exactly(q.To))
	}
	page.JSON = "api/v1/incidents?" + filters.Encode()

	several := len(view.Clusters) > 1
	rows := slices.DeleteFunc(incidentRows(list.Incidents, several, now), func(row incidentRow) bool {
		texts := []string{row.ID, row.Name, row.Place, row.Owner, row.Label + "?", string(row.Cause), row.Severity, row.Summary}
		return refused != nil || !holdsAll(texts, searchWords(page.Search))
	})
	page.headline, page.Filters = incidentsHeadline(rows, page.Filtered, over), filterBars(at, q, rows)
	page.Clusters = clusterChoices(at, view)
	page.frame = s.frame(page.Heading, phrase.NounFor(view.Report.Groups), view.Clusters...)
	page.Section, page.Notices = "incidents", incidentNotices(view, q, list, refused)
	page.Rows, page.Pager = paginate(at, rows, incidentsPerPage)
	for i := range doubted(page.Rows) {
		if len(at.query) > 0 {
			page.Rows[i].Href += "&list=" + url.QueryEscape(at.query.Encode())
		}
	}
	longest := incident.Query{From: q.From, To: q.To, Cluster: q.Cluster, Owner: q.Owner, Limit: mostOverruns}
	page.Overruns = s.overruns(r.Context(), at, longest, several)
	render(w, http.StatusOK, "incidents.html", page)
}

func incidentNotices(view *board.View, q incident.Query, list filter.List, refused error) []notice {
	all := append(unknownCluster(view, q.Cluster), notices(view.Report.Problems)...)
	if len(list.Incidents) == 0 {
		_, unknownOwner := ofOwner(view.Report, q.Owner)
		all = append(all, unknownOwner...)
	}
	switch {
	case refused != nil:
		all = append(all, notice{Tone: warn, Title: "Unknown filter", Message: refused.Error()})
	case list.Truncated:
		all = append(all, notice{
			Tone: warn, Title: "Not all are listed", Message: "these are the newest " + count(mostIncidents),
			Fix: "Choose a shorter span, or a filter.",
		})
	}
	return all
}

// incidentRows puts first those that are open, the critical at their head, and keeps the newest first otherwise.
func incidentRows(incidents []incident.Incident, severalClusters bool, now time.Time) []incidentRow {
	var critical, open, ended []incidentRow
	for _, in := range incidents {
		switch row := newIncidentRow(in, severalClusters, now); {
		case in.EndedAt != nil:
			ended = append(ended, row)
		case row.Tone == bad:
			critical = append(critical, row)
		default:
			open = append(open, row)
		}
	}
	return slices.Concat(critical, open, ended)
}

// doubted adds the question mark to causes that were only suspected. It is for rows that are shown, since a filter has no use for it.
func doubted(rows []incidentRow) []incidentRow {
	for i := range rows {
		if rows[i].Certainty == report.Suspected {
			rows[i].Label += "?"
		}
	}
	return rows
}

func newIncidentRow(in incident.Incident, severalClusters bool, now time.Time) incidentRow {
	return incidentRow{
		Incident: in, Name: postmortem.Subject(in), Href: "incident?id=" + url.QueryEscape(in.ID),
		Place: place(in.Cluster, in.Vhost, severalClusters || in.Group == nil), Label: phrase.Capital(postmortem.Cause(in, in.Cause)),
		Tone: severityTone(in.Severity), Lasted: postmortem.Lasted(in, now), Peak: phrase.Figure(in.PeakTimeLagSeconds, human.Seconds),
	}
}

func place(cluster, vhost string, severalClusters bool) string {
	switch {
	case vhost == "" && severalClusters:
		return cluster
	case vhost == "":
		return ""
	case severalClusters:
		return cluster + " · vhost " + vhost
	default:
		return "vhost " + vhost
	}
}

// incidentsHeadline is never green: that none was recorded does not say that all was watched.
func incidentsHeadline(rows []incidentRow, filtered bool, over period) headline {
	h, open := headline{Heading: human.Plural(len(rows), "incident")}, 0
	for _, row := range rows {
		if row.EndedAt == nil {
			if open++; h.Tone != bad {
				h.Tone = row.Tone
			}
		}
	}
	if len(rows) == 0 {
		h.Heading = "No incident"
	}
	if filtered {
		h.Heading += human.Agree(max(len(rows), 1), " matches", " match")
	} else if len(rows) == 0 {
		h.Heading += " recorded"
	}
	if h.Heading += " in " + over.String(); open > 0 {
		h.Heading += ", " + count(open) + " still open"
	}
	return h
}

func filterBars(at address, q incident.Query, rows []incidentRow) []filterBar {
	bar := func(label, name, current string, options ...option) filterBar {
		chosen := at.without(name)
		chosen.query.Set(name, current)
		_, choices := chosen.choose(name, append([]option{{"", "All"}}, options...)...)
		return filterBar{label, choices}
	}
	labels := map[report.Cause]string{}
	if q.Cause != "" {
		labels[q.Cause] = phrase.Capital(postmortem.Cause(incident.Incident{}, q.Cause))
	}
	for _, row := range rows {
		labels[cmp.Or(row.Cause, "unknown")] = row.Label
	}
	var causes []option
	for _, cause := range slices.Sorted(maps.Keys(labels)) {
		causes = append(causes, option{string(cause), labels[cause]})
	}

	bars := []filterBar{
		bar("State", "state", at.query.Get("state"), option{"open", "Open"}, option{"ended", "Ended"}),
		bar("Severity", "severity", q.Severity, option{"critical", "Critical"}, option{"warning", "Warning"}),
	}
	if len(causes) > 0 {
		bars = append(bars, bar("Cause", "cause", string(q.Cause), causes...))
	}
	if q.Owner != "" {
		bars = append(bars, bar("Owner", "owner", q.Owner, option{q.Owner, shown(q.Owner)}))
	}
	if q.Vhost != "" {
		bars = append(bars, bar("Vhost", "vhost", q.Vhost, option{q.Vhost, shown(q.Vhost)}))
	}
	if q.Group != "" {
		bars = append(bars, bar("Name", "group", q.Group, option{q.Group, shown(q.Group)}))
	}
	return bars
}

func (s *site) overruns(ctx context.Context, at address, q incident.Query, severalClusters bool) []overrunRow {
	overruns, _ := s.board.Incidents().Overruns(ctx, q) // It fails only if the browser has gone.
	var rows []overrunRow
	for _, o := range overruns {
		one := at.without("q", "cause", "severity", "state", "vhost")
		if severalClusters {
			one.query.Set("cluster", o.Cluster)
		}
		if o.Vhost != "" {
			one.query.Set("vhost", o.Vhost)
		}
		rows = append(rows, overrunRow{
			Name: shown(o.Group), Href: one.with("group", o.Group), Place: place(o.Cluster, o.Vhost, severalClusters),
			Time: human.Seconds(o.Seconds), Count: human.Plural(o.Incidents, "incident"), Share: percent(o.Seconds / overruns[0].Seconds),
		})
	}
	return rows
}

// incidentsIn returns each group's incidents, newest first.
func (s *site) incidentsIn(ctx context.Context, q incident.Query) map[report.ID][]incident.Incident {
	q.Limit = mostIncidents
	list, _ := s.board.Incidents().List(ctx, q) // It fails only if the browser has gone.
	byGroup := map[report.ID][]incident.Incident{}
	for _, in := range list {
		if in.Group != nil {
			byGroup[idOf(in)] = append(byGroup[idOf(in)], in)
		}
	}
	return byGroup
}

func (s *site) incidentsOf(ctx context.Context, id report.ID) []incident.Incident {
	return s.incidentsIn(ctx, incident.Query{Cluster: id.Cluster, Vhost: id.Vhost, Group: id.Name})[id]
}

// idOf is for the incident of a group.
func idOf(in incident.Incident) report.ID {
	return report.ID{Cluster: in.Cluster, Vhost: in.Vhost, Name: *in.Group}
}
