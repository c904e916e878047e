package assess

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/headway/headway/internal/monitor/assess/series"
	"github.com/headway/headway/internal/monitor/client"
	"github.com/headway/headway/internal/monitor/saved"
)

// notStored are found again by the first round, or belong to one.
var notStored = []string{
	"groupHistory.recalled", "queueHistory.recalled", "trackLinks.topic", "trackFigures.named", "trackLinks.lastSeen",
	"groupHistory.members", "shift.overload", "delay.meant", "delay.named",
}

// fill gives every field a value that is not zero.
func fill(v reflect.Value) {
	v = reflect.NewAt(v.Type(), unsafe.Pointer(v.UnsafeAddr())).Elem()
	switch value := v.Addr().Interface().(type) {
	case *time.Time:
		*value = time.Unix(1e9, 0).UTC()
	case *client.Client:
		*value = client.Java
	case *series.Durations:
		value.Add(1)
	case *packedTroughs:
		value.pack(series.Series[trough]{{At: 1, Value: trough{1, 2}}})
	case *packedTracks:
		var open tracks
		fill(reflect.ValueOf(&open).Elem())
		*value = packedTracks{}
		new(trackPacker).pack(open, *value)
	case json.Unmarshaler: // A number that may be unknown.
		_ = value.UnmarshalJSON([]byte("1"))
	case **ends:
		*value = &ends{base: []int64{1}}
	default:
		fillByKind(v)
	}
}

func fillByKind(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if !slices.Contains(notStored, v.Type().Name()+"."+v.Type().Field(i).Name) {
				fill(v.Field(i))
			}
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Array:
		for i := range v.Len() {
			fill(v.Index(i))
		}
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key)
		fill(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.Bool:
		v.SetBool(true)
	case reflect.String:
		v.SetString("a")
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

// lost names the fields in which two values differ.
func lost(path string, want, got reflect.Value) (paths []string) {
	switch kind := want.Kind(); {
	case kind == reflect.Struct:
		for i := range want.NumField() {
			paths = append(paths, lost(path+"."+want.Type().Field(i).Name, want.Field(i), got.Field(i))...)
		}
	case kind == reflect.Pointer && !want.IsNil() && !got.IsNil():
		return lost(path, want.Elem(), got.Elem())
	case kind == reflect.Slice && want.Len() == 1 && got.Len() == 1:
		return lost(path, want.Index(0), got.Index(0))
	case kind == reflect.Map && want.Len() == 1 && got.MapIndex(want.MapKeys()[0]).IsValid():
		return lost(path, want.MapIndex(want.MapKeys()[0]), got.MapIndex(want.MapKeys()[0]))
	case fmt.Sprint(want) != fmt.Sprint(got):
		return []string{path}
	}
	return paths
}

func roundTrip[T any](t *testing.T, stored func(*T, *saved.Form)) {
	t.Helper()
	var want, got T
	fill(reflect.ValueOf(&want).Elem())
	data := saved.Write(storedVersion, time.Unix(1e9, 0), 5, func(f *saved.Form) { stored(&want, f) })
	clock := func(time.Time) float64 { return 5 }
	if _, err := saved.Read(storedVersion, data, clock, func(f *saved.Form) { stored(&got, f) }); err != nil {
		t.Fatal(err)
	}
	for _, path := range lost(reflect.TypeFor[T]().Name(), reflect.ValueOf(want), reflect.ValueOf(got)) {
		t.Errorf("a restart loses %s: give it a line in a stored_*.go file, or list it in notStored", path)
	}
}

func TestEveryFieldOfAHistoryOutlivesARestart(t *testing.T) {
	roundTrip(t, (*groupHistory).stored)
	roundTrip(t, (*track).stored)
	roundTrip(t, (*topicHistory).stored)
	roundTrip(t, (*queueHistory).stored)
}
