package alert

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
	"github.com/headway/headway/internal/store"
)

var seeds = flag.Int("seeds", 2, "how many stories to restart at every step")

// process is all that one run of the monitor does to the world, until it is killed.
type process struct {
	*store.Store
	receivers http.RoundTripper
	killed    atomic.Bool
	// written counts the incidents' values.
	written atomic.Int64
}

func (p *process) Save(cluster saved.Cluster, changes ...saved.Change) {
	if p.killed.Load() {
		return
	}
	p.Store.Save(cluster, changes...)
	for _, c := range changes {
		if c.Kind == incidentKind {
			p.written.Add(1)
		}
	}
}

func (p *process) SaveIncident(cluster saved.Cluster, d incident.Detail) {
	if !p.killed.Load() {
		p.Store.SaveIncident(cluster, d)
	}
}

func (p *process) RoundTrip(request *http.Request) (*http.Response, error) {
	if p.killed.Load() {
		return nil, errors.New("killed")
	}
	return p.receivers.RoundTrip(request)
}

var home = saved.Cluster{Name: "default", Identity: "one"}

func withStore(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	withRig(t, func(t *testing.T, r *rig) {
		r.store = store.Open(store.Config{Retention: store.DefaultRetention}, slog.New(slog.DiscardHandler))
		defer r.store.Close()
		r.restart(0)
		test(t, r)
		r.stop()
	})
}

func (r *rig) kill(down time.Duration) {
	synctest.Wait()
	r.process.killed.Store(true)
	r.restart(down)
}

func (r *rig) incidents() (all []incident.Detail) {
	r.t.Helper()
	synctest.Wait()
	list, err := r.board.Incidents().List(context.Background(), incident.Query{})
	for i := 0; err == nil && i < len(list); i++ {
		all = append(all, incident.Detail{})
		all[i], err = r.board.Incidents().Get(context.Background(), list[i].ID)
	}
	if err != nil {
		r.t.Fatal(err)
	}
	return all
}

func (r *rig) onlyIncident() incident.Detail {
	r.t.Helper()
	all := r.incidents()
	if len(all) != 1 {
		r.t.Fatalf("got %d incidents, want one: %+v", len(all), all)
	}
	return all[0]
}

func kindsOf(d *incident.Detail) string {
	var kinds []string
	for _, e := range d.Timeline {
		kinds = append(kinds, string(e.Kind))
	}
	return strings.Join(kinds, " ")
}

func TestKillInMidIncidentRepeatsNothing(t *testing.T) {
	withStore(t, func(t *testing.T, r *rig) {
		r.rounds(6, of(stalled("a")))
		opening := r.wantMessages("opened 1")[0].Incidents[0]
		r.wantAlerts("+HeadwayGroupStalled a")
		before := r.held["HeadwayGroupStalled a"]
		clear(r.held) // Alertmanager restarts too, so nothing can be read back from it.

		r.kill(time.Minute)
		r.rounds(10, of(stalled("a")))
		r.wantMessages()
		r.wantAlerts("+HeadwayGroupStalled a")
		if after := r.held["HeadwayGroupStalled a"]; !maps.Equal(after.Labels, before.Labels) || !after.StartsAt.Equal(before.StartsAt) {
			t.Errorf("the alert was %+v, and is %+v", before, after)
		}
		r.rounds(calmRounds, of(healthy("a")))
		r.wantAlerts("-HeadwayGroupStalled a")
		closing, d := r.wantMessages("closed 1")[0].Incidents[0], r.onlyIncident()
		if closing.IncidentID != opening.IncidentID || d.ID != opening.IncidentID ||
			kindsOf(&d) != "began peak alert_opened unwatched ended" {
			t.Errorf("opened as %s, closed as %s, and recorded as %+v", opening.IncidentID, closing.IncidentID, d)
		}
	})
}

func TestMessagesThatWaitedAreDeliveredInOrder(t *testing.T) {
	withStore(t, func(_ *testing.T, r *rig) {
		r.rounds(3, of(stalled("a")))
		r.wantAlerts("+HeadwayGroupStalled a")
		r.hang("hook.test", "alertmanager.test")
		r.rounds(calmRounds, of(healthy("a")))
		r.kill(time.Minute)
		r.kill(time.Minute)
		r.answerWith(nil)
		r.rounds(30, of(healthy("a")))
		r.wantMessages("opened 1", "closed 1")
		r.wantAlerts("-HeadwayGroupStalled a")
		r.kill(0)
		r.rounds(30, of(healthy("a")))
		r.wantMessages()
	})
}

func TestWhatEndedMeanwhileIsClosedOnce(t *testing.T) {
	for outcome, after := range map[string]report.Report{"Recovered while the monitor": of(healthy("a")), "The group was deleted": of()} {
		withStore(t, func(t *testing.T, r *rig) {
			r.rounds(6, of(stalled("a")))
			r.wantMessages("opened 1")
			r.kill(time.Hour)
			back := time.Now()
			r.rounds(calmRounds, after)
			r.kill(0)
			r.rounds(calmRounds, after)
			r.wantMessages("closed 1")
			r.wantAlerts("+HeadwayGroupStalled a", "-HeadwayGroupStalled a")
			d := r.onlyIncident()
			if d.EndedAt == nil || d.EndedAt.Sub(back).Abs() > 2*interval || !strings.HasPrefix(d.Outcome, outcome) ||
				d.Cause != report.GroupStalled || !strings.Contains(kindsOf(&d), "unwatched") {
				t.Errorf("the monitor was back at %s, and recorded %+v", back, d)
			}
		})
	}
}

