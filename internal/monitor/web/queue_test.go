package web_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
)

func queue(vhost string, status report.Status, late float64) report.Group {
	g := group("jobs", status, late, 0)
	g.Kind, g.Vhost = report.Queue, vhost
	g.State = "running"
	g.TimeLagMethod, g.TimeLagErrorSeconds = report.Estimate, maybe.Value[float64]{}
	g.Queue = &report.QueueState{Type: "quorum", Ready: maybe.Of(g.Backlog.Or(0) - 10), Unacknowledged: maybe.Of[int64](10)}
	return g
}

func TestQueuesAreShownInTheirOwnWords(t *testing.T) {
	b := watching("default")
	publish(b, 0, queue("a/b", report.Stalled, 100), queue("/", report.OK, 1))
	list := get(t, b, "", http.StatusOK)
	expect(t, "heading", all(list, heading), "1 of 2 queues needs attention")
	expect(t, "vhosts", all(list, `<span>vhost ([^<]*)`), "a/b", "/")

	pages := []string{list, get(t, b, "group?group=jobs", http.StatusOK), get(t, b, "group?group=gone", http.StatusNotFound)}
	for i, depth := range []string{"1,690 ready, 10\u00a0unacknowledged", "7 ready, 10\u00a0unacknowledged"} {
		page := get(t, b, all(list, rowLinks)[i], http.StatusOK)
		if !strings.Contains(page, depth) || !strings.Contains(page, "3 consumers, quorum queue") ||
			!strings.Contains(page, "an estimate, objective") {
			t.Errorf("the page lacks %s, its consumers or the mark of an estimate:\n%s", depth, page)
		}
		pages = append(pages, page)
	}
	for _, page := range pages {
		words := regexp.MustCompile(`<[^>]*>`).ReplaceAllString(page, " ")
		expect(t, "Kafka's words", all(words, `(?i)(partition|offset|commit|member|group|record|rebalance)`))
	}
}

func TestGroupsAndQueuesShareTheList(t *testing.T) {
	b := watching("default")
	publish(b, 0, queue("/", report.Stalled, 100), group("jobs", report.OK, 1, 1))
	list := get(t, b, "", http.StatusOK)
	expect(t, "heading", all(list, heading), "1 of 2 groups and queues needs attention")
	expect(t, "sizes", all(list, `<span>(3 \w+)`), "3 consumers", "3 members")
}
