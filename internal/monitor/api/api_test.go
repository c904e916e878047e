package api

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
	"github.com/headway/headway/internal/names"
)

// client checks every answer against the description.
type client struct {
	*testing.T
	board *board.Board
	spec  *openapi3.T
}

func watch(t *testing.T, clusters ...string) client {
	t.Helper()
	spec, err := openapi3.NewLoader().LoadFromData(description)
	if err == nil {
		err = spec.Validate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, schema := range spec.Components.Schemas {
		forbidOthers(schema)
	}
	var watched []board.Watched
	for _, name := range clusters {
		watched = append(watched, board.Watched{Name: name, Interval: time.Second})
	}
	c := client{t, new(board.Board), spec}
	c.board.Watch(watched...)
	return c
}

// forbidOthers makes an undescribed field an error, which for users it must not be.
func forbidOthers(schema *openapi3.SchemaRef) {
	if schema == nil {
		return
	}
	if len(schema.Value.Properties) > 0 {
		schema.Value.WithoutAdditionalProperties()
	}
	forbidOthers(schema.Value.Items)
	for _, property := range schema.Value.Properties {
		forbidOthers(property)
	}
}

func (c client) publish(cluster string, groups ...string) {
	r := &report.Report{ObservedAt: time.Now(), Groups: []report.Group{}}
	for _, raw := range groups {
		r.Groups = append(r.Groups, report.Group{
			Cluster: cluster, Name: names.Escape(raw), Status: report.OK, Counts: report.Counts{Lag: maybe.Of[int64](7)},
			Findings: []report.Finding{}, Partitions: []report.Partition{{Topic: "orders"}},
		})
	}
	c.board.Publish(cluster, r, 0)
}

func (c client) get(target string, status int) string {
	c.Helper()
	request, response := httptest.NewRequestWithContext(c.Context(), http.MethodGet, target, nil), httptest.NewRecorder()
	Handler(c.board).ServeHTTP(response, request)
	var body any
	var err error
	medium, _, _ := strings.Cut(response.Header().Get("Content-Type"), ";")
	if body = response.Body.String(); medium == "application/json" {
		err = json.Unmarshal(response.Body.Bytes(), &body)
	}
	if err != nil || response.Code != status {
		c.Fatalf("%s: %d, want %d: %s", target, response.Code, status, response.Body)
	}
	described := c.spec.Paths.Find(request.URL.Path).Get.Responses.Status(status).Value
	if err := described.Content.Get(medium).Schema.Value.VisitJSON(body); err != nil {
		c.Errorf("%s breaks the description: %v", target, err)
	}
	return response.Body.String()
}

func (c client) groups(target string) []report.Group {
	c.Helper()
	var r report.Report
	if err := json.Unmarshal([]byte(c.get(target, http.StatusOK)), &r); err != nil {
		c.Fatal(err)
	}
	return r.Groups
}

// fill sets every field, so that none is left out of the JSON.
func fill(v reflect.Value) {
	switch known, isMaybe := reflect.TypeAssert[json.Unmarshaler](v.Addr()); {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Now()))
	case isMaybe:
		_ = known.UnmarshalJSON([]byte("1"))
	case v.Type() == reflect.TypeFor[*report.Peek](): // Only explain peeks.
	case v.Kind() == reflect.Map: // None is in the JSON.
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field)
		}
	case v.Kind() == reflect.String:
		v.SetString("x")
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

func TestTheDescriptionHasEveryRouteAndField(t *testing.T) {
	c := watch(t, "x")
	served := slices.Sorted(maps.Keys(routes))
	if described := slices.Sorted(maps.Keys(c.spec.Paths.Map())); !slices.Equal(described, served) {
		t.Fatalf("described %v, served %v", described, served)
	}
	var full report.Report
	fill(reflect.ValueOf(&full).Elem())
	c.board.Publish("x", &full, 0)
	var d incident.Detail
	fill(reflect.ValueOf(&d).Elem())
	c.board.Incidents().Put(saved.Cluster{Name: "x"}, d)
	queries := map[string]string{"/api/v1/pressure": "topic=x", "/api/v1/incident": "id=x", "/api/v1/postmortem": "id=x"}
	for _, route := range served {
		c.get(route+"?group=x&"+queries[route], http.StatusOK)
	}
}