func TestFirstRoundsThatShowNothingResolveNothing(t *testing.T) {
	warming := found(late("a", 60), report.Unknown)
	warming.WarmingUp, warming.WindowSeconds = true, 0
	for _, first := range []report.Report{
		of(warming), of(unreadable("a", report.Denied), healthy("b")),
		{Problems: problem(report.Unreachable)}, {Problems: problem(report.Denied)},
	} {
		withStore(t, func(t *testing.T, r *rig) {
			r.rounds(6, of(stalled("a")))
			r.kill(0)
			r.rounds(30, first)
			if _, open := r.held["HeadwayGroupStalled a"]; !open {
				t.Errorf("resolved by %+v", first)
			}
		})
	}
}

func TestKillWhileTheClusterIsDown(t *testing.T) {
	down := report.Report{Problems: problem(report.Unreachable)}
	for _, everReached := range []bool{true, false} {
		withStore(t, func(t *testing.T, r *rig) {
			if everReached {
				r.rounds(1, of(healthy("a")))
			}
			r.clusterID = ""
			r.rounds(6, down)
			r.wantMessages("opened 1")
			r.kill(time.Minute)
			r.rounds(10, down)
			r.wantMessages()
			r.clusterID = "one"
			r.rounds(calmRounds, of(healthy("a")))
			r.wantMessages("closed 1")
			if d := r.onlyIncident(); d.Group != nil || d.Cause != "unreachable" || d.EndedAt == nil {
				t.Errorf("recorded %+v", d)
			}
		})
	}
}

func TestReceiverAddedMeanwhileHearsOfWhatIsOpen(t *testing.T) {
	withStore(t, func(t *testing.T, r *rig) {
		r.rounds(6, of(stalled("a")))
		r.wantMessages("opened 1")
		r.config.Receivers = receivers(nil, []string{"http://hook.test/secret", "http://user:password@hook.test/new"})
		var paths []string
		r.answerWith(func(request *http.Request) (*http.Response, error) {
			paths = append(paths, request.URL.Path)
			return nil, nil
		})
		for range 3 {
			r.kill(0)
			r.rounds(1, of(stalled("a")))
			for _, kind := range []string{clusterKind, incidentKind, debtKind} {
				kept := fmt.Sprintf("%s", r.store.Load(home, kind))
				if strings.Contains(kept, "hook.test") || strings.Contains(kept, "password") {
					t.Errorf("a URL is kept: %s", kept)
				}
			}
		}
		r.rounds(6, of(stalled("a")))
		if r.wantMessages("opened 1"); !slices.Equal(paths, []string{"/new"}) {
			t.Errorf("posted to %v", paths)
		}
	})
}

func TestAnotherClusterOfThatNameInheritsNothing(t *testing.T) {
	withStore(t, func(t *testing.T, r *rig) {
		r.rounds(6, of(stalled("a")))
		first := r.onlyIncident()
		r.kill(0)
		r.clusterID = "two"
		r.rounds(calmRounds, of(healthy("a")))
		if closing := r.wantMessages("opened 1", "closed 1")[1].Incidents[0]; closing.Summary != "The cluster is no longer watched" {
			t.Errorf("the closing is %+v", closing)
		}
		r.wantAlerts("+HeadwayGroupStalled a", "-HeadwayGroupStalled a")
		if _, err := r.board.Incidents().Get(t.Context(), first.ID); len(r.incidents()) > 0 || !errors.Is(err, incident.ErrNotFound) {
			t.Errorf("lists %+v, and gets %v", r.incidents(), err)
		}
	})
}

func TestAnIncidentWhoseStateWasLostDoesNotStayOpen(t *testing.T) {
	withStore(t, func(t *testing.T, r *rig) {
		r.rounds(6, of(stalled("a"), stalled("b")))
		lost := subject{ID: report.ID{Cluster: "default", Name: "a"}, clusterID: "one"}
		r.store.Save(home, saved.Change{Kind: incidentKind, Key: lost.id("")})
		r.kill(time.Minute)
		r.rounds(1, of(healthy("a"), stalled("b")))
		all := r.incidents()
		if len(all) != 2 || slices.ContainsFunc(all, func(d incident.Detail) bool { return (d.EndedAt != nil) != (*d.Group == "a") }) {
			t.Errorf("recorded %+v", all)
		}
	})
}

func TestARoundWritesOnlyWhatHasTakenATurn(t *testing.T) {
	withStore(t, func(t *testing.T, r *rig) {
		r.rounds(6, many(1000, stalled))
		before := r.process.written.Load()
		r.rounds(10, many(1000, stalled))
		if written := r.process.written.Load() - before; written > 10*refreshedPerStep {
			t.Errorf("ten rounds wrote %d incidents", written)
		}
	})
}

