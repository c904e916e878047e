package web_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/report"
)

func TestASharedCauseIsSaidOnceAndLeadsToItsGroups(t *testing.T) {
	const said, members = `<strong>(Shared cause[^<]*)`, `(?s)class="members">(.*?)</p>`
	a, b := stuck("a&b", 90), stuck("<b>", 80)
	a.SharedCause, b.SharedCause, a.Owner = "host/x", "host/x", "pay"
	well := group("well", report.OK, 1, 1)
	well.Owner = "search"
	var site board.Board
	site.Watch(board.Watched{Name: "default", Interval: time.Minute})
	site.Publish("default", &report.Report{
		ObservedAt: time.Now(), Groups: []report.Group{a, b, well},
		SharedCauses: []report.SharedCause{{ID: "host/x", Cluster: "default", Certainty: report.Suspected, Summary: "Host <x>", Count: 2}},
	}, 0)

	list := get(t, &site, "", http.StatusOK)
	expect(t, "banners", all(list, said), "Shared cause, suspected:")
	if strings.Contains(list, "<x>") {
		t.Error("a host's name is markup")
	}
	links := all(all(list, members)[0], `href="([^"]*)`)
	expect(t, "links", links, "group?"+a.ID().Query(), "group?"+b.ID().Query())
	expect(t, "a member's page", all(get(t, &site, links[0], http.StatusOK), said), "Shared cause, suspected:")
	expect(t, "another page", all(get(t, &site, "group?group=well", http.StatusOK), said))
	expect(t, "an owner's list", all(get(t, &site, "?owner=pay", http.StatusOK), `</a> (and \d+ more)`), "and 1 more")
	expect(t, "another owner's list", all(get(t, &site, "?owner=search", http.StatusOK), said))
}
