package cli

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

func TestPatternsThatWouldFillMemoryAreRefused(t *testing.T) {
	t.Parallel()
	many := func(n int, format string) (text string) {
		var lines strings.Builder
		for i := range n {
			fmt.Fprintf(&lines, format+"\n", i)
		}
		return lines.String()
	}
	for name, c := range map[string]struct{ yaml, want string }{
		"repeats": {"exclude-group:\n" + many(30_000, "- (a{30}){30}%d"), "too large"},
		"classes": {"include-topic:\n" + many(3, `- \pL{900}%d`), "too large"},
		"rules":   {"groups:\n" + many(5000, "- {match: '(a{30}){30}%d', objective: 1m}"), "too large"},
		"each cluster": {
			"exclude-group:\n" + many(100, "- (a{30}){30}%d") + "clusters:\n" + many(100, "- {name: c%d, bootstrap-server: a}"),
			"too large",
		},
		"clusters":    {"clusters:\n" + many(1001, "- {name: c%d}"), "limit of 1000 clusters"},
		"aliases":     {"exclude-group:\n- &a " + strings.Repeat("a", 1<<19) + "\n" + many(100, "- *a #%d"), "limit of 8 MiB"},
		"plain names": {"exclude-group:\n" + many(5000, "- console-consumer-%d"), "ANONYMOUS@localhost"},
	} {
		if got := pairings("--config "+save(t, "headway.yaml", "%s", c.yaml), nil); !strings.Contains(got, c.want) {
			t.Errorf("%s: %.200s", name, got)
		}
	}
}

func TestCheckShowsWhatEachPatternMatches(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	for _, group := range []string{"bill-1", "bill-2", "bill-3", "bill-4", "shop", "tmp"} {
		c.commit(t, group, "orders", 100)
	}
	file := save(t, "headway.yaml", `bootstrap-server: %s
exclude-group: [tmp, temp-*]
groups:
- {match: bill-*, objective: 1m}
- {match: shop-*, objective: 1m}`, c.address)
	out := headway(t, "check", "--config", file).exits(t, exitDone).stdout
	mentions(t, regexp.MustCompile(`(?s)\(/.*?:\s*(\d+)\s*\)`).ReplaceAllString(out, "(F:$1)"),
		"ok exclude-group (F:2) tmp matches tmp.", "degraded exclude-group (F:2) 'temp-*' matches nothing.",
		"and more.", "ok match (F:4) 'bill-*' matches bill-", "degraded match (F:5) 'shop-*' matches no group")
	mentions(t, headway(t, "lag", "--config", file).exits(t, exitDone).stderr, "'shop-*' matches no group")
	mentions(t, headway(t, "check", "--config", file, "--include-group", "sh*", "--include-group", "bil").exits(t, exitCouldNotTell).stdout,
		"failed --include-group bil matches nothing")
	mentions(t, headway(t, "check", "--config", file, "shop").exits(t, exitDone).stdout, "'temp-*' matches nothing so far")
}

func TestServeWarnsOnceOfAMatchThatMatchesInNoCluster(t *testing.T) {
	t.Parallel()
	eu, us := newCluster(t), newCluster(t)
	eu.commit(t, "billing", "orders", 40)
	us.commit(t, "shop", "orders", 40)
	const yaml = `interval: 100ms
clusters: [{name: eu, bootstrap-server: '%s'}, {name: us, bootstrap-server: '%s'}]
groups: [{match: bill*, objective: 1m}, {match: shop, objective: 1m}, {match: %s, objective: 1m}]`
	file := save(t, "headway.yaml", yaml, eu.address, us.address, "first")
	r := leaveRunning(t, "serve", "--config", file)
	r.await("the warning", func() bool { return strings.Contains(r.log(), "first matches no group") })

	save(t, file, yaml, eu.address, us.address, "second")
	r.hangups <- syscall.SIGHUP
	r.await("the warning after a reload", func() bool { return strings.Contains(r.log(), "second matches no group") })
	us.commit(t, "shop", "orders", 95)
	r.awaitBody("/metrics", `headway_group_backlog{cluster="us",group="shop"} 5`)
	if got := strings.Count(r.log(), "matches no group"); got != 2 {
		t.Errorf("%d warnings, want 2:\n%s", got, r.log())
	}
}
