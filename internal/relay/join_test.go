package relay

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/consume/failure"
)

// A joinStage is a relay whose one target is busy, and has offered to take joined requests.
type joinStage struct {
	*Relay
	target *target
	alone  atomic.Int64
	// endCalls ends the context of every call.
	endCalls context.CancelFunc
	timeout  time.Duration
}

// stageJoin gives joined the values of each joined request. Any other request succeeds.
func stageJoin(t *testing.T, joined func(w http.ResponseWriter, values []string)) *joinStage {
	t.Helper()
	s := &joinStage{timeout: time.Hour}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Headway-Joined") == "" {
			s.alone.Add(1)
			return
		}
		body, err := io.ReadAll(r.Body)
		records, _ := unpack(t, body)
		if err != nil || r.ContentLength > 100_000 || r.Header.Get("Headway-Joined") != strconv.Itoa(len(records)) {
			t.Errorf("a joined request of %d bytes and %d records: %v", r.ContentLength, len(records), err)
		}
		var values []string
		for _, record := range records {
			values = append(values, string(record.Value))
		}
		joined(w, values)
	}))
	t.Cleanup(server.Close)
	var err error
	s.Relay, err = New(Config{
		Targets: []string{server.URL}, ContentType: "text/plain", Connections: 4, AbandonAfter: time.Minute,
		Forward: []string{"X-Tenant"}, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	s.target = s.destinations[""].all[0]
	s.target.running.Store(joinFrom)
	s.target.joiner.offered = time.Now().Add(time.Hour)
	return s
}

// together hands over records that are all ready at once, and returns where each one's outcome arrives.
func (s *joinStage) together(t *testing.T, values ...string) (outcomes []chan error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), s.timeout)
	s.endCalls = cancel
	j := &s.target.joiner
	// A call that is never sent keeps the others from setting off a request.
	held := &joinedCall{}
	var sent atomic.Int64
	j.waiting.calls = []*joinedCall{held}
	j.send = func(request joinedRequest) {
		request.calls = slices.DeleteFunc(request.calls, func(call *joinedCall) bool { return call == held })
		sent.Add(int64(len(request.calls)))
		s.postJoined(s.target, request)
	}
	for i, value := range values {
		outcome := make(chan error, 1)
		outcomes = append(outcomes, outcome)
		go func() {
			outcome <- s.Handle(ctx, &headway.Record{Topic: "t", Offset: int64(i), Attempt: 1, Value: []byte(value)})
		}()
		for queued := 0; queued <= i; time.Sleep(100 * time.Microsecond) {
			j.mu.Lock()
			queued = len(j.waiting.calls) + int(sent.Load())
			if slices.Contains(j.waiting.calls, held) {
				queued--
			}
			j.mu.Unlock()
		}
	}
	go j.flush()
	return outcomes
}

func sendResult(w http.ResponseWriter, line string) {
	w.Header().Set("Content-Type", resultsType)
	_, _ = io.WriteString(w, line+"\n")
	_ = http.NewResponseController(w).Flush()
}

func TestJoinedRecordsEachEndWithTheirOwnAnswer(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	s := stageJoin(t, func(w http.ResponseWriter, _ []string) {
		sendResult(w, `{"index":1,"status":204,"duration_ms":15e-2}`)
		sendResult(w, `{"status":204}`+"\n"+`{"index":0}`+"\n"+`{"index":9,"status":204}`+"\nnonsense\n"+`{"index":1,"status":500}`)
		sendResult(w, `{"status": 503, "index": 2, "retry_after_seconds": 7}`)
		<-release
		sendResult(w, `{"index":0,"status":422,"error":"no such customer"}`)
	})
	outcomes := s.together(t, "slow", "good", "busy", "forgotten")
	if err := <-outcomes[1]; err != nil {
		t.Errorf("beside a slow record, a good one gives %v", err)
	}
	if err := <-outcomes[2]; err == nil || failure.Classify(err).Kind != failure.Unavailable {
		t.Errorf("503 gives %v", err)
	}
	if len(outcomes[0])+len(outcomes[3]) > 0 {
		t.Error("a call ended with no answer, while its request ran")
	}
	close(release)
	if err := <-outcomes[0]; err == nil || failure.Classify(err).Kind != failure.Permanent {
		t.Errorf("422 gives %v", err)
	}
	if err := <-outcomes[3]; err == nil || !failure.Classify(err).NotCounted {
		t.Errorf("a record with no result gives %v", err)
	}
}

