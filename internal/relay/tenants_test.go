package relay_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/consume/failure"
	"github.com/headway/headway/internal/relay"
)

func byKey(r *headway.Record) string { return string(r.Key) }

func ofTenant(name, topic string, attempt int) *headway.Record {
	return &headway.Record{Topic: topic, Offset: int64(name[0]), Attempt: attempt, Key: []byte(name), Value: []byte("v")}
}

func TestATenantsRefusalRestsNoTargetForTheOthers(t *testing.T) {
	url := service(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Headway-Key") == "down" {
			w.Header().Set("Retry-After", "300")
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	r := open(t, relay.Config{Tenant: byKey}, url, nobody(t))
	for range 10 {
		if r.Handle(t.Context(), ofTenant("down", "t", 1)) == nil {
			t.Fatal("the refusal is lost")
		}
		for range 2 {
			if err := r.Handle(t.Context(), ofTenant("up", "t", 1)); err != nil {
				t.Fatalf("the target that works was passed over: %v", err)
			}
		}
	}
}

func TestATargetThatFailsManyTenantsRestsForAll(t *testing.T) {
	var calls atomic.Int64
	sick := service(t, func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.WriteHeader(http.StatusInternalServerError)
	})
	r := open(t, relay.Config{Tenant: byKey}, sick, service(t, func(http.ResponseWriter, *http.Request) {}))
	began := time.Now()
	for _, name := range "abcdefghijklmnopqrstuvwxyz" {
		_ = r.Handle(t.Context(), ofTenant(string(name), "t", 1))
	}
	if most := 3 + int64(time.Since(began).Seconds()); calls.Load() > most {
		t.Errorf("it got %d calls, want at most %d", calls.Load(), most)
	}
}

func TestOneTenantsSuccessOnARouteIsNoProofForAnother(t *testing.T) {
	url := service(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/refunds" && r.Header.Get("Headway-Key") == "down" && r.Header.Get("Headway-Offset") != "0" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	r := open(t, relay.Config{Tenant: byKey, Routes: map[string][]string{"refunds": {url + "/refunds"}}}, url)
	blamedAfter := func(attempt int, successes ...*headway.Record) bool {
		for _, record := range successes {
			if err := r.Handle(t.Context(), record); err != nil {
				t.Fatal(err)
			}
		}
		return !failure.Classify(r.Handle(t.Context(), ofTenant("down", "refunds", attempt))).NotCounted
	}
	for attempt := 1; attempt < 4; attempt++ {
		if blamedAfter(attempt, ofTenant("up", "refunds", 1), ofTenant("down", "orders", 1)) {
			t.Errorf("attempt %d counts, though the tenant has had no success on the route", attempt)
		}
	}
	own := ofTenant("down", "refunds", 1)
	own.Offset = 0
	if !blamedAfter(4, own) {
		t.Error("a failure does not count after the tenant's own success")
	}
}

func TestARoutesRefusalOfABatchIsLaidOnlyOnItsTenant(t *testing.T) {
	url := service(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); bytes.Contains(body, []byte(`"offset":"100"`)) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	r := open(t, relay.Config{Tenant: byKey, Routes: map[string][]string{"refunds": {url}}}, url)
	batch := []*headway.Record{ofTenant("a", "orders", 1), ofTenant("b", "refunds", 1), ofTenant("down", "refunds", 1)}
	if failures, _ := errors.AsType[headway.BatchError](r.HandleBatch(t.Context(), batch)); len(failures) != 1 || failures[2] == nil {
		t.Errorf("the failures are %v", failures)
	}
}

func TestOneTenantsTroubleLeavesTheRelayReady(t *testing.T) {
	r := open(t, relay.Config{Tenant: byKey}, service(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Headway-Topic") == "bad" {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	stats := &headway.Stats{Handled: 1, Held: 1}
	_ = r.Handle(t.Context(), ofTenant("a", "good", 1))
	for range 20 {
		_ = r.Handle(t.Context(), ofTenant("a", "bad", 1))
	}
	if why := r.NotReady(stats); why != "" {
		t.Errorf("for one tenant, %s", why)
	}
	_ = r.Handle(t.Context(), ofTenant("b", "bad", 1))
	if r.NotReady(stats) == "" {
		t.Error("it is ready while every tenant is rejected")
	}
}

func TestATenantsHangingSuspectKeepsNoOtherWaiting(t *testing.T) {
	hanging, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	r := open(t, relay.Config{Tenant: byKey}, service(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Headway-Attempt") != "3" {
			panic(http.ErrAbortHandler)
		}
		if r.Header.Get("Headway-Key") == "hangs" {
			close(hanging)
			<-release
		}
	}))
	for attempt := 1; attempt < 3; attempt++ {
		_ = r.Handle(t.Context(), ofTenant("hangs", "t", attempt))
		_ = r.Handle(t.Context(), ofTenant("up", "t", attempt))
	}
	ctx, end := context.WithCancel(t.Context())
	go func() { _ = r.Handle(ctx, ofTenant("hangs", "t", 3)) }()
	<-hanging
	end()
	if err := r.Handle(t.Context(), ofTenant("up", "t", 3)); err != nil {
		t.Errorf("the other tenant's record got %v", err)
	}
	if got := failure.Classify(r.Handle(t.Context(), ofTenant("hangs", "t", 3))); got.Kind == failure.Unknown {
		t.Errorf("a second suspect of the tenant was sent: %+v", got)
	}
}
