package web

import (
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/filter"
	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/phrase"
	"github.com/headway/headway/internal/monitor/postmortem"
)

type incidentPage struct {
	frame
	Row incidentRow
	// Back leads to the list as the reader left it, and Now to the group's page, if it is still listed.
	Back, Now string
	// Root is nil if no cause was found. Findings are the others.
	Root     *finding
	Findings []finding
	Facts    []postmortem.Fact
	// Past is nil for an incident of the monitoring itself.
	Past     *pastView
	Timeline []event
	Markdown string
}

func (s *site) incident(w http.ResponseWriter, r *http.Request) {
	view, now := s.board.View(), time.Now()
	at := addressOf("incident", r.URL.Query(), "id", "range", "from", "to", "list")
	d, err := filter.Of(s.board).Get(r.Context(), at.query.Get("id"))
	if err != nil {
		s.missingIncident(w, view, at.query.Get("id"), err)
		return
	}
	if pinned(w, at, now) {
		return
	}
	list, _ := url.ParseQuery(at.query.Get("list")) // What is malformed is left out.
	page := incidentPage{
		Row: newIncidentRow(d.Incident, len(view.Clusters) > 1, now), Back: incidentsAddress(list).with("page", list.Get("page")),
		Facts: postmortem.Facts(d.Incident, now), Timeline: toned(d.Timeline), Markdown: postmortem.Markdown(d, now),
	}
	noun := phrase.Groups
	if d.Vhost != "" {
		noun = phrase.Queues
	}
	clusters, cluster := view.Clusters, view.Cluster(d.Cluster)
	if cluster != nil {
		clusters = []board.Cluster{*cluster}
	}
	page.frame = s.frame(shown(page.Row.Name)+": "+postmortem.Cause(d.Incident, d.Cause), noun, clusters...)
	page.Section = "incidents"

	for _, f := range d.Findings {
		shown := newFinding(f, phrase.Capital(postmortem.Cause(d.Incident, f.Cause)))
		shown.Worst, shown.Over = true, d.EndedAt != nil
		if f.Since != nil {
			shown.Began = "since " + f.Since.UTC().Format(dayAndTime)
		}
		if f.Cause == d.Cause {
			page.Root = &shown
		} else {
			page.Findings = append(page.Findings, shown)
		}
	}

	if d.Group != nil {
		id := idOf(d.Incident)
		query, _ := url.ParseQuery(id.Query()) // It was just encoded.
		if _, err := view.Find(query); err == nil {
			page.Now = "group?" + id.Query()
		}
		over, problem := periodOf(at, around(d.Incident, now), now)
		past := s.history(id, over, chartPoints)
		limit := objective{d.ObjectiveSeconds, d.ObjectiveTopic}
		t := newTimeline(over, past, cluster, limit, troubles(nil, s.incidentsOf(r.Context(), id)))
		past.Events = d.Timeline
		page.Past = new(newPastView(at, newPicker(at, over, problem, presets("Incident")...), t, past, noun, now))
	}
	render(w, http.StatusOK, "incident.html", page)
}

// around is an incident's time with some of the calm before and after it.
func around(in incident.Incident, now time.Time) period {
	end := now
	if in.EndedAt != nil {
		end = *in.EndedAt
	}
	margin := max(end.Sub(in.BeganAt)/4, time.Minute)
	p := period{to: now}
	if to := end.Add(margin); to.Before(now) {
		p.to, p.past = to.Truncate(time.Second), true
	}
	p.span = max(p.to.Sub(in.BeganAt.Add(-margin).Truncate(time.Second)), shortestSpan)
	return p
}

func (s *site) missingIncident(w http.ResponseWriter, view *board.View, id string, why error) {
	page, status := missingPage{Name: shown(id)}, http.StatusNotFound
	title, details := "There is no such incident", "It may be older than the store keeps, or of a cluster that is no longer watched."
	if !errors.Is(why, incident.ErrNotFound) {
		title, details = "The incident could not be read", phrase.Sentence(phrase.Capital(why.Error()))
		status = http.StatusServiceUnavailable
	}
	page.frame, page.Details = s.frame(title, phrase.NounFor(view.Report.Groups), view.Clusters...), details
	page.Section = "incidents"
	render(w, status, "missing.html", page)
}