func TestAJoinedRequestThatIsNotUnderstoodIsSentAgainRecordByRecord(t *testing.T) {
	t.Parallel()
	for _, status := range []int{200, 204, 400, 404, 413, 415, 422, 500, 503} {
		s := stageJoin(t, func(w http.ResponseWriter, _ []string) { w.WriteHeader(status) })
		for _, outcome := range s.together(t, "a", "b", "c") {
			if err := <-outcome; err != nil {
				t.Errorf("after %d, a record gives %v", status, err)
			}
		}
		s.target.joiner.heard(true, 0)
		if alone, open := s.alone.Load(), s.target.joiner.open(time.Now()); alone != 3 || open {
			t.Errorf("after %d, %d of 3 records were sent alone, and joining goes on: %v", status, alone, open)
		}
	}
}

// Its partition's next owner may already be at work on the key.
func TestACallThatEndedInAJoinedRequestIsNotSentAgain(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	s := stageJoin(t, func(http.ResponseWriter, []string) { <-release })
	outcomes := s.together(t, "a", "b")
	s.endCalls()
	close(release)
	for _, outcome := range outcomes {
		if err := <-outcome; err == nil || failure.Classify(err).Kind != failure.Unavailable {
			t.Errorf("a record gives %v", err)
		}
	}
	if s.alone.Load() > 0 {
		t.Errorf("%d records were sent again", s.alone.Load())
	}
}

func TestAJoinedCallThatOutlastsItsTimeoutIsNotedAndKeepsItsKey(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	s := stageJoin(t, func(w http.ResponseWriter, _ []string) {
		<-release
		sendResult(w, `{"index":0,"status":204}`+"\n"+`{"index":1,"status":204}`)
	})
	s.timeout = time.Second
	outcomes := s.together(t, "a", "b")
	for giveUp := time.Now().Add(time.Minute); !s.health.overdue.several.Load() && time.Now().Before(giveUp); {
		time.Sleep(time.Millisecond)
	}
	if overdue, ended := s.health.overdue.several.Load(), len(outcomes[0])+len(outcomes[1]); !overdue || ended > 0 {
		t.Errorf("past the timeout, overdue is %v and %d calls have ended", overdue, ended)
	}
	close(release)
	for _, outcome := range outcomes {
		if err := <-outcome; err != nil {
			t.Errorf("a late answer gives %v", err)
		}
	}
}

func TestAJoinedRequestThatMeetsOverloadBacksOff(t *testing.T) {
	t.Parallel()
	for status, retryAfter := range map[int]string{429: "", 503: "7", 502: "", 504: ""} {
		s := stageJoin(t, func(w http.ResponseWriter, _ []string) {
			w.Header().Set("Retry-After", retryAfter)
			w.WriteHeader(status)
		})
		for _, outcome := range s.together(t, "a", "b") {
			err := <-outcome
			if err == nil || (failure.Classify(err).Kind != failure.Unavailable && !failure.Classify(err).NotCounted) {
				t.Errorf("after %d, a record gives %v", status, err)
			}
		}
		if s.alone.Load() > 0 {
			t.Errorf("after %d, %d records were sent again at once", status, s.alone.Load())
		}
	}
}

func TestAResultThatIsCutOffIsNoSuccess(t *testing.T) {
	t.Parallel()
	const line = `{"index":0,"status":204,"duration_ms":15e-2}`
	for cut := range len(line) {
		if result := parseResult([]byte(line[:cut])); result.Index >= 0 {
			t.Errorf("%s gives %+v", line[:cut], result)
		}
	}
}

