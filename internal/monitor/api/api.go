// Package api serves the board as JSON. openapi.yaml describes it.
package api

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/silence"
)

//go:embed openapi.yaml
var description []byte

// request is a question, with the one view from which it is answered.
type request struct {
	*http.Request
	board *board.Board
	view  *board.View
	query url.Values
}

// route answers with a value to encode.
type route func(request) (any, error)

// These only show figures, so they need not wait for the first round to end.
const groupsPath, groupPath = "/api/v1/groups", "/api/v1/group"

var routes = map[string]route{
	groupsPath:         listGroups,
	groupPath:          getGroup,
	"/api/v1/history":  getHistory,
	"/api/v1/scale":    getScale,
	"/api/v1/pressure": getPressure,

	"/api/v1/incidents":  listIncidents,
	"/api/v1/incident":   getIncident,
	"/api/v1/postmortem": getPostMortem,
	"/api/v1/overruns":   listOverruns,

	silencesPath: listSilences,
}

// Handler serves the routes under /api/.
func Handler(b *board.Board) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if r.URL.Path == "/api/v1/openapi.yaml" {
			w.Header().Set("Content-Type", "application/yaml")
			_, _ = w.Write(description)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		r.Body = http.MaxBytesReader(w, r.Body, silence.LargestBody)
		value, err := answer(b, r)
		if text, isText := value.(markdown); isText {
			w.Header().Set("Content-Type", "text/markdown; charset=utf-8")
			_, _ = io.WriteString(w, string(text)) //nolint:gosec // It is not HTML, and nosniff holds browsers to that.
			return
		}
		if err != nil {
			w.Header().Set("Allow", allowedAt(r.URL.Path))
			w.WriteHeader(statusOf(err))
			value = map[string]string{"error": err.Error()}
		} else if _, isNew := value.(created); isNew {
			w.WriteHeader(http.StatusCreated)
		}
		_ = json.NewEncoder(w).Encode(value) // The client has gone.
	})
}

func allowedAt(path string) string {
	if path == silencesPath {
		return "GET, HEAD, POST, DELETE"
	}
	return "GET, HEAD"
}

func answer(b *board.Board, r *http.Request) (any, error) {
	respond, view := routes[r.URL.Path], b.View()
	if r.URL.Path == groupsPath || r.URL.Path == groupPath {
		view = view.WithEarly()
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	cluster := board.Scope(query).Name("cluster")
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	switch {
	case respond == nil:
		return nil, refusal{http.StatusNotFound, "there is no such route: /api/v1/openapi.yaml lists them"}
	case !reads && r.URL.Path == silencesPath:
		return changeSilences(b, r)
	case !reads:
		return nil, refusal{http.StatusMethodNotAllowed, "this route only reads: use GET"}
	case err != nil:
		return nil, refusal{http.StatusBadRequest, fmt.Sprintf("%v: percent-encode names", err)}
	case cluster != "" && view.Cluster(cluster) == nil:
		return nil, refusal{http.StatusNotFound, "there is no such cluster"}
	}
	asked := request{r, b, view, query}
	if err := checkOwner(asked); err != nil {
		return nil, err
	}
	value, err := respond(asked)
	if told, isPressure := value.(topicPressure); isPressure {
		b.Polled(pollOf(r, query, &told))
	}
	return value, err
}

type refusal struct {
	status int
	why    string
}

func (r refusal) Error() string { return r.why }

func badQuery(why error) error { return refusal{http.StatusBadRequest, why.Error()} }

func statusOf(err error) int {
	if refused, found := errors.AsType[refusal](err); found {
		return refused.status
	}
	if refused, found := errors.AsType[silence.RefusedError](err); found {
		return refused.Status
	}
	switch {
	case errors.Is(err, board.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, board.ErrUnnamed), errors.Is(err, board.ErrAmbiguous):
		return http.StatusBadRequest
	default:
		return http.StatusServiceUnavailable
	}
}

func listGroups(r request) (any, error) {
	listed, err := filterOf(r.query)
	if err != nil {
		return nil, err
	}
	scope, source := board.Scope(r.query), r.view.Report
	if cluster := r.view.Cluster(scope.Name("cluster")); cluster != nil {
		source = cluster.Report
	}
	if source.ObservedAt.IsZero() {
		return nil, errors.New("the first round has not ended yet")
	}
	list := *source
	list.Groups = slices.DeleteFunc(slices.Clone(source.Groups), func(g report.Group) bool { return !listed(&g) })
	for i := range list.Groups {
		list.Groups[i].Partitions = nil
	}
	return &list, nil
}

func getGroup(r request) (any, error) {
	g, err := r.view.Find(r.query)
	if err != nil {
		return nil, err
	}
	one := *r.view.Cluster(g.Cluster).Report
	one.Groups = []report.Group{*g}
	return &one, nil
}
