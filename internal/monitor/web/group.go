package web

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/phrase"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/story"
)

const (
	partitionsPerPage = 25
	namesPerFinding   = 6
	incidentsPerGroup = 5
)

type groupPage struct {
	frame
	summary
	About, JSON string
	// Back leads to the list as the reader left it.
	Back     string
	Search   string
	Kept     url.Values
	Sorts    []choice
	Replicas string
	Silences silencesView
	Findings []finding
	Stats    []stat
	// Tenants splits the figures while some are left behind.
	Tenants []stat
	Past    pastView
	Events  []event
	// OlderEvents and OlderIncidents count those that are left out.
	OlderEvents, OlderIncidents int
	Incidents                   []incidentRow
	AllIncidents                string
	Notes                       []report.Note
	Heat                        heatMap
	Partitions                  []partitionRow
	Pager                       pager
}

type finding struct {
	report.Finding
	Label, Began, Where, Who string
	// Worst says that its words are of an incident's worst moment, and Over that the incident has ended.
	Worst, Over bool
}

func newFinding(f report.Finding, label string) finding {
	return finding{
		Finding: f, Label: label,
		Where: phrase.List(phrase.Each(f.Partitions, phrase.Partition), namesPerFinding),
		Who:   phrase.List(phrase.Each(f.Members, phrase.Member), namesPerFinding),
	}
}

type stat struct{ Label, Value, Remark string }

type partitionRow struct {
	Name, TimeLag, Backlog, In, Out, Committed, End, Owner, Notes string
	Heat                                                          string
	// Others and OthersBacklog are set while tenants are left behind.
	Others, OthersBacklog string
}

func (s *site) group(w http.ResponseWriter, r *http.Request) {
	view := s.board.View().WithEarly()
	g, err := view.Find(r.URL.Query())
	if err != nil {
		s.missing(w, r, view, err)
		return
	}
	at := addressOf("group", r.URL.Query(), "range", "from", "to", "by", "heat", "page", "q", "sort", "list")
	at.query["group"], at.query["cluster"] = []string{g.Name}, []string{g.Cluster}
	if g.Vhost != "" {
		at.query.Set("vhost", g.Vhost)
	}
	now := time.Now()
	if pinned(w, at, now) {
		return
	}

	page := groupPage{
		summary: summarise(g, len(view.Clusters) > 1), JSON: "api/v1/group?" + g.ID().Query(),
		Notes: g.Notes, Replicas: phrase.Scale(g.Scale), Silences: silencesOf(r, view, g.ID()),
	}
	clusters, cluster := view.Clusters, view.Cluster(g.Cluster)
	if cluster != nil {
		clusters = []board.Cluster{*cluster}
	}
	list, _ := url.ParseQuery(at.query.Get("list")) // What is malformed is left out.
	page.Back, page.About = listAddress(list).with("page", list.Get("page")), about(g)
	page.frame = s.frame(page.Name+": "+page.Status, phrase.NounOf(g), clusters...)
	page.Notices, page.Stats = append(notices(g.Problems), throttled([]report.Group{*g}, false)...), stats(g, page.summary)
	page.Tenants = tenantStats(g.Tenants)
	page.Notices = append(sharedNotice(view.Report, g), page.Notices...)
	for _, f := range g.Findings {
		shown := newFinding(f, causeLabel(g, f.Cause))
		shown.Began = phrase.Since(f, now)
		page.Findings = append(page.Findings, shown)
	}
	s.addPast(r.Context(), &page, at, g, cluster, now)

	partitions := phrase.WorstFirst(g.Partitions)
	page.Heat = newHeatMap(at, g, partitions)
	page.Search, page.Kept = at.query.Get("q"), at.kept("q")
	partitions = findPartitions(partitions, page.Search)
	page.Sorts = sortPartitions(at, g, partitions)
	partitions, page.Pager = paginate(at, partitions, partitionsPerPage)
	for i := range partitions {
		page.Partitions = append(page.Partitions, rowOf(&partitions[i], g.ObjectiveOf(&partitions[i])))
	}
	render(w, http.StatusOK, "group.html", page)
}