// The sample was written by the first release with a store. Never rewrite it.
func TestStoredSampleStillOpens(t *testing.T) {
	text, err := os.ReadFile("testdata/stored-1.json")
	var sample map[string]map[string]json.RawMessage
	if err = errors.Join(err, json.Unmarshal(text, &sample)); err != nil {
		t.Fatal(err)
	}
	withStore(t, func(t *testing.T, r *rig) {
		for kind, values := range sample {
			for key, value := range values {
				r.store.Save(home, saved.Change{Kind: kind, Key: key, Value: value})
			}
		}
		r.store.Save(home, saved.Change{Kind: incidentKind, Key: "later", Value: []byte(`{"version":2,"value":[]}`)},
			saved.Change{Kind: incidentKind, Key: "cut", Value: []byte(`{"version":1,"val`)})
		r.kill(time.Hour)
		r.rounds(calmRounds, of(healthy("a")))
		opening := r.wantMessages("opened 1", "closed 1")[0].Incidents[0]
		d := r.onlyIncident()
		if d.ID != opening.IncidentID || d.Cause != report.GroupStalled ||
			d.PeakTimeLagSeconds.Or(0) != 400 || d.SecondsOverObjective != 60 {
			t.Errorf("announced %+v, and recorded %+v", opening, d)
		}
		if log := r.log.String(); strings.Count(log, "cannot be read") != 1 || !strings.Contains(log, "values=2") {
			t.Errorf("logged %q", log)
		}
	})
}

// story is rounds in which three groups go through troubles of all lengths.
func story(seed uint64) []report.Report {
	random := rand.New(rand.NewPCG(seed, 0))
	states := []func(string) report.Group{
		healthy, healthy, healthy, stalled,
		func(name string) report.Group { return found(late(name, 60), report.Stalled, report.NoConsumers) },
		func(name string) report.Group { return found(late(name, 250), report.Behind, report.Slowdown) },
		func(name string) report.Group { return found(late(name, 900), report.Behind, report.UnderCapacity) },
		func(name string) report.Group { return unreadable(name, report.NoLeader) },
		func(name string) report.Group { return unreadable(name, report.Denied) },
	}
	rounds := make([]report.Report, 70)
	for _, name := range []string{"a", "b", "c"} {
		for i := 0; i < len(rounds); {
			state := states[random.IntN(len(states))]
			for end := min(len(rounds), i+1+random.IntN(20)); i < end; i++ {
				rounds[i].Groups = append(rounds[i].Groups, state(name))
			}
		}
	}
	return slices.Concat(rounds, slices.Repeat([]report.Report{of(healthy("a"), healthy("b"), healthy("c"))}, 30))
}

// told plays a story, and kills the monitor before one of its rounds. It returns what was announced and recorded, by subject.
func told(t *testing.T, rounds []report.Report, killBefore int) (bySubject map[string][]string) {
	t.Helper()
	bySubject = map[string][]string{}
	withStore(t, func(_ *testing.T, r *rig) {
		for i := range rounds {
			if i == killBefore {
				r.kill(0)
			}
			r.rounds(1, rounds[i])
		}
		for _, m := range r.messages {
			for _, in := range m.Incidents {
				// An opening that still waits takes in what follows it, so those are compared as changes, below.
				switch m.State {
				case opened:
					bySubject[in.ID] = append(bySubject[in.ID], fmt.Sprint(m.State, in.IncidentID, in.StartedAt))
				case escalated, causeChanged:
				case closed:
					bySubject[in.ID] = append(bySubject[in.ID], fmt.Sprint(m.State, in.IncidentID, in.Cause, in.Alerts, in.EndedAt))
				}
			}
		}
		for line := range strings.Lines(r.log.String()) {
			if when, change, found := strings.Cut(line, "an incident changed"); found {
				bySubject["changes"] = append(bySubject["changes"], when+change)
			}
		}
		slices.Sort(bySubject["changes"])
		bySubject["alerts"] = r.takeTransitions()
		for _, d := range r.incidents() {
			bySubject[d.ID] = []string{fmt.Sprint(d.Severity, d.DetectedAt, d.EndedAt, d.Alerts)}
		}
	})
	return bySubject
}

func TestRestartAtAnyStepAnnouncesTheSame(t *testing.T) {
	stories := uint64(*seeds)
	if testing.Short() {
		stories = 1
	}
	for seed := range stories {
		rounds := story(seed)
		want := told(t, rounds, -1)
		if len(want["changes"]) == 0 {
			t.Fatalf("seed %d: nothing happens", seed)
		}
		for step := range rounds {
			got := told(t, rounds, step)
			for _, key := range slices.Concat(slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(got))) {
				if !slices.Equal(got[key], want[key]) {
					t.Fatalf("seed %d, killed before round %d: %s:\n got %q\nwant %q", seed, step, key, got[key], want[key])
				}
			}
		}
	}
}
