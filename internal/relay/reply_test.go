package relay_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/backoff"
	"github.com/headway/headway/internal/consume/failure"
	"github.com/headway/headway/internal/relay"
)

// detail is what an error adds to a dead letter.
func detail(err error) string {
	if detailed, found := errors.AsType[*failure.DetailedError](err); found {
		return detailed.Detail
	}
	return ""
}

func TestACallOutlastsItsContextUntilItIsAnswered(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	release, result := make(chan bool), make(chan error)
	r := to(t, service(t, func(http.ResponseWriter, *http.Request) { <-release }))
	go func() { result <- r.Handle(ctx, order) }()
	stats := &headway.Stats{Handled: 1, Running: 1}
	for !strings.Contains(r.NotReady(stats), "--timeout") {
		select {
		case err := <-result:
			close(release)
			t.Fatalf("the call ended before its answer: %v", err)
		case <-time.After(10 * time.Millisecond):
		}
	}
	close(release)
	if err := <-result; err != nil || r.NotReady(stats) != "" {
		t.Errorf("the late answer gave %v, and left the trouble %q", err, r.NotReady(stats))
	}
}

func TestARejectionIsBelievedOnlyOfATargetThatHasAcceptedAValue(t *testing.T) {
	byKey := func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.Header.Get("Headway-Key"))
		w.WriteHeader(status)
	}
	r := to(t, service(t, byKey))
	for i, step := range []struct {
		status, value, want string
		ready               bool
	}{
		{"422", "v", "unknown", false}, {"400", "", "unknown", false}, {"413", "v", "unknown", false},
		{"204", "", "done", false}, {"422", "", "permanent", false}, {"422", "v", "unknown", false},
		{"204", "v", "done", true}, {"422", "v", "permanent", true},
	} {
		got := outcome(r.Handle(t.Context(), &headway.Record{Key: []byte(step.status), Value: []byte(step.value)}))
		if trouble := r.NotReady(&headway.Stats{Handled: 1, BufferedRecords: 1}); got != step.want || (trouble == "") != step.ready {
			t.Errorf("step %d, %+v, is %s with the trouble %q", i, step, got, trouble)
		}
	}

	r = to(t, service(t, func(http.ResponseWriter, *http.Request) {}), service(t, byKey))
	for range 6 {
		if got := outcome(r.Handle(t.Context(), &headway.Record{Key: []byte("422"), Value: []byte("v")})); got == "permanent" {
			t.Fatal("one target's success made another's rejection count")
		}
	}
}

func TestARecordThatIsTooLargeOnlyAsABatchIsSentPlain(t *testing.T) {
	r := to(t, service(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); len(body) > 100_000 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
		_, _ = io.WriteString(w, "OK")
	}))
	for _, c := range []struct {
		size int
		want string
	}{{90_000, "done"}, {110_000, "permanent"}} {
		if got := outcome(r.HandleBatch(t.Context(), []*headway.Record{{Value: make([]byte, c.size)}})); got != c.want {
			t.Errorf("%d bytes are %s, want %s", c.size, got, c.want)
		}
	}
}

func TestAPlainRecordThatIsTakenForAnEmptyBatchIsNotDone(t *testing.T) {
	r := to(t, service(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Headway-Batch") != "" {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
		_, _ = io.WriteString(w, `{"results": []}`)
	}))
	if got := outcome(r.HandleBatch(t.Context(), []*headway.Record{{Value: []byte("{}")}})); got == "done" {
		t.Error("it is done")
	}
}

func TestTombstonesThatSucceedAreNoProofAgainstValues(t *testing.T) {
	r := to(t, service(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnprocessableEntity) }))
	rejection := failure.Classify(r.Handle(t.Context(), &headway.Record{Value: []byte("v")}))
	policy := failure.NewPolicy(backoff.Exponential{Min: 1, Max: 1}, failure.Limits{AfterFailures: 5, Burst: 100})
	policy.HasDestination = true
	var rejected failure.History
	for attempt := range 50 {
		for range 20 {
			policy.Succeeded(nil)
		}
		if policy.Failed(&rejected, rejection, 0, 0).Action != failure.Retry {
			t.Fatalf("it is given up at attempt %d", attempt+1)
		}
	}
}

