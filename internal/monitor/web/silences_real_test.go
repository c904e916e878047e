//go:build real

package web_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/metrics"
	"github.com/headway/headway/internal/serve"
	"github.com/headway/headway/internal/store"
)

func TestRealSilencesInChromium(t *testing.T) {
	t.Parallel()
	kept := store.Open(store.Config{}, slog.New(slog.DiscardHandler))
	t.Cleanup(kept.Close)
	b := &board.Board{Store: kept}
	b.Watch(board.Watched{Name: "default", Interval: time.Hour})
	g := stuck("two\nlines & more", 400)
	publish(b, 0, g)
	server := httptest.NewServer(serve.AllowSilences(serve.Routes(b, prefix, metrics.Options{}), ""))
	t.Cleanup(server.Close)
	home := server.URL + prefix + "/"
	groupPage := home + "group?" + g.ID().Query()
	page := openTab(startChromium(t), t, groupPage)

	const comment = `<img src=x onerror="console.error(1)"> moving`
	click := func(selector string) { page.do(chromedp.Click(chromedp.CSS(selector))) }
	typeIn := func(field, text string) {
		page.do(chromedp.Focus(chromedp.CSS("[name="+field+"]")), chromedp.KeyEvent(text))
	}
	inForce := func(want int) {
		t.Helper()
		if all := b.View().Silences.All; len(all) != want || (want > 0 && (all[0].Comment != comment || all[0].Subject() != g.ID())) {
			t.Fatalf("%+v are in force, want %d", all, want)
		}
	}

	click(".silences summary")
	typeIn("comment", comment)
	run(page, chromedp.Evaluate[bool](`document.addEventListener("refreshed", () => window.refreshed = true); true`))
	page.until("window.refreshed === true") // What was typed must outlive it.
	click(".silencer button")
	page.shows("Silenced until", comment, "Stalled", "Live ·")
	inForce(1)
	click(".silences summary")
	checkLooks(t, page, "silenced")
	page.visit(home)
	page.shows("silenced until")
	click("#to-silences")
	page.shows("End now", comment, "Live ·")
	page.photograph("silences")
	click(".silence button")
	page.shows("No silence is in force")
	inForce(0)

	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><link rel=icon href="data:,">
			<form method=post action="%[1]ssilences"><input name=subject value="%[2]s"><input name=duration value=1h>
			<input name=comment value=x><button id=form>Form</button></form>
			<form method=post action="%[1]sapi/v1/silences" enctype=text/plain><button id=api>API</button>
			<input name='{"group": "two\nlines & more", "duration": "1h", "comment": "' value='"}'></form>`, home, g.ID().Query())
	}))
	t.Cleanup(other.Close)
	for _, button := range []string{"#form", "#api"} {
		page.do(chromedp.Navigate(other.URL))
		click(button)
		page.shows("a page of another site cannot change silences")
		page.logs("403")
	}
	inForce(0)

	if _, err := chromedp.Call(page.ctx, emulation.SetScriptExecutionDisabled,
		emulation.SetScriptExecutionDisabledParams{Value: true}); err != nil {
		t.Fatal(err)
	}
	page.do(chromedp.Navigate(groupPage))
	click(".silences summary")
	typeIn("duration", "99d")
	typeIn("comment", comment)
	click(".silencer button")
	page.shows("Nothing was changed")
	page.logs("400")
	page.photograph("silence-refused")
	run(page, chromedp.Evaluate[string](`document.querySelector("[name=duration]").value = "1d"`))
	click(".silencer button")
	page.shows("Silenced until", comment, "Measured at")
	inForce(1)
	click(".silence button")
	page.shows("Silence its alerts", "Next step")
	inForce(0)
}

// logs waits for a phrase on the console, and takes what is there.
func (p *tab) logs(phrase string) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); !strings.Contains(fmt.Sprint(p.takeConsole()), phrase); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("the console does not say %s", phrase)
		}
	}
}
