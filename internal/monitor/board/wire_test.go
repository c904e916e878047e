package board

import (
	"reflect"
	"testing"
	"time"

	"github.com/headway/headway/internal/monitor/report"
)

// fill sets every field that can be set, so that one which is added to the Report and not to the wire fails the test.
func fill(v reflect.Value) {
	if _, isTime := v.Interface().(time.Time); isTime {
		v.Set(reflect.ValueOf(time.Date(2027, 1, 5, 3, 10, 0, 7, time.UTC)))
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		if known, isMaybe := v.Addr().Interface().(interface{ UnmarshalJSON(data []byte) error }); isMaybe {
			_ = known.UnmarshalJSON([]byte("7"))
		}
		for _, field := range v.Fields() {
			if field.CanSet() {
				fill(field)
			}
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(0))
		fill(v.Index(1))
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key)
		fill(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.String:
		v.SetString("x")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(7).Convert(v.Type()))
	}
}

func TestARoundReachesAnotherCopyWhole(t *testing.T) {
	var full Round
	fill(reflect.ValueOf(&full).Elem())
	bare := Round{Report: &report.Report{Groups: []report.Group{{Findings: []report.Finding{}, Partitions: []report.Partition{}}}}}
	for _, want := range []Round{full, bare} {
		data, err := want.Encode()
		if err != nil {
			t.Fatal(err)
		}
		if got, err := DecodeRound(data); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf(`it changed on the way (%v): add each field that has json:"-" to wire.go`, err)
		}
		if _, err := DecodeRound(data[:len(data)/2]); err == nil {
			t.Error("half a round was read")
		}
	}
}

func TestAFollowersGatesCountAtTheLeader(t *testing.T) {
	var leader, follower Board
	billing := report.ID{Cluster: "eu", Name: "billing"}
	leader.Watch(Watched{Name: "eu", Interval: time.Minute})
	leader.Polled(Poll{Group: billing, Topic: "orders", Gate: "a", Pressure: 1, Offered: 10, Refused: 4})
	follower.Polled(Poll{Group: billing, Topic: "orders", Gate: "b", Pressure: 1, Offered: 5, Refused: 1})
	leader.AddPolls(follower.Polls("eu"))
	leader.AddPolls(follower.Polls("eu"))
	leader.Publish("eu", &report.Report{ObservedAt: time.Now(), Groups: []report.Group{{Cluster: "eu", Name: "billing"}}}, 0)
	if got := leader.View().Report.Groups[0].Throttling; len(got) != 1 || got[0].Gates != 2 || got[0].RefusedPerSecond != 5 {
		t.Errorf("got %+v", got)
	}
}
