package headwaytest_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/headwaytest"
)

func TestATenantIsLeftBehindAsOnKafka(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mended atomic.Bool
		tenant := func(r *headway.Record) string { return string(r.Key[len(r.Key)-1:]) }
		c := headwaytest.Start(t, func(_ context.Context, r *headway.Record) error {
			if tenant(r) == "3" && !mended.Load() {
				return errDown
			}
			return nil
		}, headway.Config{Logger: quiet, Tenant: tenant, MaxBufferBytes: 1 << 20})
		c.Add(records(20_000, 100, strings.Repeat("x", 1000))...)
		want(t, c.Wait(time.Minute), "18000 handled")
		mended.Store(true)
		want(t, c.Wait(time.Minute), "20000 handled")
	})
}