func TestARequestCarriesTheKeyThatOrdersIt(t *testing.T) {
	value := func(r *headway.Record) []byte { return r.Value }
	none := func(*headway.Record) []byte { return nil }
	long := func(*headway.Record) []byte { return make([]byte, 1000) }
	for _, c := range []struct {
		config relay.Config
		want   string
	}{
		{relay.Config{}, "2/k"}, {relay.Config{Key: value}, "2/v"}, {relay.Config{Key: none}, "2/k"},
		{relay.Config{Ordering: headway.ByPartition}, "2/"}, {relay.Config{Ordering: headway.Unordered}, ""},
		{relay.Config{Queue: true, Key: value}, "0/v"}, {relay.Config{Queue: true, Ordering: headway.ByPartition}, "0/"},
		{relay.Config{Key: long}, "2/541b3e9daa09b20bf85fa273e5cbd3e80185aa4ec298e765db87742b70138a53"},
	} {
		r := open(t, c.config, service(t, func(_ http.ResponseWriter, r *http.Request) {
			var batch struct {
				Records []struct {
					Key []byte `json:"ordering_key_base64"`
				}
			}
			got, _ := url.PathUnescape(r.Header.Get("Headway-Ordering-Key"))
			if json.NewDecoder(r.Body).Decode(&batch) == nil {
				got = string(batch.Records[0].Key)
			}
			if got != c.want {
				t.Errorf("the ordering key is %q, want %q", got, c.want)
			}
		}))
		if err := errors.Join(r.Handle(t.Context(), order), r.HandleBatch(t.Context(), []*headway.Record{order})); err != nil {
			t.Error(err)
		}
	}
}

func TestNoErrorQuotesAReply(t *testing.T) {
	const card = "4111111111111111"
	withBody := func(status int, body string) string {
		return fmt.Sprintf("HTTP/1.1 %d %s\r\nLocation: /%[2]s\r\nContent-Length: %d\r\n\r\n%s", status, card, len(body), body)
	}
	for _, raw := range []string{
		card + "\r\n", "HTTP/1.1 " + card + "\r\n\r\n", "HTTP/1.1 200 OK\r\n" + card + "\r\n\r\n",
		"HTTP/1.1 200 OK\r\nContent-Length: x" + card + "\r\n\r\n", "HTTP/1.1 200 OK\r\nTransfer-Encoding: " + card + "\r\n\r\n",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n" + card + "\r\n\r\n",
		withBody(302, card), withBody(422, card), withBody(500, card), withBody(503, card), withBody(200, card),
		withBody(200, `{"results": [{"status": `+card+`.5}]}`), withBody(200, `{"results": [{"status": 422, "error": "`+card+`"}]}`),
	} {
		err := to(t, service(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.ReadAll(r.Body)
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, raw)
			_ = conn.Close()
		})).HandleBatch(t.Context(), []*headway.Record{order})
		if err == nil || strings.Contains(err.Error(), card) {
			t.Errorf("%q gave %v", raw, err)
		}
	}
}

func TestADeadLetterHasNoSecretHoweverItIsEscaped(t *testing.T) {
	asJSON := func(text string) string {
		quoted, _ := json.Marshal(text)
		return strings.ReplaceAll(strings.Trim(string(quoted), `"`), "/", `\/`)
	}
	address := service(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		http.Error(w, "Cannot POST "+string(body)+" today", http.StatusNotFound)
	})
	r := open(t, relay.Config{Headers: []string{"X-Token: Bearer a/b+c&d=="}},
		strings.Replace(address, "//", "//ops:pw1@", 1)+"/in/t%C3%B6k%20en99?sig=x%2By%3Cz&bare-token")
	for _, secret := range []string{"/in/tök en99", "tök en99", "x+y<z", "bare-token", "a/b+c&d==", "ops", "pw1"} {
		for _, echo := range []string{
			secret, strings.ToUpper(secret), url.QueryEscape(secret), url.PathEscape(secret), html.EscapeString(secret), asJSON(secret),
		} {
			if got := detail(r.Handle(t.Context(), &headway.Record{Value: []byte(echo)})); got != "Cannot POST [hidden] today" {
				t.Errorf("%s is kept as %q", echo, got)
			}
		}
	}
}
