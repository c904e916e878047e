package api

import (
	"net/http"
	"slices"

	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/spelling"
)

// checkOwner refuses an owner that is known to have nothing, since the empty list for a misspelt one would be taken for calm.
func checkOwner(r request) error {
	owner, whole := board.Scope(r.query).Name("owner"), r.view.Report
	if owner == "" || whole.ObservedAt.IsZero() || whole.MayHideGroups() || r.view.StoreProblem != "" {
		return nil
	}
	var owners []string
	for i := range whole.Groups {
		if name := whole.Groups[i].Owner; name == owner {
			return nil
		} else if name != "" {
			owners = append(owners, name)
		}
	}
	if past, err := r.board.Incidents().List(r.Context(), incident.Query{Owner: owner, Limit: 1}); err != nil || len(past) > 0 {
		return err
	}
	slices.Sort(owners)
	why := "owner: no group or incident has this owner"
	if near, found := spelling.Suggest(owner, slices.Compact(owners)); found {
		why += ": did you mean " + near + "?"
	}
	return refusal{http.StatusBadRequest, why}
}
