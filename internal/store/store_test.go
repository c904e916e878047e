package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
)

func TestStateOutlivesARestartAndStaysWithItsCluster(t *testing.T) {
	path := newPlace(t)
	s := start(t, path, time.Now())
	s.Save(one, set("kept", "old"), set("dropped", "x"), set("\xff\x00", ""), set("", "no key"))
	s.Save(other, set("kept", "other's"))
	s.settle()
	s.Save(one, set("kept", "new"), saved.Change{Kind: "test", Key: "dropped"})
	s.Close()

	s = start(t, path, time.Now())
	want := map[string][]byte{"kept": []byte("new"), "\xff\x00": {}, "": []byte("no key")}
	if got := s.Load(one, "test"); !reflect.DeepEqual(got, want) || s.Problem() != "" {
		t.Errorf("got %q and the problem %q, want %q", got, s.Problem(), want)
	}
	if got := s.Load(other, "test"); len(got) != 1 || len(s.Load(one, "another kind")) != 0 {
		t.Errorf("the other cluster has %q", got)
	}
}

func TestIncidentsArePickedAlikeFromMemoryAndFromTheFile(t *testing.T) {
	path, at := newPlace(t), ago(day)
	s := start(t, path, time.Now())
	blind, queue := stall("blind", at.Add(2*time.Hour), time.Hour), stall("queue", at.Add(4*time.Hour), time.Minute)
	blind.Group, blind.Severity, blind.Cause = nil, "warning", ""
	queue.Vhost, queue.Owner = "/", "payments"
	s.SaveIncident(one, stall("first", at, 0))
	s.settle()
	for _, d := range []incident.Detail{stall("first", at, time.Hour), stall("open", at.Add(time.Hour), 0), blind} {
		s.SaveIncident(one, d)
	}
	s.SaveIncident(other, queue)

	check := func(s *server) {
		t.Helper()
		for want, q := range map[string]incident.Query{
			"queue blind open first": {}, "queue blind": {Limit: 2}, "open": {OnlyOpen: true}, "queue blind first": {OnlyEnded: true},
			"queue open first": {Group: "billing", Cause: report.StuckPartition}, "blind": {Severity: "warning"},
			"queue":      {Vhost: "/", Owner: "payments"},
			"blind open": {From: at.Add(90 * time.Minute), To: at.Add(2 * time.Hour)}, "": {Cluster: "eu"},
		} {
			if got := s.ids(nil, q); got != want {
				t.Errorf("%+v gives %q, want %q", q, got, want)
			}
		}
		if got := s.ids([]saved.Cluster{other}, incident.Query{}) + s.ids([]saved.Cluster{}, incident.Query{}); got != "queue" {
			t.Errorf("the other cluster has %q", got)
		}
		got, found, err := s.Incident(t.Context(), "first")
		_, stray, _ := s.Incident(t.Context(), "none")
		if !reflect.DeepEqual(got, stall("first", at, time.Hour)) || !found || err != nil || stray {
			t.Errorf("got %+v, %v, %v", got, found, err)
		}
	}
	check(s)
	s.settle()
	beside, err := OpenReadOnly(t.Context(), placeOf(path))
	if err != nil {
		t.Fatal(err)
	}
	check(&server{Store: beside, t: t})
	beside.Close()
	s.Close()
	check(start(t, path, time.Now()))
}

func TestMemoryKeepsTheLatestIncidentsAndAllThatAreOpen(t *testing.T) {
	s, at := start(t, "", time.Now()), ago(10*day)
	s.SaveIncident(one, stall("open", at, 0))
	for i := range 2 * mostEnded {
		s.SaveIncident(one, stall(fmt.Sprint(i), at.Add(time.Duration(i+1)*time.Minute), time.Minute))
	}
	ids := strings.Fields(s.ids(nil, incident.Query{}))
	if len(ids) < mostEnded || len(ids) > mostEnded*5/4 || ids[0] != fmt.Sprint(2*mostEnded-1) ||
		ids[len(ids)-1] != "open" || s.Problem() != "" {
		t.Errorf("got %d, from %s to %s", len(ids), ids[0], ids[len(ids)-1])
	}
}

