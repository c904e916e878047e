package silence_test

import (
	"bytes"
	"log/slog"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
	"github.com/headway/headway/internal/monitor/silence"
	"github.com/headway/headway/internal/store"
)

var ten = time.Date(2027, 1, 5, 10, 0, 0, 0, time.UTC)

func inMemory(t *testing.T) saved.State {
	t.Helper()
	s := store.Open(store.Config{}, slog.New(slog.DiscardHandler))
	t.Cleanup(s.Close)
	return s
}

func TestAStoredSilenceOpensUntilItEnds(t *testing.T) {
	sample, err := os.ReadFile("testdata/v1.json")
	if err != nil {
		t.Fatal(err)
	}
	want := silence.Silence{Cluster: "eu", Vhost: "/", Group: "billing", Silence: report.Silence{
		ID: "k3v7q2m5x4b6n2ra", StartedAt: ten, EndsAt: ten.Add(2 * time.Hour), Comment: "moving the database", Author: "ops",
	}}
	state := inMemory(t)
	state.Save(saved.Cluster{},
		saved.Change{Kind: "silence", Key: want.ID, Value: sample}, saved.Change{Kind: "silence", Key: "later", Value: saved.Encode(2, "")})
	if got := silence.Load(state, want.EndsAt.Add(-time.Millisecond)).All; !slices.Equal(got, []silence.Silence{want}) {
		t.Errorf("read %+v", got)
	}
	silence.Save(state, &want)
	if got := state.Load(saved.Cluster{}, "silence")[want.ID]; !bytes.Equal(got, bytes.TrimSpace(sample)) {
		t.Errorf("wrote %s", got)
	}
	inForce := silence.Load(state, want.EndsAt).All
	if left := state.Load(saved.Cluster{}, "silence"); len(inForce) != 0 || len(left) != 1 || left["later"] == nil {
		t.Errorf("at its end %+v are in force and %q are stored, want only the later release's value", inForce, left)
	}
}

func TestAGroupHasTheLongestOfItsOwnSilences(t *testing.T) {
	state := inMemory(t)
	for i, s := range []silence.Silence{
		{Silence: report.Silence{ID: "any vhost"}, Cluster: "eu", Group: "jobs"},
		{Silence: report.Silence{ID: "longer"}, Cluster: "eu", Vhost: "a", Group: "jobs"},
	} {
		s.EndsAt = ten.Add(time.Duration(i+1) * time.Hour)
		silence.Save(state, &s)
	}
	given := &report.Report{Groups: []report.Group{
		{Cluster: "eu", Vhost: "a", Name: "jobs"}, {Cluster: "eu", Vhost: "b", Name: "jobs"},
		{Cluster: "us", Vhost: "a", Name: "jobs"}, {Cluster: "eu", Vhost: "a", Name: "mail"},
	}}
	marked := silence.Load(state, ten).Mark(given)
	for i, want := range []string{"longer", "any vhost", "", ""} {
		if got := marked.Groups[i].Silence.ID; got != want || given.Groups[i].Silenced() {
			t.Errorf("%v has %q, want %q, and none in the report that was given", given.Groups[i].ID(), got, want)
		}
	}
}
