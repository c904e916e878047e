package relay

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestConnectionsAreReusedOnlyWhileCallsAreQuick(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReuse(10)
		closed := func(calls int, each time.Duration) (n int) {
			for range calls {
				closeAfter, end := r.begin()
				if closeAfter {
					n++
				}
				time.Sleep(each)
				end()
			}
			return n
		}
		if n := closed(5, 2*slowCall); n != 5 {
			t.Errorf("%d of 5 slow calls closed theirs", n)
		}
		if n := closed(1000, time.Millisecond); n != 1 {
			t.Errorf("%d quick calls closed theirs, want only the first", n)
		}
		_, end := r.begin()
		time.Sleep(2 * slowCall)
		if n := closed(1000, time.Millisecond); n < closesPerSecond || n > closesPerSecond+10 {
			t.Errorf("%d calls closed theirs in a second, beside one that waits", n)
		}
		end()
		if n := closed(1000, time.Millisecond); n > 1 {
			t.Errorf("%d calls closed theirs once it had ended", n)
		}
	})
}