func (s *site) addPast(ctx context.Context, page *groupPage, at address, g *report.Group, cluster *board.Cluster, now time.Time) {
	over, problem := periodOf(at, period{to: now, span: time.Hour}, now)
	past, incidents := s.history(g.ID(), over, chartPoints), s.incidentsOf(ctx, g.ID())
	over, past.Events = over.fitted(past), story.Events(past)
	t := newTimeline(over, past, cluster, objective{g.ObjectiveSeconds, g.ObjectiveTopic}, troubles(g, incidents))
	page.Past = newPastView(at, newPicker(at, over, problem, chartRanges...), t, past, page.Noun, now)
	page.Events, page.OlderEvents = newestFirst(past.Events)

	page.OlderIncidents = max(len(incidents)-incidentsPerGroup, 0)
	page.Incidents = doubted(incidentRows(incidents[:len(incidents)-page.OlderIncidents], false, now))
	page.AllIncidents = "incidents?" + g.ID().Query() + "&range=30d"
}

func about(g *report.Group) string {
	parts := []string{phrase.Membership(g)}
	if len(g.Partitions) > 0 {
		parts = append(parts, human.Plural(len(g.Partitions), "partition"))
	}
	if interval, known := g.CommitIntervalSeconds.Get(); known {
		parts = append(parts, "commits every "+phrase.Forecast(interval))
	}
	if wait := phrase.UsualWait(g); wait != "" {
		parts = append(parts, wait)
	}
	return strings.TrimPrefix(strings.Join(parts, " · "), " · ")
}

// stats give each unknown figure its reason.
func stats(g *report.Group, s summary) []stat {
	lag := stat{"Time lag", s.TimeLag, phrase.Yardstick(g)}
	switch margin, bounded := g.TimeLagErrorSeconds.Get(); {
	case !g.TimeLagSeconds.Known():
		lag.Remark = "could not be measured"
	case phrase.Rough(g.TimeLag):
		lag.Remark = "at most " + phrase.Figure(g.TimeLagAtMostSeconds, human.Seconds) + ", " + lag.Remark
	case phrase.Estimated(g.TimeLag) && bounded:
		lag.Remark = "±" + human.Seconds(margin) + ", " + lag.Remark
	case phrase.Floor(g.TimeLag):
		lag.Remark = "at least, " + lag.Remark
	case g.TimeLagMethod == report.Estimate:
		lag.Remark = "an estimate, " + lag.Remark
	}

	window := "over " + human.Seconds(g.WindowSeconds)
	if !g.InPerSecond.Known() || !g.OutPerSecond.Known() {
		window = phrase.WhyNoRate(g)
	}

	catchUp := stat{"Catches up in", phrase.Dash, "no trend yet"}
	switch seconds, known := g.CatchUpSeconds.Get(); {
	case known:
		catchUp.Value, catchUp.Remark = phrase.Forecast(seconds), "at this pace"
	case g.Undecided:
		catchUp.Remark = phrase.CannotTell
	case g.Status == report.OK:
		catchUp.Remark = "it is keeping up"
	case g.Status != report.Unknown:
		catchUp.Remark = "not catching up"
	}

	loss := stat{"Data loss in", phrase.Dash, "could not be forecast"}
	switch seconds, known := g.DataLossInSeconds.Get(); {
	case known && seconds <= 0:
		loss.Value, loss.Remark = "now", phrase.NounOf(g).LossNowBrief
	case known:
		loss.Value, loss.Remark = human.Seconds(seconds), "at the earliest, if it stopped"
	case g.Backlog.Or(1) == 0 && g.UnmeasuredPartitions == 0:
		loss.Remark = "nothing is waiting"
	case !g.HasRetention() && g.Backlog.Known():
		loss.Remark = "no limit to forecast from"
	}
	return []stat{lag, {"Backlog", s.Backlog, backlogRemark(g)}, {"Input", s.In, window}, {"Output", s.Out, window}, catchUp, loss}
}

func tenantStats(t *report.Tenants) []stat {
	if t == nil {
		return nil
	}
	side := func(who, remark string, w report.Wait) []stat {
		lag := stat{who + ": time lag", phrase.Figure(w.TimeLagSeconds, human.Seconds), remark}
		backlog := stat{who + ": backlog", phrase.Figure(w.Backlog, human.Count), ""}
		if !w.TimeLagSeconds.Known() {
			lag.Remark = "not known just now"
		}
		if !w.Backlog.Known() {
			backlog.Remark = "not known just now"
		}
		return []stat{lag, backlog}
	}
	return append(side("Left behind", phrase.TenantsBehind(t), t.LeftBehind), side("Everyone else", "", t.Others)...)
}

