package web

import (
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/phrase"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/silence"
)

const silencesPerPage = 50

// silencesView is some silences, and the form that adds one.
type silencesView struct {
	Rows []silenceRow
	// Form is nil where none can be added.
	Form *silenceForm
}

type silenceRow struct {
	report.Silence
	// Name is empty on its group's own page.
	Name, Href, Cluster, Vhost string
	Left                       string
	MayEnd                     bool
}

type silenceForm struct {
	// Subject names the group, in the words of a query: a browser would change a line break in a field of its own.
	Subject           string
	Duration, Comment string
	LongestComment    int
}

type silencesPage struct {
	frame
	silencesView
	Pager pager
	// ReadOnly says why none can be added or ended.
	ReadOnly string
}

// outcomePage answers a form that was refused, or that did less than was asked.
type outcomePage struct {
	frame
	Name, Back string
	Form       *silenceForm
}

func silenceRows(silences []silence.Silence, mayEnd bool) []silenceRow {
	rows := make([]silenceRow, len(silences))
	for i := range silences {
		left := max(time.Until(silences[i].EndsAt), time.Second).Round(time.Second)
		rows[i] = silenceRow{Silence: silences[i].Silence, Left: human.Duration(left), MayEnd: mayEnd}
	}
	return rows
}

func silencesOf(r *http.Request, view *board.View, id report.ID) silencesView {
	_, refusal := silence.Permit(r.Context())
	v := silencesView{Rows: silenceRows(view.Silences.Covering(id), refusal == nil)}
	if refusal == nil {
		v.Form = &silenceForm{Subject: id.Query(), Duration: "2h", LongestComment: silence.LongestComment}
	}
	return v
}

func (s *site) silences(w http.ResponseWriter, r *http.Request) {
	view := s.board.View()
	page := silencesPage{frame: s.frame("Silences", phrase.NounFor(view.Report.Groups), view.Clusters...)}
	page.Section = "silences"
	_, refusal := silence.Permit(r.Context())
	if refusal != nil {
		page.ReadOnly = refusal.Error()
	}
	var listed []silence.Silence
	listed, page.Pager = paginate(addressOf("silences", r.URL.Query(), "page"), view.Silences.All, silencesPerPage)
	page.Rows = silenceRows(listed, refusal == nil)
	for i := range listed {
		row, id := &page.Rows[i], listed[i].Subject()
		row.Name, row.Href, row.Vhost = shown(id.Name), "group?"+id.Query(), id.Vhost
		if len(view.Clusters) > 1 {
			row.Cluster = id.Cluster
		}
	}
	render(w, http.StatusOK, "silences.html", page)
}

// readForm refuses a request that may not write before it reads any of it.
func readForm(w http.ResponseWriter, r *http.Request) (author string, err error) {
	if author, err = silence.Permit(r.Context()); err != nil {
		return "", err
	}
	r.Body = http.MaxBytesReader(w, r.Body, silence.LargestBody)
	if err := r.ParseForm(); err != nil {
		return "", silence.Unreadable(err)
	}
	return author, nil
}

func (s *site) addSilence(w http.ResponseWriter, r *http.Request) {
	page := outcomePage{Back: "./"}
	author, err := readForm(w, r)
	if err != nil {
		s.answerForm(w, &page, nil, err)
		return
	}
	subject, _ := url.ParseQuery(r.PostForm.Get("subject")) // What is malformed names no group.
	asked := &silence.Request{
		Cluster: subject.Get("cluster"), Vhost: subject.Get("vhost"),
		Duration: r.PostForm.Get("duration"), Comment: r.PostForm.Get("comment"), Author: author,
	}
	if subject.Has("group") {
		id := report.ID{Cluster: asked.Cluster, Vhost: asked.Vhost, Name: subject.Get("group")}
		asked.Group, page.Name, page.Back = &id.Name, shown(id.Name), "group?"+id.Query()
		page.Form = &silenceForm{id.Query(), asked.Duration, asked.Comment, silence.LongestComment}
	}
	receipt, err := s.board.AddSilence(asked)
	s.answerForm(w, &page, receipt.Warnings, err)
}

func (s *site) endSilence(w http.ResponseWriter, r *http.Request) {
	page := outcomePage{Back: "silences"}
	if _, err := readForm(w, r); err != nil {
		s.answerForm(w, &page, nil, err)
		return
	}
	receipt, err := s.board.EndSilence(r.PostForm.Get("silence"))
	if err == nil && r.PostForm.Get("from") == "group" {
		page.Back = "group?" + receipt.Subject().Query()
	}
	s.answerForm(w, &page, receipt.Warnings, err)
}

// answerForm leads back if there is nothing to say. The address is relative, as every link is.
func (s *site) answerForm(w http.ResponseWriter, page *outcomePage, warnings []string, err error) {
	if err == nil && len(warnings) == 0 {
		w.Header().Set("Location", page.Back)
		w.WriteHeader(http.StatusSeeOther)
		return
	}
	view, status := s.board.View(), http.StatusOK
	page.frame = s.frame("Done, with a warning", phrase.NounFor(view.Report.Groups), view.Clusters...)
	page.Section, page.Still = "silences", true
	if refusal, refused := errors.AsType[silence.RefusedError](err); refused {
		page.Title, status = "Nothing was changed", refusal.Status
		page.Notices = []notice{{Tone: bad, Title: "Refused", Message: refusal.Why}}
	} else {
		page.Form = nil
	}
	for _, warning := range warnings {
		page.Notices = append(page.Notices, notice{Tone: warn, Title: "Warning", Message: warning})
	}
	render(w, status, "outcome.html", page)
}

// quietMark says in a few words what a group does not send, if anything.
func quietMark(g *report.Group) string {
	if g.Silenced() && g.Alerts != report.NoAlerts {
		return "silenced until " + g.Silence.EndsAt.UTC().Format("Jan 2, 15:04 MST")
	}
	return quietness(g.Alerts)
}
