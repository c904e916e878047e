//go:build real

package store

import (
	"compress/gzip"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/history"
	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
	"github.com/headway/headway/internal/testkit/postgres"
)

var discard = slog.New(slog.DiscardHandler)

func runScript(t *testing.T, url, script string) {
	t.Helper()
	db, err := sql.Open("pgx", url)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.ExecContext(t.Context(), script); err != nil {
		t.Fatal(err)
	}
}

func connected(t *testing.T, config Config, log *slog.Logger) *Database {
	t.Helper()
	d, err := Connect(config, time.Minute, log)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.Close)
	return d
}

// lead begins a term, and lets go of the lock as a leader that has frozen would.
func lead(t *testing.T, d *Database, cluster string, meanwhile *Store) *Store {
	t.Helper()
	locks := d.Locks(time.Minute)
	defer locks.Close(t.Context())
	defer locks.Release(t.Context(), cluster)
	locks.Watch(cluster)
	if _, err := locks.Survey(t.Context()); err != nil {
		t.Fatal(err)
	}
	var term atomic.Int64
	taken, err := locks.Take(t.Context(), cluster)
	if term.Store(taken); taken == 0 {
		t.Fatal("the lock was not taken", err)
	}
	s, err := d.Lead(t.Context(), cluster, &term, meanwhile)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func TestRealPostgres(t *testing.T) {
	pg, databases := postgres.ForTest(t, "fsync=off"), 0
	onFile, openFile := newPlace, openPlace
	defer func() { newPlace, openPlace = onFile, openFile }()
	newPlace = func(t *testing.T) string {
		databases++
		runScript(t, pg.URL, fmt.Sprint("CREATE DATABASE d", databases))
		return strings.Replace(pg.URL, "/postgres?", fmt.Sprintf("/d%d?", databases), 1)
	}
	openPlace = func(t *testing.T, config Config, log *slog.Logger) *Store {
		if !config.Place.IsDatabase() {
			return Open(config, log)
		}
		return lead(t, connected(t, config, log), one.Name, nil)
	}
	for _, test := range []func(*testing.T){
		TestStateOutlivesARestartAndStaysWithItsCluster, TestIncidentsArePickedAlikeFromMemoryAndFromTheFile,
		TestARestartKeepsEveryRoundAndLeavesAGap, TestAnySpanIsThinnedWithItsPeakAndTheOldIsPruned, TestAGroupThatIsGoneKeepsItsPast,
		TestARecentSpanNeedsNoFile, TestClustersOfOneNameAreNeverMixed, TestOutputThatIsLearnedLateIsStored,
		TestWhatWasOpenBeforeARestartIsClosedAndNotOpenedAgain, TestAGroupThatNeverSettlesKeepsOnlyItsLatestEvents,
		everyDatabaseFormatOpensWhole, aFormerLeaderWritesNothing, leadersOfTwoClustersLeaveEachOtherAlone,
		whatWasLearnedAloneIsKept, sharedValuesReachEveryCopy, faultsNameTheirFix, anyBytesMayBeAskedFor,
	} {
		name := runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name()
		t.Run(name[strings.LastIndex(name, ".")+1:], test)
	}

	s := start(t, newPlace(t), ago(time.Hour))
	s.repeat(time.Minute, lagging(1))
	pg.Stop(t)
	s.Save(one, set("meanwhile", "x"))
	s.repeat(time.Minute, lagging(1))
	s.awaitProblem("cannot be reached")
	pg.Restart(t)
	s.awaitProblem("")
	s.repeat(time.Minute, lagging(1))
	s.Close()
	s = start(t, s.config.Place.address, s.now)
	if s.round(); len(s.all().Points) != 18 || len(s.Load(one, "test")) != 1 {
		t.Errorf("after a restart of the database there are %d rounds of 18, and %q", len(s.all().Points), s.Load(one, "test"))
	}
}

func everyDatabaseFormatOpensWhole(t *testing.T) {
	for format := 1; format <= len(databaseMigrations); format++ {
		packed, err := os.Open(fmt.Sprintf("testdata/format%d.sql.gz", format))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = packed.Close() })
		reader, err := gzip.NewReader(packed)
		if err != nil {
			t.Fatal(err)
		}
		dump, err := io.ReadAll(reader)
		if err != nil {
			t.Fatal(err)
		}
		url := newPlace(t)
		runScript(t, url, string(dump))
		opensWhole(t, url)
	}
}

func aFormerLeaderWritesNothing(t *testing.T) {
	url := newPlace(t)
	former, next := start(t, url, ago(time.Hour)), start(t, url, ago(time.Hour))
	next.Save(one, set("key", "next"))
	next.settle()
	former.Save(one, set("key", "former"))
	former.awaitProblem("another copy now leads")
	if got := start(t, url, time.Now()).Load(one, "test"); string(got["key"]) != "next" {
		t.Errorf("got %q", got)
	}
}

