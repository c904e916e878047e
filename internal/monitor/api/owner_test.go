package api

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/report"
)

func TestAMisspeltOwnerIsNotAnEmptyList(t *testing.T) {
	t.Parallel()
	var b board.Board
	b.Watch(board.Watched{Name: "default", Interval: time.Hour})
	expect := func(owner string, status int, phrase string) {
		t.Helper()
		for _, route := range []string{"groups", "incidents", "overruns"} {
			w := httptest.NewRecorder()
			Handler(&b).ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/api/v1/"+route+"?owner="+owner, nil))
			if w.Code != status || !strings.Contains(w.Body.String(), phrase) {
				t.Errorf("%s of %s: %d %s", route, owner, w.Code, w.Body)
			}
		}
	}
	groups := []report.Group{{Cluster: "default", Name: "billing", Team: report.Team{Owner: "payments"}, Status: report.OK}}
	b.Publish("default", &report.Report{ObservedAt: time.Now(), Groups: groups}, 0)
	expect("payments", http.StatusOK, "")
	expect("paymnets", http.StatusBadRequest, "did you mean payments?")

	dark := []report.Problem{{Cluster: "default", Kind: report.Unreachable, Message: "no broker answers"}}
	b.Publish("default", &report.Report{ObservedAt: time.Now(), Partial: true, Problems: dark}, 0)
	expect("search", http.StatusOK, "") // Its groups may be among those that cannot be seen.
}
