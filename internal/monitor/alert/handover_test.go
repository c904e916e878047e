package alert

import (
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/headway/headway/internal/monitor/saved"
	"github.com/headway/headway/internal/store"
)

func TestTheLeaderClosesWhatOnlyAnotherCopyAnnounced(t *testing.T) {
	withStore(t, func(t *testing.T, r *rig) {
		r.rounds(10, of(stalled("billing")))
		first := r.wantMessages("opened 1")
		h, err := saved.Decode[Handover](1, saved.Encode(1, LeftOpen(r.store, home)))
		if err != nil || len(h.Incidents) != 1 {
			t.Fatalf("handed over %+v, %v after %+v", h, err, first)
		}

		r.store = store.Open(store.Config{Retention: store.DefaultRetention}, slog.New(slog.DiscardHandler))
		defer r.store.Close()
		r.restart(time.Second)
		r.rounds(1, of(healthy("billing")))
		if r.alerter.TakeUp(t.Context(), Handover{Home: saved.Cluster{Name: home.Name, Identity: "another"}, Incidents: h.Incidents}) {
			t.Error("took up the incidents of another cluster")
		}
		for range 2 {
			if !r.alerter.TakeUp(t.Context(), h) {
				t.Fatal("it was not taken up")
			}
		}
		r.rounds(20, of(stalled("billing")))
		r.wantMessages()
		r.rounds(60, of(healthy("billing")))
		r.wantMessages("closed 1")
	})
}

func TestTheLeaderSendsAClosingThatAnotherCopyStillOwed(t *testing.T) {
	withStore(t, func(t *testing.T, r *rig) {
		r.rounds(10, of(stalled("billing")))
		r.wantMessages("opened 1")
		r.answerWith(func(*http.Request) (*http.Response, error) { return answer(http.StatusServiceUnavailable, nil), nil })
		r.rounds(15, of(healthy("billing")))
		h := LeftOpen(r.store, home)
		if len(h.Incidents) != 0 || h.Empty() {
			t.Fatalf("handed over %+v, want only a debt", h)
		}

		r.store = store.Open(store.Config{Retention: store.DefaultRetention}, slog.New(slog.DiscardHandler))
		defer r.store.Close()
		r.restart(time.Second)
		r.answerWith(nil)
		r.rounds(1, of(healthy("billing")))
		r.alerter.TakeUp(t.Context(), h)
		r.rounds(5, of(healthy("billing")))
		r.wantMessages("closed 1")
		if left := LeftOpen(r.store, home); !left.Empty() {
			t.Errorf("%+v is still owed", left)
		}
	})
}
