package trial

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/klauspost/compress/zstd"

	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fill gives everything in v, exported or not, a value of its own.
func fill(t *testing.T, v reflect.Value, n *int64) {
	v = reflect.NewAt(v.Type(), unsafe.Pointer(v.UnsafeAddr())).Elem()
	*n++
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(*n, *n).UTC()))
	case strings.HasPrefix(v.Type().String(), "maybe.Value["):
		must(t, json.Unmarshal(strconv.AppendInt(nil, *n, 10), v.Addr().Interface()))
	case kind == reflect.Bool:
		v.SetBool(true)
	case kind == reflect.String:
		v.SetString("a\xff\x00é\\x41\\\\\"\n" + time.Duration(*n).String())
	case v.CanInt():
		v.SetInt(*n)
	case v.CanUint():
		v.SetUint(uint64(*n))
	case v.CanFloat():
		v.SetFloat(float64(*n) / 3)
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, v.Elem(), n)
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fallthrough
	case kind == reflect.Array:
		for i := range v.Len() {
			fill(t, v.Index(i), n)
		}
	case kind == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		if fill(t, key, n); key.Kind() == reflect.String {
			key.SetString("a.topic") // Kafka allows only ASCII in these.
		}
		fill(t, value, n)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			fill(t, field, n)
		}
	default:
		t.Fatalf("a %s cannot be recorded", v.Type())
	}
}

func filled[T any](t *testing.T) *T {
	p := new(T)
	fill(t, reflect.ValueOf(p).Elem(), new(int64))
	return p
}

func readAll(t *testing.T, path string) (snaps []*snapshot.Snapshot) {
	must(t, readSnapshots(path, func(snap *snapshot.Snapshot) bool {
		snaps = append(snaps, snap)
		return true
	}))
	return snaps
}

func TestEveryFieldOfASnapshotIsReadBackWhileTheFileIsOpen(t *testing.T) {
	path := filepath.Join(t.TempDir(), serveFile)
	out, err := createSnapshots(path, zstd.SpeedFastest)
	must(t, err)
	defer func() { must(t, out.close()) }()
	var want []*snapshot.Snapshot
	for _, snap := range []*snapshot.Snapshot{filled[snapshot.Snapshot](t), {}, {Groups: []snapshot.Group{{Log: &snapshot.GroupLog{}}}}} {
		must(t, out.write(snap))
		want = append(want, snap)
		if got := readAll(t, path); !reflect.DeepEqual(got, want) {
			t.Fatalf("read %d rounds, want %d, the last being %+v", len(got), len(want), snap)
		}
	}
}

func TestARecordingFromAnotherVersionLoadsUpToItsLastWholeLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), serveFile)
	out, err := createSnapshots(path, zstd.SpeedFastest)
	must(t, err)
	_, err = out.compressor.Write([]byte(`{"Dropped":1,"Groups":[{"Name":"a","Problem":{"Doubt":true}}]}` + "\n" + `{"Groups":[{"Na`))
	must(t, errors.Join(err, out.close()))
	want := []*snapshot.Snapshot{{Groups: []snapshot.Group{{Name: "a", Problem: &report.Problem{Doubt: true}}}}}
	if got := readAll(t, path); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestEveryFieldOfTheTruthIsReadBack(t *testing.T) {
	dir, want := t.TempDir(), filled[Truth](t)
	must(t, WriteTruth(dir, &Truth{}))
	must(t, WriteTruth(dir, want))
	got, err := readTruth(dir)
	must(t, err)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
