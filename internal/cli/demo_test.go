package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/headway/headway/internal/demo"
)

func TestDemoServesTheAddressThatItPrints(t *testing.T) {
	t.Parallel()
	var lag, letters, preview, skipped result
	in := invocation{until: func(stdout, stderr string) bool {
		if tried := lag != (result{}); tried || !strings.Contains(stdout, "stuck partition") {
			return tried
		}
		try := func(command string, more ...string) result {
			suggested := regexp.MustCompile(`headway (` + command + ` .*)`).FindStringSubmatch(stderr)
			return headway(t, append(strings.Fields(suggested[1]), more...)...)
		}
		lag, letters = try("lag"), try("dlq list")
		preview = try("skip", "--save-topic", demo.DeadLetterTopic, "--quiet-for", "1ms")
		skipped = preview.paste(t)
		return true
	}}
	out := in.run(t, "demo").exits(t, exitDone)
	mentions(t, out.stdout, "Measured", "billing stalled")
	mentions(t, lag.exits(t, exitDone).stdout, "orders/2", "billing-2@127.0.0.1")
	mentions(t, letters.exits(t, exitDone).stdout, "decode the parcel")
	mentions(t, preview.exits(t, exitDone).stdout, "email=ada")
	mentions(t, skipped.exits(t, exitDone).stdout, "Skipped offset")
}

func TestDemoStopsAfterItsDuration(t *testing.T) {
	t.Parallel()
	out := headway(t, "demo", "--duration", "2s", "--json").exits(t, exitDone)
	for line := range strings.Lines(out.stdout) {
		if groups := (result{stdout: line}).report(t).Groups; len(groups) != 9 {
			t.Errorf("a report has %d groups, want 9", len(groups))
		}
	}
}
