package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/silence"
)

// silencesPath is the one route that also writes.
const silencesPath = "/api/v1/silences"

const silenceExample = `{"group": "billing", "duration": "2h", "comment": "why"}`

// created is an answer with the status 201.
type created struct{ silence.Receipt }

func listSilences(r request) (any, error) {
	scope, listed := board.Scope(r.query), []silence.Silence{}
	allows := func(parameter, name string) bool {
		return r.query.Get(parameter) == "" || scope.Name(parameter) == name
	}
	for _, s := range r.view.Silences.All {
		if allows("group", s.Group) && allows("cluster", s.Cluster) && (s.Vhost == "" || allows("vhost", s.Vhost)) {
			listed = append(listed, s)
		}
	}
	return map[string]any{"silences": listed}, nil
}

func changeSilences(b *board.Board, r *http.Request) (any, error) {
	if r.Method != http.MethodPost && r.Method != http.MethodDelete {
		return nil, refusal{http.StatusMethodNotAllowed, "use GET to list silences, POST to add one, or DELETE to end one"}
	}
	author, err := silence.Permit(r.Context())
	if err != nil {
		return nil, err
	}
	if r.Method == http.MethodDelete {
		ids := r.URL.Query()["id"]
		if len(ids) != 1 || ids[0] == "" {
			return nil, refusal{http.StatusBadRequest, "name one silence, as in ?id=ID: GET lists them"}
		}
		return b.EndSilence(ids[0])
	}
	asked, err := readSilence(r)
	if err != nil {
		return nil, err
	}
	asked.Author = author
	receipt, err := b.AddSilence(asked)
	return created{receipt}, err
}

// readSilence ignores the Content-Type, since `curl -d` calls JSON a form. It is the permit that keeps out other sites' forms.
func readSilence(r *http.Request) (*silence.Request, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, silence.Unreadable(err)
	}
	var asked silence.Request
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&asked)
	var why string
	switch mistyped, _ := errors.AsType[*json.UnmarshalTypeError](err); {
	case r.URL.RawQuery != "":
		why = "a POST takes no query"
	case mistyped != nil && mistyped.Field != "":
		why = mistyped.Field + " must be a string"
	case mistyped != nil || !json.Valid(body):
		why = "the body is not one JSON object"
	case err != nil:
		why = strings.TrimPrefix(err.Error(), "json: ")
	default:
		return &asked, nil
	}
	return nil, refusal{http.StatusBadRequest, why + ": send " + silenceExample + ", with cluster and vhost if need be"}
}
