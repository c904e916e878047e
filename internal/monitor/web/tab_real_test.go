//go:build real

package web_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// patience is sized for a starved machine: only a failing test waits that long.
const patience = 90 * time.Second

// tab is a page in headless Chromium. Anything on its console fails the test,
// unless the test takes it first.
type tab struct {
	t   *testing.T
	ctx context.Context

	mu      sync.Mutex
	console []string
}

func startChromium(t *testing.T) context.Context {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v: install Debian's package chromium", err)
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(),
		slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
			chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.StartTimeout(patience),
			chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium refuses root otherwise.
			chromedp.Flag("disable-component-update", true),
			chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
			// Headless, it finds no mouse and would claim that nothing can hover.
			chromedp.Flag("blink-settings", "primaryHoverType=2,availableHoverTypes=2"),
		})...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	return ctx
}

func openTab(browser context.Context, t *testing.T, url string) *tab {
	t.Helper()
	ctx, stop := chromedp.NewContext(browser, chromedp.WithNewBrowserContext())
	page := &tab{t: t, ctx: ctx}
	var reading sync.WaitGroup
	messages := chromedp.Console(ctx)
	reading.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			page.mu.Lock()
			page.console = append(page.console, message.String())
			page.mu.Unlock()
		}
	})
	t.Cleanup(func() {
		stop()
		reading.Wait()
		if said := page.takeConsole(); len(said) > 0 {
			t.Errorf("the console says %q", said)
		}
	})
	page.do(chromedp.EmulateViewport(1440, 900))
	page.visit(url)
	return page
}

func (p *tab) takeConsole() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	said := p.console
	p.console = nil
	return said
}

func run[T any](p *tab, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		p.t.Fatal(err)
	}
	return result
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	run(p, chromedp.Steps(steps...))
}

// visit returns once the page's scripts have run.
func (p *tab) visit(url string) {
	p.t.Helper()
	p.do(chromedp.Navigate(url))
	p.until(`document.body.dataset.state !== undefined`)
}

// until waits for an expression to be true, also across a navigation.
func (p *tab) until(expression string) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if holds, _ := chromedp.Run(p.ctx, chromedp.Evaluate[bool](expression)); holds {
			return
		}
	}
	p.t.Fatalf("still not so: %s\n%s", expression, run(p, chromedp.Evaluate[string](`document.body.innerText`)))
}

// shows waits for texts to be visible.
func (p *tab) shows(texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		p.until("document.body.innerText.includes(`" + text + "`)")
	}
}

// each evaluates an expression of e for the elements that a selector matches.
func (p *tab) each(selector, expression string) []string {
	p.t.Helper()
	return run(p, chromedp.Evaluate[[]string]("[...document.querySelectorAll(`"+selector+"`)].map(e => String("+expression+"))"))
}

// photograph saves a screenshot if SCREENSHOTS names a folder.
func (p *tab) photograph(name string) {
	p.t.Helper()
	if folder := os.Getenv("SCREENSHOTS"); folder != "" {
		if err := os.WriteFile(filepath.Join(folder, name+".png"), run(p, chromedp.FullScreenshot(100)), 0o600); err != nil {
			p.t.Fatal(err)
		}
	}
}
