package web_test

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/web"
)

func get(t testing.TB, b *board.Board, link string, status int) string {
	t.Helper()
	w := httptest.NewRecorder()
	web.Handler(b, web.Options{}).ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/"+link, nil))
	if w.Code != status {
		t.Fatalf("%s: status %d, want %d\n%s", link, w.Code, status, w.Body)
	}
	if policy := w.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") ||
		strings.Contains(policy, "unsafe") {
		t.Errorf("%s: the policy is %q", link, policy)
	}
	return w.Body.String()
}

// all returns what a pattern's group matches throughout a page.
func all(page, pattern string) []string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(page, -1) {
		found = append(found, html.UnescapeString(match[1]))
	}
	return found
}

const (
	rowNames = `scope="row"><a href="[^"]*">([^<]*)`
	rowLinks = `scope="row"><a href="([^"]*)`
	heading  = `<h1[^>]*>([^<]*)`
)

func expect(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func TestOnlyWhatWasFullyMeasuredIsCalledHealthy(t *testing.T) {
	healthy, forecast := group("a", report.OK, 1, 1), stuck("a", 1)
	forecast.Status = report.OK
	for want, r := range map[string]report.Report{
		"Every group is keeping up":    {Groups: []report.Group{healthy}},
		"1 of 1 group needs attention": {Groups: []report.Group{forecast}},
		"No verdict on 1 of 2 groups":  {Groups: []report.Group{denied("b"), healthy}},
		"No verdict on 1 of 1 group":   {Groups: []report.Group{group("a", "a_new_status", 1, 1)}},
		"Not everything could be measured": {
			Groups: []report.Group{healthy}, Problems: []report.Problem{{Kind: report.NotFound}},
		},
		"The list of groups may be partial":               {Groups: []report.Group{healthy}, Problems: denied("b").Problems},
		"1 of 1 group needs attention, in a partial list": {Groups: []report.Group{forecast}, Problems: denied("b").Problems},
		"The measurements are stale":                      {Groups: []report.Group{healthy}, ObservedAt: time.Now().Add(-time.Hour)},
		"No groups or queues":                             {},
	} {
		synctest.Test(t, func(t *testing.T) {
			b := watching("default")
			b.Publish("default", &report.Report{ObservedAt: time.Now(), Groups: r.Groups, Problems: r.Problems}, 0)
			if !r.ObservedAt.IsZero() {
				time.Sleep(time.Minute)
			}
			expect(t, "heading", all(get(t, b, "", 200), heading), want)
		})
	}
}

func TestEarlyLagsAreShownBeforeTheirBacklogs(t *testing.T) {
	early := func(name string, unmeasured int) report.Group {
		return report.Group{
			Cluster: "default", Name: name, Kind: report.Classic, Status: report.Unknown, Reason: "not dated yet",
			Counts: report.Counts{Lag: maybe.Of[int64](1287)}, UnmeasuredPartitions: unmeasured,
		}
	}
	b := watching("default")
	b.PublishEarly("default", &report.Report{ObservedAt: time.Now(), Groups: []report.Group{early("a", 0), early("b", 1), denied("c")}})
	expect(t, "backlogs", all(get(t, b, "", http.StatusOK), `data-label="Backlog">-<small>([^<]*)`), "lag 1,287", "lag ≥1,287", "")
	expect(t, "the group's page", all(get(t, b, "group?group=a", http.StatusOK), `>(lag [^<]*)`), "lag 1,287")
}

func TestTheQueryChoosesTheRows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := watching("default")
		publish(b, 0, stuckBilling(0)...)
		for query, want := range map[string][]string{
			"":                                {"billing", "hr-sync", "search", "emails"},
			"?q=+BILL+":                       {"billing"},
			"?q=orders+mail":                  {"emails"},
			"?q=stuck+partition":              {"billing"},
			"?q=%ff%22%3E":                    nil,
			"?status=unknown":                 {"hr-sync"},
			"?sort=name":                      {"billing", "emails", "hr-sync", "search"},
			"?sort=time_lag":                  {"hr-sync", "billing", "search", "emails"},
			"?sort=x&page=-9&range=9y&q=mail": {"emails"},
		} {
			expect(t, query, all(get(t, b, query, 200), rowNames), want...)
		}
	})
}

func TestNamesakesAreToldApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := watching("default", "eu")
		publish(b, 0, stuck("billing", 1))
		expect(t, "while eu warms up", all(get(t, b, "group?group=jobs", 200), heading), "This group has not been seen")

		queue := group("billing", report.OK, 1, 0)
		queue.Cluster, queue.Vhost = "eu", "a/b"
		b.Publish("eu", &report.Report{ObservedAt: time.Now(), Groups: []report.Group{queue}}, 0)
		const link = "group?cluster=eu&group=billing&vhost=a%2Fb"
		expect(t, "choices", all(get(t, b, "group?group=billing", 200), `href="(group[^"]*)`), "group?cluster=default&group=billing", link)
		expect(t, "one cluster", all(get(t, b, "?cluster=eu", 200), rowLinks), link+"&list=cluster%3Deu")
		expect(t, "a range", all(get(t, b, link, 200), `href="([^"]*)" data-view>6h`),
			"group?cluster=eu&group=billing&range=6h&vhost=a%2Fb")
		get(t, b, "group?group=jobs", 404)
		get(t, b, "group", 404)
	})
}

func TestAFindingLinksToItsRunbook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := watching("default")
		publish(b, 0, stuck("billing", 1))
		expect(t, "links", all(get(t, b, "group?group=billing", 200), `href="([^"]*)">Runbook`), report.Runbook(report.StuckPartition))
	})
}

func TestMissingDataIsAGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := watching("default")
		replayDay(b, func(ago time.Duration) []report.Group {
			g := group("billing", report.OK, 5, 0)
			if ago > 8*time.Minute && ago < 9*time.Minute {
				g.TimeLagSeconds = maybe.Value[float64]{}
			}
			return []report.Group{g}
		})
		for span, want := range map[string]int{"5m": 1, "15m": 2, "6h": 3, "24h": 4} {
			for _, page := range []string{"?range=", "group?group=billing&range="} {
				line := all(get(t, b, page+span, 200), `class="line lag" d="([^"]*)`)[0]
				if pieces := strings.Count(line, "M"); pieces != want {
					t.Errorf("%s%s: the line has %d pieces, want %d", page, span, pieces, want)
				}
			}
		}
	})
}

func crowded() *board.Board {
	groups := []report.Group{group("wide", report.Behind, 400, 5000)}
	slices.Reverse(groups[0].Partitions)
	for i := range 9999 {
		groups = append(groups, group(fmt.Sprint("group-", i), report.OK, 1, 1))
	}
	b := watching("default")
	b.Watch(board.Watched{Name: "default", Interval: time.Hour})
	publish(b, 0, groups...)
	return b
}

func TestPagesAreBounded(t *testing.T) {
	b := crowded()
	list, wide := get(t, b, "", 200), get(t, b, "group?group=wide", 200)
	t.Logf("10,000 groups: %d KiB; 5,000 partitions: %d KiB", len(list)>>10, len(wide)>>10)
	if len(list) > 64<<10 || len(wide) > 160<<10 {
		t.Error("a page is too large")
	}
	expect(t, "the last page", all(get(t, b, "?page=999", 200), `"pager"><span>([^<]*)`), "9,951 to 10,000 of 10,000")
	expect(t, "a search", all(get(t, b, "?q=group-9998", 200), rowNames), "group-9998")
	expect(t, "the hottest cells", all(wide, `"heat-5" data-tip="([^:]*)`), "orders/0")
	expect(t, "cells left out", all(wide, `<small>([^<]*) no hotter`), "+1,334", "+1,334", "+1,333")
}

func BenchmarkPages(b *testing.B) {
	full := crowded()
	for _, link := range []string{"", "?q=group-9&sort=name", "group?group=wide"} {
		b.Run(link, func(b *testing.B) {
			for b.Loop() {
				get(b, full, link, 200)
			}
		})
	}
}

func TestThePageSaysSinceWhenWhatIsByDesignAndWhatCannotBeToldYet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Hour)
		delayed, early := group("delayed", report.OK, 118, 1), group("early", report.Unknown, 20, 1)
		delayed.UsualWaitSeconds, early.Undecided, early.Reason = maybe.Of(120.0), true, "only one commit was seen"
		b := watching("default")
		publish(b, 0, stuck("billing", 240), delayed, early)
		expect(t, "since", all(get(t, b, "group?group=billing", http.StatusOK), `<small>(since [^<]*)`), "since 00:56:00 UTC, 4m ago")
		for name, want := range map[string]string{
			"delayed": "Within its objective of 5m; records wait about 2m by design",
			"early":   "Cannot tell yet: only one commit was seen",
		} {
			expect(t, name, all(get(t, b, "group?group="+name, http.StatusOK), `"sentence">([^<]*)`), want)
		}
	})
}
