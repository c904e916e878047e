package relay

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"
)

func TestAHeaderWhoseReadHangsKeepsItsLastValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		values := make(chan string, 1)
		values <- "old"
		extra, err := newExtraHeaders([]string{"Token: ${env:T}"}, nil, func(string) string { return <-values }, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(2 * rereadAfter)
		began := time.Now()
		for range 3 {
			if got := extra.current().header.Get("Token"); got != "old" || time.Since(began) != longestReread {
				t.Errorf("it is %q after %s", got, time.Since(began))
			}
		}
		values <- "new"
		synctest.Wait()
		if got := extra.current().header.Get("Token"); got != "new" {
			t.Errorf("it is still %q", got)
		}
	})
}