func TestReadingMakesNoFile(t *testing.T) {
	path := newPath(t)
	_, err := OpenReadOnly(t.Context(), Place{Path: path})
	if made, _ := os.ReadDir(filepath.Dir(path)); !errors.Is(err, fs.ErrNotExist) || len(made) > 0 {
		t.Errorf("got %v and the files %v", err, made)
	}
}

func TestTheDefaultIsPrivateAndInTheStateFolder(t *testing.T) {
	for want, c := range map[string]struct{ system, xdg, home string }{
		"/x": {"darwin", "/x", "/h"}, "/h/.local/state": {"linux", "relative", "/h"},
		"/h/Library/Application Support": {"darwin", "", "/h"}, "local": {"windows", "", "/h"}, "": {"linux", "", ""},
	} {
		env := map[string]string{"XDG_STATE_HOME": c.xdg, "HOME": c.home, "LOCALAPPDATA": "local"}
		if got := stateFolder(c.system, func(name string) string { return env[name] }); got != want && runtime.GOOS != "windows" {
			t.Errorf("%+v gives %q, want %q", c, got, want)
		}
	}
	folder := t.TempDir()
	place, _ := Locate("", func(string) string { return folder })
	s := Open(Config{Place: place}, start(t, "", time.Now()).log)
	defer s.Close()
	made, _ := filepath.Glob(filepath.Join(folder, "headway", "*"))
	for _, path := range append(made, filepath.Dir(place.Path)) {
		if info, err := os.Stat(path); err != nil || (info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows") || len(made) == 0 {
			t.Errorf("%s is %v: %v", path, info, err)
		}
	}
}

func TestADatabasesPasswordIsNeverRepeated(t *testing.T) {
	for value, want := range map[string]string{
		"postgres://app:hunter2@db/headway":                     "postgres://db:5432/headway",
		" PostgreSQL://app:hunter2%40@db:6432/x\n":              "postgres://db:6432/x",
		"postgres://db/x?user=app&password=hunter2":             "postgres://db:5432/x",
		"postgres://app:hunter2@a,b/x?target_session_attrs=any": "postgres://a:5432/x",
		"postgres:app:hunter2@db":                               "", "host=db password=hunter2": "",
		"jdbc:postgresql://db?password=hunter2": "",
		`"postgres://app:hunter2@db"`:           "", "postgres:/app:hunter2@db": "", "postgres://app:12/hunter2@db/x": "",
		"postgres://app:p@hunter2@db/x": "", "postgres://app:hunter2%@db/x": "", "mysql://app:hunter2@db/x": "",
	} {
		place, err := Locate(value, os.Getenv)
		if place.String() != want || (err == nil) != (want != "") || strings.Contains(fmt.Sprint(place, err), "hunter2") {
			t.Errorf("%s gives %v and %v, want %q", value, place, err, want)
		}
	}
}

func TestOnlyOneClusterIsYieldedAndOnlyToACopyThatWatchesIt(t *testing.T) {
	got := standingsOf([]holders{
		{Cluster: "only ours", Self: 1, Leader: 1, Watchers: []int32{1}},
		{Cluster: "a", Self: 1, Leader: 1, Watchers: []int32{1, 2}},
		{Cluster: "b", Self: 1, Leader: 1, Watchers: []int32{1, 2}},
		{Cluster: "theirs", Self: 1, Leader: 2, Watchers: []int32{2}},
		{Cluster: "free", Self: 1, Watchers: []int32{1, 2}},
	})
	want := map[string]Standing{
		"only ours": {Taken: true, Mine: true}, "a": {Taken: true, Mine: true, Surplus: 2, Yield: true},
		"b": {Taken: true, Mine: true, Surplus: 2}, "free": {Surplus: 2},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}