func leadersOfTwoClustersLeaveEachOtherAlone(t *testing.T) {
	url := newPlace(t)
	s, eu := start(t, url, ago(3*time.Hour)), start(t, "", ago(3*time.Hour))
	eu.Store = lead(t, connected(t, Config{Place: placeOf(url)}, discard), "eu", nil)
	eu.board.Store = eu.Store
	eu.board.Watch(board.Watched{Name: "eu", Interval: interval})
	g := lagging(9)
	g.Cluster = "eu"
	for range 5 {
		eu.board.Publish("eu", &report.Report{ObservedAt: eu.now, ClusterID: "eu", Groups: []report.Group{g}}, 0)
		eu.now = eu.now.Add(interval)
	}
	eu.settle()
	s.repeat(2*time.Hour, lagging(1)) // It packs its journal and prunes, while the other's rounds are in a journal only.

	reader, err := OpenReadOnly(t.Context(), placeOf(url))
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	always := history.Stretch{From: ago(day), To: time.Now()}
	theirs, _ := reader.Read(saved.Cluster{Name: "eu", Identity: "eu"}, g.ID(), always)
	ours, _ := reader.Read(one, billing, always)
	if len(theirs) != 5 || theirs[0].TimeLag != 9 || len(ours) != 720 || ours[719].TimeLag != 1 {
		t.Errorf("got %+v, and %d of ours", theirs, len(ours))
	}
}

func whatWasLearnedAloneIsKept(t *testing.T) {
	url := newPlace(t)
	s, d := start(t, url, time.Now()), connected(t, Config{Place: placeOf(url)}, discard)
	s.Save(one, set("delivered", "x"), set("changed later", "old"), set("ours", "old"))
	s.settle()
	alone, err := d.Copy(t.Context(), one.Name)
	if err != nil || len(alone.Load(one, "test")) != 3 {
		t.Fatal(alone.Load(one, "test"), err)
	}
	s.Save(one, set("changed later", "new"), set("unseen", "theirs"), set("unseen too", "theirs"))
	s.Close()
	alone.Save(one, set("unseen", "ours"), saved.Change{Kind: "test", Key: "unseen too"}, set("added", "ours"))
	alone.Save(one, set("ours", "new"), saved.Change{Kind: "test", Key: "delivered"})
	alone.SaveIncident(one, stall("alone", ago(time.Hour), 0))
	lead(t, d, one.Name, alone).Close()

	s = start(t, url, time.Now())
	want := map[string][]byte{
		"changed later": []byte("new"), "ours": []byte("new"), "added": []byte("ours"),
		"unseen": []byte("theirs"), "unseen too": []byte("theirs"),
	}
	if got := s.Load(one, "test"); !reflect.DeepEqual(got, want) || s.ids(nil, incident.Query{}) != "alone" {
		t.Errorf("got %q and %q", got, s.ids(nil, incident.Query{}))
	}
}

func sharedValuesReachEveryCopy(t *testing.T) {
	config := Config{Place: placeOf(newPlace(t)), Retry: 20 * time.Millisecond}
	a, b := &server{t: t, Store: connected(t, config, discard).Shared()}, &server{t: t, Store: connected(t, config, discard).Shared()}
	defer a.Close()
	defer b.Close()
	a.Save(saved.Cluster{}, set("a", "1"))
	b.Save(saved.Cluster{}, set("b", "2"))
	b.eventually("both values", func() bool { return len(b.Load(saved.Cluster{}, "test")) == 2 })
	b.Save(saved.Cluster{}, saved.Change{Kind: "test", Key: "a"})
	a.eventually("the deletion", func() bool { return fmt.Sprintf("%s", a.Load(saved.Cluster{}, "test")) == "map[b:2]" })
}

func faultsNameTheirFix(t *testing.T) {
	url := newPlace(t)
	if _, err := OpenReadOnly(t.Context(), placeOf(url)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an empty database gives %v", err)
	}
	if err := TryDatabase(t.Context(), placeOf(url)); err != nil {
		t.Errorf("a check of an empty database gives %v", err)
	}
	runScript(t, url, "CREATE USER guest PASSWORD 'hunter2'")
	_, at, _ := strings.Cut(url, "@")
	newer := newPlace(t)
	start(t, newer, time.Now()).Close()
	runScript(t, newer, "UPDATE headway.format SET number = 99")
	for value, want := range map[string]string{
		"postgres://guest:hunter2@" + at:                "make the user the owner",
		"postgres://headway:hunter2@" + at:              "check the user and the password",
		strings.Replace(url, "?", "x?", 1):              "create the database",
		strings.Replace(url, "=disable", "=require", 1): "does not offer TLS",
		newer: "newer release",
	} {
		if err := TryDatabase(t.Context(), placeOf(value)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("a check gives %v, want %q", err, want)
		}
		s := connected(t, Config{Place: placeOf(value)}, discard).Shared()
		(&server{t: t, Store: s}).eventually(want, func() bool { return strings.Contains(s.Problem(), want) })
		if s.Close(); strings.Contains(s.Problem(), "hunter2") {
			t.Errorf("got %q", s.Problem())
		}
	}
}

func anyBytesMayBeAskedFor(t *testing.T) {
	s := start(t, newPlace(t), time.Now())
	s.SaveIncident(one, stall("first", ago(time.Hour), 0))
	s.Close()
	s = start(t, s.config.Place.address, time.Now())
	_, found, err := s.Incident(t.Context(), "\xff")
	if got := s.ids(nil, incident.Query{Owner: "\x00"}) + s.ids(nil, incident.Query{}); got != "first" || found || err != nil {
		t.Errorf("got %q, %v, %v", got, found, err)
	}
}
