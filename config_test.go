package headway_test

import (
	"context"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/headway/headway"
)

func TestABadConfigIsRefusedByName(t *testing.T) {
	key := func(r *headway.Record) []byte { return r.Value }
	for want, config := range map[string]headway.Config{
		"Config.MinConcurrency is -1: make it positive":            {MinConcurrency: -1},
		"Config.MinConcurrency (9) is above Config.MaxConcurrency": {MinConcurrency: 9, MaxConcurrency: 8},
		"Config.MinConcurrency is 2097152: lower it":               {MinConcurrency: 1 << 21},
		"Config.MaxBufferBytes is only 64 bytes: raise it":         {MaxBufferBytes: 64},
		"Config.DrainTimeout is only 30ns: a bare number":          {DrainTimeout: 30},
		"Config.RateLimit is NaN":                                  {RateLimit: math.NaN()},
		"Config.DeadLetters.Burst is -1":                           {DeadLetters: headway.DeadLetterPolicy{Burst: -1}},
		"Config.Shed has no Sheddable":                             {Shed: headway.ShedPolicy{After: time.Minute}},
		"Config.Shed.After is zero": {
			Shed: headway.ShedPolicy{Sheddable: func(*headway.Record) bool { return true }},
		},
		"Config.Objective is -1s":                {Objective: -time.Second},
		"Config.Ordering is 7: use ByKey":        {Ordering: 7},
		"Config.Key is set, but Config.Ordering": {Ordering: headway.Unordered, Key: key},
		"Config.Retry.MinBackoff (2s) is above": {
			Retry: headway.RetryPolicy{MinBackoff: 2 * time.Second, MaxBackoff: time.Second},
		},
		"Config.Batch.MaxBytes (2097152) is above Config.MaxBuffer": {
			MaxBufferBytes: 1 << 20, Batch: headway.BatchPolicy{MaxBytes: 2 << 20},
		},
	} {
		_, err := headway.NewBatch(&rig{}, func(context.Context, []*headway.Record) error { return nil }, config)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNewRefusesWhatItCannotUse(t *testing.T) {
	_, noSource := headway.New(nil, sleeper(0), headway.Config{})
	_, noHandler := headway.New(&rig{}, nil, headway.Config{})
	_, batch := headway.New(&rig{}, sleeper(0), headway.Config{Batch: headway.BatchPolicy{MaxRecords: 5}})
	for want, err := range map[string]error{"source is nil": noSource, "handler is nil": noHandler, "use NewBatch": batch} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
