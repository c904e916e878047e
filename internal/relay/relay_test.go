package relay_test

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/consume/failure"
	"github.com/headway/headway/internal/relay"
)

func service(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func nobody(t *testing.T) string {
	t.Helper()
	return "unix:" + filepath.Join(t.TempDir(), "none")
}

func configure(config relay.Config) (*relay.Relay, error) {
	config.ContentType = "text/plain"
	config.Connections = 4
	config.Logger = slog.New(slog.DiscardHandler)
	config.AbandonAfter = cmp.Or(config.AbandonAfter, time.Minute)
	config.Getenv = func(name string) string {
		return map[string]string{"TOKEN": "hunter2", "BROKEN": "hunter2\r\nX: y"}[name]
	}
	return relay.New(config)
}

func open(t *testing.T, config relay.Config, targets ...string) *relay.Relay {
	t.Helper()
	config.Targets = targets
	r, err := configure(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

func to(t *testing.T, targets ...string) *relay.Relay {
	t.Helper()
	return open(t, relay.Config{}, targets...)
}

var order = &headway.Record{Topic: "orders", Partition: 2, Offset: 7, Attempt: 1, Key: []byte("k"), Value: []byte("v")}

func outcome(err error) string {
	if err == nil {
		return "done"
	}
	f := failure.Classify(err)
	name := map[failure.Kind]string{failure.Permanent: "permanent", failure.Unavailable: "unavailable", failure.Unknown: "unknown"}[f.Kind]
	if f.After > 0 {
		name += " " + f.After.Round(time.Minute/2).String()
	}
	return name
}

func TestWhatEachStatusMeans(t *testing.T) {
	var calls atomic.Int64
	r := to(t, service(t, func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		body, _ := io.ReadAll(r.Body)
		status, retryAfter, _ := strings.Cut(string(body), " ")
		code, _ := strconv.Atoi(status)
		w.Header().Set("Retry-After", retryAfter)
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(code)
	}))
	if err := r.Handle(t.Context(), &headway.Record{Value: []byte("200")}); err != nil || calls.Swap(0) != 1 {
		t.Fatal(err)
	}
	for want, replies := range map[string][]string{
		"done": {"200", "202", "204"}, "permanent": {"400", "413", "422"},
		"unavailable":      {"301", "302", "307", "401", "405", "429", "503", "503 soon", "503 -1", "503 NaN"},
		"unavailable 1m0s": {"429 60", "503 " + time.Now().Add(time.Minute).UTC().Format(http.TimeFormat)},
		"unavailable 5m0s": {"503 99999999999999999999"},
		"unknown":          {"403", "404", "409", "500", "500 60", "502", "504"},
	} {
		for _, reply := range replies {
			if got := outcome(r.Handle(t.Context(), &headway.Record{Value: []byte(reply)})); got != want || calls.Swap(0) != 1 {
				t.Errorf("%s is %s, want %s after one call", reply, got, want)
			}
		}
	}
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	untrusted.StartTLS()
	defer untrusted.Close()
	for _, target := range []string{nobody(t), untrusted.URL} {
		if got := outcome(to(t, target).Handle(t.Context(), order)); got != "unavailable" {
			t.Errorf("%s is %s", target, got)
		}
	}
}

func TestAServiceThatMisbehavesFinishesNothing(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"no whole reply: EOF": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"unexpected EOF":      func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9") },
		"past 16 MiB": func(w http.ResponseWriter, r *http.Request) {
			for chunk := make([]byte, 1<<16); r.Context().Err() == nil; {
				_, _ = w.Write(chunk)
			}
		},
		"within --abandon-after": func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.ReadAll(r.Body)
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		},
	} {
		var config relay.Config
		if want == "within --abandon-after" {
			config.AbandonAfter = time.Second
		}
		err := open(t, config, service(t, handler)).Handle(t.Context(), order)
		if outcome(err) != "unknown" || !strings.Contains(err.Error(), want) {
			t.Errorf("got %s: %v; want %q", outcome(err), err, want)
		}
	}
}