func backlogRemark(g *report.Group) string {
	if !g.Backlog.Known() && g.Uncommitted.Or(0) == 0 {
		return cmp.Or(bareLag(g), "could not be measured")
	}
	parts := countRemarks(g.Counts)
	if depth := phrase.Depth(g); depth != "" {
		parts = append(parts, strings.Replace(depth, " unack", "\u00a0unack", 1)) // The line breaks between the counts.
	}
	if g.UnmeasuredPartitions > 0 {
		parts = append(parts, "leaves out "+human.Plural(g.UnmeasuredPartitions, "partition"))
	}
	if trend := direction(g); trend != "" {
		parts = slices.Insert(parts, 0, trend)
	}
	return strings.Join(parts, ", ")
}

// countRemarks name what a backlog does not count.
func countRemarks(c report.Counts) []string {
	var remarks []string
	if c.Lag != c.Backlog {
		remarks = append(remarks, "lag "+phrase.Figure(c.Lag, human.Count))
	}
	if expired := c.Expired.Or(0); expired > 0 {
		remarks = append(remarks, human.Count(expired)+" expired")
	}
	if uncommitted := c.Uncommitted.Or(0); uncommitted > 0 {
		remarks = append(remarks, human.Count(uncommitted)+" uncommitted")
	}
	return remarks
}

func rowOf(p *report.Partition, objective float64) partitionRow {
	// Offsets have no separators, so that they can be pasted into other tools.
	offset := func(n int64) string { return strconv.FormatInt(n, 10) }
	row := partitionRow{
		Name: phrase.Partition(p.Ref()), Heat: heatOf(p, p.TimeLagSeconds, objective),
		TimeLag: phrase.TimeLag(p.TimeLag), Backlog: phrase.Figure(p.Backlog, human.Count),
		In: phrase.Figure(p.InPerSecond, human.Rate), Out: phrase.Figure(p.OutPerSecond, human.Rate),
		Committed: phrase.Figure(p.Committed, offset), End: phrase.Figure(p.End, offset), Owner: phrase.Dash,
		Notes: strings.Join(append(phrase.Each(p.Notes, phrase.Words), countRemarks(p.Counts)...), ", "),
	}
	if t := p.Tenants; t != nil {
		row.Others = "everyone else " + phrase.Figure(t.Others.TimeLagSeconds, human.Seconds)
		row.OthersBacklog = "everyone else " + phrase.Figure(t.Others.Backlog, human.Count)
	}
	if p.Owner != nil {
		row.Owner = phrase.Member(*p.Owner)
	}
	return row
}

type missingPage struct {
	frame
	Name, Details string
	Namesakes     []summary
	// Incidents are those of a group that is no longer listed.
	Incidents []incidentRow
}

// missing answers a query that names no one group. The page stays live, since
// the group may yet appear.
func (s *site) missing(w http.ResponseWriter, r *http.Request, view *board.View, why error) {
	query := r.URL.Query()
	scope := board.Scope(query)
	name := scope.Name("group")
	page, status := missingPage{Name: shown(name)}, http.StatusOK
	noun := phrase.NounFor(view.Report.Groups)
	if query.Get("vhost") != "" {
		noun = phrase.Queues
	}
	switch {
	case errors.Is(why, board.ErrAmbiguous):
		page.frame = s.frame("Several "+noun.Many+" have this name", noun, view.Clusters...)
		for i := range view.Report.Groups {
			if g := &view.Report.Groups[i]; g.Name == name && scope.Holds(g) && len(page.Namesakes) < groupsPerPage {
				page.Namesakes = append(page.Namesakes, summarise(g, true))
			}
		}
	case errors.Is(why, board.ErrUnseen):
		page.frame = s.frame("This "+noun.One+" has not been seen", noun, view.Clusters...)
		page.Details, page.Notices = "It may exist: the cluster has not been read in full.", notices(view.Report.Problems)
	default:
		page.frame, status = s.frame("There is no such "+noun.One, noun, view.Clusters...), http.StatusNotFound
		page.Details = "The monitor's settings may leave it out, it may not be allowed to describe it, or it was deleted."
	}
	if name != "" && len(page.Namesakes) == 0 {
		q := incident.Query{Cluster: scope.Name("cluster"), Vhost: scope.Name("vhost"), Group: name, Limit: incidentsPerGroup}
		past, _ := s.board.Incidents().List(r.Context(), q) // It fails only if the browser has gone.
		page.Incidents = doubted(incidentRows(past, len(view.Clusters) > 1, time.Now()))
	}
	render(w, status, "missing.html", page)
}
