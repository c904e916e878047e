package cli

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/crypto/bcrypt"
)

var controlRoutes = []string{"release", "pause", "resume", "rate"}

// wantControl posts to a route, with headers in pairs.
func (r *running) wantControl(route, body string, status int, phrase string, headers ...string) {
	r.t.Helper()
	request, _ := http.NewRequestWithContext(r.t.Context(), http.MethodPost, r.url+"/api/v1/"+route, strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := r.client.Do(request)
	if err != nil {
		r.t.Fatal(err)
	}
	defer response.Body.Close()
	if text, _ := io.ReadAll(response.Body); response.StatusCode != status || !strings.Contains(string(text), phrase) {
		r.t.Errorf("%s with %.20q and %q gave %d %s, want %d %s", route, body, headers, response.StatusCode, text, status, phrase)
	}
}

func acceptAll(http.ResponseWriter, *http.Request) {}

func TestControlIsOffUnlessAskedFor(t *testing.T) {
	t.Parallel()
	r := newCluster(t).relayTo(t, acceptAll)
	for _, route := range controlRoutes {
		r.wantControl(route, "1", http.StatusForbidden, "--allow-control")
	}
	r.awaitCount("handled_records_total", 100)
}

func TestNoPageCanControlTheRelay(t *testing.T) {
	t.Parallel()
	r := newCluster(t).relayTo(t, acceptAll, "--allow-control")
	for _, route := range controlRoutes {
		for _, headers := range [][]string{
			{"Origin", "https://other.example", "Sec-Fetch-Site", "cross-site"},
			{"Origin", "null"},
			{"Sec-Fetch-Site", "same-site"},
			{"Host", "rebound.example:9481", "Origin", "http://rebound.example:9481"},
		} {
			r.wantControl(route, "1", http.StatusForbidden, "web page", headers...)
		}
		if status, _ := r.get("/api/v1/" + route); status != http.StatusMethodNotAllowed {
			t.Errorf("a GET of %s gave %d", route, status)
		}
	}
	r.wantControl("resume", "", http.StatusOK, "", "Host", "localhost:9481", "Sec-Fetch-Mode", "cors") // As Node's fetch sends.
}

func TestControlNeedsThePasswordOfTheWebConfig(t *testing.T) {
	t.Parallel()
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	if err != nil {
		t.Fatal(err)
	}
	r := newCluster(t).relayTo(t, acceptAll, "--allow-control", "--web-config", save(t, "web.yaml", "basic_auth_users: {ops: '%s'}", hash))
	for _, route := range controlRoutes {
		r.wantControl(route, "1", http.StatusUnauthorized, "")
	}
	r.url = strings.Replace(r.url, "//", "//ops:secret@", 1)
	r.wantControl("pause", "", http.StatusOK, `{"paused":true}`)
}

func TestARunningRelayIsPausedResumedAndSlowed(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	r := c.relayTo(t, acceptAll, "--allow-control")
	r.awaitCount("handled_records_total", 100)

	r.wantControl("pause", "", http.StatusOK, `{"paused":true}`)
	c.produce(t, 50, func(int) *kgo.Record { return &kgo.Record{} })
	r.awaitBody("/metrics", `limit="paused"} 1`)
	r.awaitBody("/healthz", "ok")
	r.awaitCount("handled_records_total", 100)

	for _, body := range []string{"", "fast", "-1", "5m", strings.Repeat("1", 1000)} {
		r.wantControl("rate", body, http.StatusBadRequest, "must be a rate")
	}
	r.wantControl("rate", "0", http.StatusBadRequest, "ambiguous")
	r.wantControl("rate", " 600/min\n", http.StatusOK, `{"records_per_second":10}`)
	r.wantControl("rate", "1/h", http.StatusOK, "")
	r.wantControl("resume", "", http.StatusOK, `{"paused":false}`)
	r.awaitBody("/metrics", `limit="rate_limit"} 1`)
	r.awaitCount("handled_records_total", 101)
	r.wantControl("rate", "OFF", http.StatusOK, `{"records_per_second":null}`)
	r.awaitCount("handled_records_total", 150)
}

func TestOneRequestReleasesHeldRecords(t *testing.T) {
	t.Parallel()
	var bad atomic.Bool
	c := newCluster(t)
	r := c.relayTo(t, func(w http.ResponseWriter, _ *http.Request) {
		if bad.Load() {
			w.WriteHeader(http.StatusUnprocessableEntity)
		}
	}, "--allow-control", "--dead-letter-topic", "clicks", "--dead-letter-burst", "10", "--dead-letter-per-minute", "0.001",
		"--dead-letter-per-success", "0.001%", "--max-backoff", "1h", "--min-backoff", "1h")
	r.awaitCount("handled_records_total", 100)
	r.wantControl("release", "", http.StatusOK, `{"released":0}`)
	bad.Store(true)
	c.produce(t, 50, func(int) *kgo.Record { return &kgo.Record{} })
	r.awaitCount("held_records", 40)
	r.wantControl("release", "", http.StatusOK, `{"released":40}`)
	r.awaitCount("dead_lettered_records_total", 50)
}