func TestARecordArrivesIntactAndForgesNothing(t *testing.T) {
	seen := make(chan http.Header, 1)
	r := open(t, relay.Config{Forward: []string{"traceparent", "note"}, Headers: []string{"authorization: Bearer ${env:TOKEN}"}},
		service(t, func(_ http.ResponseWriter, r *http.Request) { seen <- r.Header }))
	key := []byte("a b+%\x00\xff\r\nHeadway-Offset: 1")
	record := &headway.Record{Topic: "orders", Offset: 1 << 60, Attempt: 3, Key: key, Timestamp: time.UnixMilli(5),
		Headers: []headway.Header{
			{Key: "Headway-Offset", Value: []byte("1")}, {Key: "note", Value: []byte("x\r\nAuthorization: y&z=")},
			{Key: "null"}, {Key: "a=", Value: []byte{}}, {Key: "traceparent", Value: []byte("00-1")},
		}}
	if err := r.Handle(t.Context(), record); err != nil {
		t.Fatal(err)
	}
	got := <-seen
	for name, want := range map[string]string{
		"Headway-Offset": "1152921504606846976", "Headway-Attempt": "3", "Headway-Partition": "0", "Headway-Tombstone": "true",
		"Headway-Timestamp": "5",
		"Headway-Headers":   "Headway-Offset=1&note=x%0D%0AAuthorization%3A%20y%26z%3D&null&a%3D=&traceparent=00-1",
		"Traceparent":       "00-1", "Content-Type": "", "Note": "", "Authorization": "Bearer hunter2",
	} {
		if strings.Join(got[name], "|") != want {
			t.Errorf("%s is %q, want %q", name, got[name], want)
		}
	}
	if decoded, _ := url.PathUnescape(got.Get("Headway-Key")); decoded != string(key) {
		t.Errorf("the key is %q", decoded)
	}
	if err := r.Handle(t.Context(), &headway.Record{Value: []byte{}}); err != nil {
		t.Fatal(err)
	}
	if got := <-seen; got["Headway-Key"] != nil || got["Headway-Tombstone"] != nil {
		t.Errorf("an empty value with no key has %v", got)
	}
}

func TestTargetsAreTakenInTurnPassingOverTheBusyAndTheDown(t *testing.T) {
	var tcp, unix, refusing, failing atomic.Int64
	counting := func(calls *atomic.Int64, status int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/in" {
				calls.Add(1)
			}
			w.Header().Set("Retry-After", "300")
			w.WriteHeader(status)
		}
	}
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: counting(&unix, http.StatusOK)}}
	server.Start()
	defer server.Close()
	entered, release := make(chan bool), make(chan bool)
	defer close(release)

	r := to(t, service(t, func(http.ResponseWriter, *http.Request) { entered <- true; <-release }), nobody(t),
		service(t, counting(&refusing, http.StatusServiceUnavailable))+"/in",
		service(t, counting(&failing, http.StatusInternalServerError))+"/in",
		strings.TrimPrefix(service(t, counting(&tcp, http.StatusOK)), "http://")+"/in", "unix://"+socket+":/in")
	go func() { _ = r.Handle(t.Context(), order) }()
	<-entered
	failed := 0
	for range 103 {
		if r.Handle(t.Context(), order) != nil {
			failed++
		}
	}
	if refusing.Load() != 1 || failing.Load() != 3 || failed != 3 || min(tcp.Load(), unix.Load()) < 48 {
		t.Errorf("%d failed; calls: %d refusing, %d failing, %d TCP, %d Unix",
			failed, refusing.Load(), failing.Load(), tcp.Load(), unix.Load())
	}
}