func TestAJoinedRequestThatBreaksCountsAgainstNoRecord(t *testing.T) {
	t.Parallel()
	s := stageJoin(t, func(http.ResponseWriter, []string) { panic(http.ErrAbortHandler) })
	for _, outcome := range s.together(t, "a", "b") {
		if err := <-outcome; err == nil || !failure.Classify(err).NotCounted {
			t.Errorf("a record gives %v", err)
		}
	}
}

func TestJoinedRequestsStayUnderTheBodyLimitOfExpress(t *testing.T) {
	t.Parallel()
	s := stageJoin(t, func(w http.ResponseWriter, values []string) {
		for i := range values {
			sendResult(w, fmt.Sprintf(`{"index":%d,"status":200}`, i))
		}
	})
	for _, outcome := range s.together(t, slices.Repeat([]string{strings.Repeat("x", largestJoined)}, 30)...) {
		if err := <-outcome; err != nil {
			t.Error(err)
		}
	}
	if s.alone.Load() > 0 {
		t.Errorf("%d records went alone", s.alone.Load())
	}
}

func TestRecordsThatNeedARequestOfTheirOwnAreNotJoined(t *testing.T) {
	t.Parallel()
	s := stageJoin(t, nil)
	const trace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	for name, record := range map[string]*headway.Record{
		"a retry":      {Attempt: 2},
		"large":        {Attempt: 1, Value: make([]byte, largestJoined+1)},
		"many headers": {Attempt: 1, Headers: make([]headway.Header, mostJoinedHeaders+1)},
		"traced":       {Attempt: 1, Headers: []headway.Header{{Key: "traceparent", Value: []byte(trace)}}},
		"forwarded":    {Attempt: 1, Headers: []headway.Header{{Key: "x-tenant", Value: []byte("acme")}}},
	} {
		if s.joinable(record) {
			t.Errorf("%s is joined", name)
		}
	}
	if !s.joinable(&headway.Record{Attempt: 1, Headers: []headway.Header{{Key: "type", Value: []byte("order")}}}) {
		t.Error("an ordinary record is not joined")
	}
}

func TestOnlyTheTargetsThatOfferGetJoinedRequests(t *testing.T) {
	t.Parallel()
	var joined [2]atomic.Int64
	var urls []string
	for i, offer := range []string{"", "joined"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(5 * time.Millisecond)
			w.Header().Set("Headway-Accept", offer)
			n, _ := strconv.Atoi(r.Header.Get("Headway-Joined"))
			joined[i].Add(int64(n))
			for index := range n {
				sendResult(w, fmt.Sprintf(`{"index":%d,"status":200}`, index))
			}
		}))
		t.Cleanup(server.Close)
		urls = append(urls, server.URL)
	}
	r, err := New(Config{Targets: urls, ContentType: "text/plain", Connections: 128, AbandonAfter: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	var callers sync.WaitGroup
	deadline := time.Now().Add(time.Minute)
	for range 128 {
		callers.Go(func() {
			for joined[1].Load() < 500 && time.Now().Before(deadline) {
				if err := r.Handle(t.Context(), &headway.Record{Attempt: 1}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	callers.Wait()
	if joined[0].Load() > 0 || joined[1].Load() < 500 {
		t.Errorf("joined records: %d with no offer, and %d with one", joined[0].Load(), joined[1].Load())
	}
}

func TestTheMostCallsRiseOnlyWhileEveryTargetOffersAndIsQuick(t *testing.T) {
	t.Parallel()
	var set []int
	w := width{most: mostJoined, set: func(most int) { set = append(set, most) }}
	w.heard(true, slowCall)
	if len(set) > 0 {
		t.Errorf("a slow service gets %v", set)
	}
	for _, offers := range []bool{true, true, false, true, false} {
		w.heard(offers, time.Millisecond)
	}
	if want := []int{mostJoined, 256}; !slices.Equal(set, want) {
		t.Errorf("the most calls were %v, want %v", set, want)
	}
}
