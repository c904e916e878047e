package cli

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/names"
)

func groupNames(r *report.Report) (groups []string) {
	for _, g := range r.Groups {
		groups = append(groups, g.Name)
	}
	slices.Sort(groups)
	return groups
}

func TestLagShowsTheWorstFirstAndPointsToExplain(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.commit(t, "audit", "orders", 100)
	c.commit(t, "billing", "orders", 40)

	out := headway(t, "lag", "-b", c.address).exits(t, exitDone)
	mentions(t, out.stdout, "billing stalled 1h 60 0", "audit ok 0s 0 0", "orders/0 1h 60 40 100 -")
	if strings.Index(out.stdout, "billing") > strings.Index(out.stdout, "audit") || out.stderr != "" {
		t.Errorf("stdout:\n%s\nstderr:\n%s", out.stdout, out.stderr)
	}

	out = headway(t, "lag", "-b", c.address, "--objective", "1.5h", "billing").exits(t, exitDone)
	mentions(t, out.stdout, "billing unknown 1h 60")
	if got, want := lastLine(out.stdout), "headway explain -b "+c.address+" --objective 1h30m billing"; got != want {
		t.Errorf("it suggests %q, want %q", got, want)
	}
}

func TestLagInKafkasFormat(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.commit(t, "billing", "orders", 40)
	got := headway(t, "lag", "-b", c.address, "--format", "kafka").exits(t, exitDone).stdout
	want := `
GROUP           TOPIC           PARTITION       CURRENT-OFFSET  LOG-END-OFFSET  LAG             CONSUMER-ID     HOST            CLIENT-ID
billing         orders          0               40              100             60              -               -               -
`
	if got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestAReplaysProgressIsShownOnlyWhenAskedFor(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.commit(t, "billing", "orders", 40)
	c.commit(t, "headway-replay.orders.1a", "orders", 40)
	for args, want := range map[string]bool{
		"": false, "--exclude-group hr": false, "headway-replay.orders.1a": true, "--include-group headway-*": true,
	} {
		out := headway(t, strings.Fields("lag --json -b "+c.address+" "+args)...).exits(t, exitDone)
		if got := strings.Contains(out.stdout, "headway-replay"); got != want {
			t.Errorf("with %q, shown is %t", args, got)
		}
	}
}

func TestColour(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.commit(t, "billing", "orders", 40)
	for args, want := range map[string]bool{"": false, "--color never": false, "--color always": true, "--color always --json": false} {
		out := headway(t, strings.Fields("lag -b "+c.address+" "+args)...).exits(t, exitDone)
		if got := strings.Contains(out.stdout, "\x1b["); got != want {
			t.Errorf("with %q, coloured is %t", args, got)
		}
	}
}

func TestOddNamesAreListedAddressableDistinctAndInert(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	odd := []string{
		"eu/pay", "a#b", "me@svc", `x"y`, "it's", "a%2Fb", "a/b", "$Default", "-dash", "a,b", "注文", `corp\svc`,
		"line\nbreak", "\x1b[31mred", "\u009b2J", "a\u202eb", "g\xff", "g\xfe", `g\xff`,
	}
	for i, raw := range odd {
		c.commit(t, raw, "orders", int64(i))
	}

	table := headway(t, "lag", "-b", c.address).exits(t, exitDone)
	listing := headway(t, "lag", "-b", c.address, "--json").exits(t, exitDone)
	columns := headway(t, "lag", "-b", c.address, "--format", "kafka").exits(t, exitDone)
	for _, out := range []result{table, listing, columns} {
		if strings.ContainsFunc(out.stdout+out.stderr, func(r rune) bool {
			return r != '\n' && (!unicode.IsPrint(r) || r == unicode.ReplacementChar)
		}) {
			t.Errorf("a control character got through: %q", out.stdout+out.stderr)
		}
	}

	listed := groupNames(listing.report(t))
	for i, raw := range odd {
		shown := names.Printable(names.Escape(raw))
		if !strings.Contains(table.stdout, "\n"+shown+" ") || !slices.Contains(listed, names.Escape(raw)) {
			t.Errorf("%q is not listed as %s", raw, shown)
		}
		groups := headway(t, "lag", "-b", c.address, "--json", "--", shown).exits(t, exitDone).report(t).Groups
		if len(groups) != 1 || groups[0].Lag.Or(-1) != int64(100-i) {
			t.Errorf("%s does not address %q: %+v", shown, raw, groups)
		}
	}

	out := headway(t, "lag", "-b", c.address, "--", "-dash").exits(t, exitDone)
	if got := lastLine(out.stdout); !strings.HasSuffix(got, " -- '-dash'") {
		t.Errorf("the suggestion takes the name for a flag: %s", got)
	}
}

func TestFilters(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.commit(t, "shop-eu", "orders", 1)
	c.commit(t, "shop-us", "orders", 1)
	c.commit(t, "shop-us", "clicks", 2)
	c.commit(t, "hr", "clicks", 1)
	lag := func(args string) result { return headway(t, strings.Fields("lag --json -b "+c.address+" "+args)...) }

	for args, want := range map[string]string{
		"--include-group shop-*":                       "shop-eu shop-us",
		"--include-group hr --include-group .*-us":     "hr shop-us",
		"--include-group shop-.* --exclude-group *-us": "shop-eu",
		"--include-topic clicks":                       "hr shop-us",
		"--exclude-topic cl*":                          "shop-eu shop-us",
	} {
		if got := strings.Join(groupNames(lag(args).exits(t, exitDone).report(t)), " "); got != want {
			t.Errorf("%s lists %s, want %s", args, got, want)
		}
	}
	if got := lag("shop-us --exclude-topic orders").exits(t, exitDone).report(t).Groups[0].Lag.Or(-1); got != 98 {
		t.Errorf("the lag without orders is %d, want 98", got)
	}
	mentions(t, lag("--include-group shop").exits(t, exitCouldNotTell).stderr, "--include-group shop matches no group", "whole name")
	mentions(t, lag("--include-topic order").exits(t, exitCouldNotTell).stderr, "--include-topic order matches no topic")
	mentions(t, lag("--exclude-group shop").exits(t, exitDone).stderr, "--exclude-group shop leaves nothing out")
	mentions(t, lag("--exclude-group *").exits(t, exitCouldNotTell).stderr, "leave no group")
}

func TestOneMessageWhenThereIsNothingToMeasure(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.commit(t, "billing", "orders", 40)
	c.commit(t, "hr-sync", "orders", 40)
	c.Fault(kfake.Fault{Group: "hr-sync", Err: kerr.GroupAuthorizationFailed, Count: -1})
	web := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(web.Close)

	for name, target := range map[string][]string{
		"wrong port": {"-b", web.Listener.Addr().String()},
		"no answer":  {"-b", listen(t).Addr().String()},
		"misspelt":   {"-b", c.address, "biling"},
		"denied":     {"-b", c.address, "hr-sync"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// Neither would end by itself if it waited for something to watch.
			for _, command := range [][]string{{"lag", "--watch"}, {"explain", "--window", "1d"}} {
				out := headway(t, append(command, target...)...).exits(t, exitCouldNotTell)
				mentions(t, out.stderr, target[len(target)-1])
				if strings.Count(out.stderr, "headway:") != 1 || out.stdout != "" {
					t.Errorf("%s\nstdout:\n%s\nstderr:\n%s", command, out.stdout, out.stderr)
				}
			}
		})
	}
}

func TestPartialResultsAreStillPrinted(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.commit(t, "billing", "orders", 40)
	out := headway(t, "lag", "-b", c.address, "--json", "billing", "nope").exits(t, exitCouldNotTell)
	if r := out.report(t); len(r.Groups) != 1 || r.Groups[0].Lag.Or(-1) != 60 || len(r.Problems) != 1 {
		t.Errorf("got %s", out.stdout)
	}
	mentions(t, out.stderr, "nope")
}

func TestWatchWritesOneReportPerLine(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.commit(t, "billing", "orders", 40)
	in := invocation{until: func(stdout, _ string) bool {
		if strings.Count(stdout, "\n") == 1 {
			c.commit(t, "billing", "orders", 70)
		}
		return strings.Contains(stdout, `"lag":30`)
	}}
	out := in.run(t, "lag", "-b", c.address, "--watch", "--json", "--interval", "100ms").exits(t, exitDone)
	var lags []int64
	for line := range strings.Lines(out.stdout) {
		lags = append(lags, result{stdout: line}.report(t).Groups[0].Lag.Or(-1))
	}
	if !slices.Equal(slices.Compact(lags), []int64{60, 30}) {
		t.Errorf("the lags are %v, want 60 and then 30", lags)
	}
}