func TestABatchHasAResultForEachRecordOrNone(t *testing.T) {
	for reply, want := range map[string]string{
		"204 ": "done", "200 \n": "done", "413 ": "unknown", "503 ": "unavailable",
		`207 {"results": [{"status": 204}, {"status": 422, "error": {"code": 1}}]}`:      "done, permanent",
		`200 {"results": [{"status": 500}, {"status": 429, "retry_after_seconds": 60}]}`: "unknown, unavailable 1m0s",
		"200 OK": "done", "200 {}": "done", "200 null": "done", "200 { }\n": "done", `200 "ok"`: "done", "201 Created": "done",
		"207 ": "unknown", "207 {}": "unknown", "200 not ok": "unknown", "200 false": "unknown", "200 []": "unknown",
		`200 {"result":[{"status":500},{"status":500}]}`: "unknown", `200 {"results":null}`: "unknown",
		`200 {"results": [{"status": 200}]}`: "unknown", `200 {"results": [{"status": 422}, {}]}`: "unknown",
	} {
		err := to(t, service(t, func(w http.ResponseWriter, r *http.Request) {
			const each = `{"topic":"orders","partition":2,"offset":"7","attempt":1,"timestamp_ms":null,"key_base64":"aw==",` +
				`"value_base64":"dg==","headers":[],"ordering_key_base64":"Mi9r"}`
			if body, _ := io.ReadAll(r.Body); string(body) != `{"records":[`+each+","+each+"]}" {
				t.Errorf("the batch is %s", body)
			}
			status, _ := strconv.Atoi(reply[:3])
			w.WriteHeader(status)
			_, _ = io.WriteString(w, reply[4:])
		})).HandleBatch(t.Context(), []*headway.Record{order, order})
		got := outcome(err)
		if each, found := errors.AsType[headway.BatchError](err); found {
			got = outcome(each[0]) + ", " + outcome(each[1])
		}
		if got != want {
			t.Errorf("%s is %s, want %s", reply, got, want)
		}
	}
}

func TestSecretsAreSentAndNeverShown(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(file, []byte("\ufeffhunter2\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	address := service(t, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		http.Error(w, fmt.Sprintf("\x1b%d %s %s %s",
			len(password), r.Header.Get("X-Token"), r.URL.RawQuery, r.Header.Get("Authorization")), http.StatusForbidden)
	})
	config := relay.Config{Headers: []string{"X-Token: ${file:" + file + "}"}}
	r := open(t, config, strings.Replace(address, "//", "//ops:hunter2@", 1)+"/hunter2?key=sesame")
	err := r.Handle(t.Context(), order)
	if !strings.HasSuffix(err.Error(), "403 Forbidden") || detail(err) != `\x1b7 [hidden] [hidden] Basic [hidden]` {
		t.Errorf("got %v, and for the dead letter %q", err, detail(err))
	}

	for want, config := range map[string]relay.Config{
		"'Name: value'": {Headers: []string{"hunter2"}}, "the relay sets it": {Headers: []string{"headway-key: hunter2"}},
		"is empty": {Headers: []string{"A: hunter2 ${env:NONE}"}}, "line break": {Headers: []string{"A: ${env:BROKEN}"}},
		"${env:NAME}": {Headers: []string{"A: ${hunter2}"}}, "cannot be forwarded": {Forward: []string{"content-length"}},
		"target 1: write a URL": {Targets: []string{"ftp://a:hunter2@b"}}, "or unix:": {Targets: []string{"unix:app.sock?key=hunter2"}},
	} {
		config.Targets = append(config.Targets, address)
		if _, err := configure(config); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRecordsWhoseCallsKeepBreakingAreTriedApart(t *testing.T) {
	entered, release := make(chan bool), make(chan bool)
	r := to(t, service(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Headway-Offset") == "1" && r.Header.Get("Headway-Attempt") == "3" {
			entered <- true
			<-release
			return
		}
		panic(http.ErrAbortHandler)
	}))
	try := func(offset int64, attempt int) string {
		return outcome(r.Handle(t.Context(), &headway.Record{Offset: offset, Attempt: attempt}))
	}
	if got := try(1, 1) + try(2, 1) + try(1, 2) + try(2, 2); got != strings.Repeat("unknown", 4) {
		t.Fatal(got)
	}
	slow := make(chan string)
	go func() { slow <- try(1, 3) }()
	<-entered
	beside := try(2, 3)
	close(release)
	if healthy, alone := <-slow, try(2, 4); !strings.HasPrefix(beside, "unavailable") || healthy != "done" || alone != "unknown" {
		t.Errorf("the healthy record is %s; the other is %s beside it, and %s alone", healthy, beside, alone)
	}
}
