package relay

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAHeaderWhoseReadHangsKeepsItsLastValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		values := make(chan string, 1)
		values <- "old"
		extra, err := newExtraHeaders([]string{"Token: ${env:T}"}, nil, func(string) string { return <-values },
			slog.New(slog.DiscardHandler))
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

func TestAHeaderFileIsReadAsTextOrRefused(t *testing.T) {
	for _, c := range []struct{ content, value, refusal string }{
		{content: "pä\n", value: "pä"},
		{content: "\ufeffpä\r\n", value: "pä"},
		{content: "\xff\xfep\x00\xe4\x00\r\x00\n\x00", value: "pä"},
		{content: "p\xe4", refusal: "not UTF-8"},
		{content: "p\x00a\x00", refusal: "not text"},
		{content: "\n", refusal: "is empty"},
	} {
		path := filepath.Join(t.TempDir(), "token")
		if err := os.WriteFile(path, []byte(c.content), 0o600); err != nil {
			t.Fatal(err)
		}
		extra, err := newExtraHeaders([]string{"Token: ${file:" + path + "}"}, nil, nil, slog.New(slog.DiscardHandler))
		switch {
		case c.refusal != "":
			if err == nil || !strings.Contains(err.Error(), c.refusal) || !strings.Contains(err.Error(), path) {
				t.Errorf("%q gives the error %v, want %q and the path", c.content, err, c.refusal)
			}
		case err != nil:
			t.Errorf("%q: %v", c.content, err)
		case extra.current().header.Get("Token") != c.value:
			t.Errorf("%q is sent as %q, want %q", c.content, extra.current().header.Get("Token"), c.value)
		}
	}
}