func TestOddNamesAreDistinctAndAddressable(t *testing.T) {
	odd := []string{
		"eu/pay", "a#b", "me@svc", `x"y`, "a%2Fb", "a/b", "$Default", "a\nb", "g\xff", "g\xfe", `g\xff`, "<b>", "a b", "a+b", "a;b", "",
	}
	c := watch(t, "default")
	c.publish("default", odd...)
	for i, listed := range c.groups("/api/v1/groups") {
		got := c.groups("/api/v1/group?group=" + url.QueryEscape(listed.Name))
		if listed.Partitions != nil || len(got) != 1 || names.Unescape(got[0].Name) != odd[i] || len(got[0].Partitions) != 1 {
			t.Errorf("%q is listed as %+v, and in full is %+v", odd[i], listed, got)
		}
	}
}

func TestAnAmbiguousNameIsRefused(t *testing.T) {
	c := watch(t, "eu", "us")
	c.publish("eu", "billing", "search")
	c.publish("us", "billing")
	if body := c.get("/api/v1/group?group=billing", http.StatusBadRequest); !strings.Contains(body, "cluster=us") {
		t.Errorf("the choices are missing from %s", body)
	}
	if got := c.groups("/api/v1/group?group=billing&cluster=us"); got[0].Cluster != "us" {
		t.Errorf("got %+v", got)
	}
	if got := c.groups("/api/v1/groups?cluster=us"); len(got) != 1 {
		t.Errorf("got %+v", got)
	}
	c.get("/api/v1/history?group=search", http.StatusOK)
	c.get("/api/v1/history?group=search&range=soon", http.StatusBadRequest)
	c.get("/api/v1/group", http.StatusBadRequest)
	c.get("/api/v1/group?group=%zz", http.StatusBadRequest)
	c.get("/api/v1/group?group=nobody", http.StatusNotFound)
	c.get("/api/v1/groups?cluster=moon", http.StatusNotFound)
}

func TestARefusalBeforeTheFirstRoundSaysToWait(t *testing.T) {
	c := watch(t, "eu", "us")
	c.board.Publish("us", &report.Report{ObservedAt: time.Now(), Partial: true, Problems: []report.Problem{{Kind: report.Stale}}}, 0)
	for cluster, waits := range map[string]bool{"eu": true, "us": false} {
		answer := c.get("/api/v1/scale?group=billing&cluster="+cluster, http.StatusServiceUnavailable)
		if strings.Contains(answer, "first round") != waits {
			t.Errorf("%s: %s", cluster, answer)
		}
	}
}

func TestWhatIsNotKnownIsNeverHealthyOrAbsent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := watch(t, "default")
		c.get("/api/v1/groups", http.StatusServiceUnavailable)
		c.get("/api/v1/group?group=billing", http.StatusServiceUnavailable)
		c.publish("default", "billing")
		time.Sleep(10 * time.Second)
		if g := c.groups("/api/v1/groups")[0]; g.Status != report.OK {
			t.Errorf("after 10 s: %+v", g)
		}
		time.Sleep(time.Millisecond)
		if g := c.groups("/api/v1/group?group=billing")[0]; g.Status != report.Unknown || g.Lag.Known() {
			t.Errorf("when stale: %+v", g)
		}
		c.get("/api/v1/scale?group=billing", http.StatusServiceUnavailable)
		c.get("/api/v1/group?group=newer", http.StatusServiceUnavailable)
		c.publish("default", "billing")
		if g := c.groups("/api/v1/groups")[0]; g.Status != report.OK {
			t.Errorf("after a new round: %+v", g)
		}
	})
}
