package rabbitmq

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/report"
)

// fakeAPI pages its queues as the broker does.
type fakeAPI struct {
	mu                sync.Mutex
	queues            []json.RawMessage
	pages, brokenPage int
	// shrinks deletes the first queue after the next page, and then gains is added at the end.
	shrinks bool
	gains   json.RawMessage
	// answers replace those of a healthy cluster, by route.
	answers map[string]answer
}

type answer struct {
	status int
	body   string
}

func (f *fakeAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	route := strings.TrimPrefix(r.URL.Path, "/api/")
	switch a, given := f.answers[route]; {
	case given:
		w.WriteHeader(a.status)
		fmt.Fprint(w, a.body)
	case route == "nodes", route == "consumers":
		fmt.Fprint(w, "[]")
	case route == "overview":
		fmt.Fprint(w, "{}")
	case route == "queues//":
		_ = json.NewEncoder(w).Encode(f.queues)
	case route == "queues":
		f.servePage(w, r)
	default:
		w.WriteHeader(http.StatusInternalServerError)
	}
}

func (f *fakeAPI) servePage(w http.ResponseWriter, r *http.Request) {
	page, _ := strconv.Atoi(r.FormValue("page"))
	size, _ := strconv.Atoi(r.FormValue("page_size"))
	if f.pages++; page == f.brokenPage || size > 500 || r.FormValue("columns") == "" {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	n := len(f.queues)
	_ = json.NewEncoder(w).Encode(map[string]any{
		"items": f.queues[(page-1)*size : min(n, page*size)], "page_count": (n + size - 1) / size, "total_count": n,
	})
	if f.shrinks {
		f.queues, f.shrinks = f.queues[1:], false
		if f.gains != nil {
			f.queues = append(f.queues, f.gains)
		}
	}
}

func (f *fakeAPI) change(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func watch(t *testing.T, api *fakeAPI) (look func() *report.Report) {
	t.Helper()
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	observer, assessor := New(Config{Address: Address{URL: server.URL}}), assess.New(assess.Settings{})
	t.Cleanup(observer.Close)
	return func() *report.Report { return assessor.Assess(observer.Observe(t.Context())) }
}

func emptyQueues(n int) *fakeAPI {
	api := new(fakeAPI)
	for i := range n {
		const queue = `{"vhost":"/","name":"q%d","consumers":1,"messages_ready":0,"messages_unacknowledged":0}`
		api.queues = append(api.queues, fmt.Appendf(nil, queue, i))
	}
	return api
}

func wantStatuses(t *testing.T, r *report.Report, ok, unknown, problems int) {
	t.Helper()
	got := map[report.Status]int{}
	for _, g := range r.Groups {
		got[g.Status]++
	}
	if got[report.OK] != ok || got[report.Unknown] != unknown || len(r.Problems) != problems {
		t.Errorf("got %v and %v, want %d ok, %d unknown and %d problems", got, r.Problems, ok, unknown, problems)
	}
}

func TestFiveThousandQueuesTakeOneRequestAPage(t *testing.T) {
	api := emptyQueues(5000)
	wantStatuses(t, watch(t, api)(), 5000, 0, 0)
	api.change(func() {
		if api.pages != 10 {
			t.Errorf("%d requests for 10 pages", api.pages)
		}
	})
}

func TestQueuesThatAListingMissesStayUnknown(t *testing.T) {
	api := emptyQueues(600)
	look := watch(t, api)
	wantStatuses(t, look(), 600, 0, 0)
	api.change(func() { api.brokenPage = 2 })
	wantStatuses(t, look(), 500, 100, 1)
	api.change(func() { api.brokenPage = 1 })
	wantStatuses(t, look(), 0, 600, 1)
	api.change(func() { api.brokenPage, api.shrinks = 0, true })
	wantStatuses(t, look(), 599, 1, 0)
	wantStatuses(t, look(), 599, 0, 0)
}

func TestAbsentCountsAreNotZero(t *testing.T) {
	for _, fields := range []string{
		`"state":"running"`,
		`"consumers":0,"messages_ready":null,"messages_unacknowledged":""`,
		`"consumers":0,"messages_ready":0,"messages_unacknowledged":0,"state":"down"`,
	} {
		queue := []byte(`{"name":"jobs","effective_policy_definition":[],` + fields + "}")
		g := watch(t, &fakeAPI{queues: []json.RawMessage{queue}})().Groups[0]
		if g.Status != report.Unknown || g.Lag.Known() || g.Scale.Replicas.Known() {
			t.Errorf("%s: %+v", fields, g)
		}
	}
}

func TestAPassingErrorOfTheListingCostsNoRound(t *testing.T) {
	api := emptyQueues(3)
	var failed atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/queues" && !failed.Swap(true) {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		api.ServeHTTP(w, r)
	}))
	defer server.Close()
	observer := New(Config{Address: Address{URL: server.URL}})
	defer observer.Close()
	if snap := observer.Observe(t.Context()); !failed.Load() || len(snap.Queues) != 3 || len(snap.Problems) > 0 {
		t.Errorf("%d queues, and problems %+v", len(snap.Queues), snap.Problems)
	}
}
