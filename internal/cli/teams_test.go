package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

func TestEachOfFortyOwnersGetsExactlyItsOwnGroups(t *testing.T) {
	t.Parallel()
	const owners, each = 40, 10
	var mu sync.Mutex
	heard := map[string][]string{}
	hooks := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		var m struct {
			State     string
			Incidents []struct{ Group, Owner string }
		}
		if err := json.NewDecoder(request.Body).Decode(&m); err != nil {
			t.Error(err)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, in := range m.Incidents {
			// A busy machine may make the monitor warn of itself, or a group escalate. Only a repeated opening counts twice.
			who, list := in.Owner+" "+in.Group, heard[request.URL.Path]
			if (in.Group != "" || request.URL.Path != "/all") && (m.State == "opened" || !slices.Contains(list, who)) {
				heard[request.URL.Path] = append(list, who)
			}
		}
	}))
	t.Cleanup(hooks.Close)

	c, want := newCluster(t), map[string][]string{}
	ownerLines, groupLines := "", ""
	for o := range owners {
		owner := fmt.Sprintf("team-%02d", o)
		path := "/hunter2/" + owner
		ownerLines += fmt.Sprintf("  %s: {webhook: '${file:%s}'}\n", owner, save(t, "url", "%s\n", hooks.URL+path))
		for g := range each {
			group := fmt.Sprintf("app-%02d-%d", o, g)
			c.commit(t, group, "orders", 40)
			groupLines += fmt.Sprintf("  - {match: %s, owner: %s}\n", group, owner)
			want[path], want["/all"] = append(want[path], owner+" "+group), append(want["/all"], owner+" "+group)
		}
	}
	c.commit(t, "nightly", "orders", 40)
	groupLines += "  - {match: nightly, owner: team-00, alerts: none}\n  - {match: '.*', objective: 1s, labels: {tier: gold}}\n"
	text := fmt.Sprintf("bootstrap-server: %s\ninterval: 500ms\nwindow: 2s\nwebhook: '${file:%s}/all'\nowners:\n%sgroups:\n%s",
		c.address, save(t, "url", "%s\n", hooks.URL), ownerLines, groupLines)
	file, db := save(t, "headway.yaml", "%s", text), filepath.Join(t.TempDir(), "headway.db")
	r := leaveRunning(t, "serve", "--config", file, "--store", db)
	r.await("every opening", func() bool {
		mu.Lock()
		defer mu.Unlock()
		for path, groups := range want {
			if len(heard[path]) < len(groups) {
				return false
			}
		}
		return true
	})

	save(t, file, "%s", strings.Replace(text, "owner: team-07", "owner: taem-07", 1))
	r.hangups <- syscall.SIGHUP
	r.awaitBody("/metrics", "headway_config_last_reload_successful 0")
	r.await("the reason", func() bool { return strings.Contains(r.log(), "headway.yaml:117: unknown owner") })
	r.awaitBody("/api/v1/incidents?owner=team-00", `"group":"nightly"`)
	r.awaitBody("/?owner=team-00", "alerts off")
	_, metrics := r.get("/metrics")
	mentions(t, metrics, `headway_group_owner{cluster="default",group="app-07-0",owner="team-07"} 1`)
	if strings.Contains(metrics+r.log(), "hunter2") {
		t.Error("a webhook's URL was printed")
	}

	views := map[string]string{}
	for _, path := range []string{"/", "/incidents", "/api/v1/groups", "/api/v1/incidents"} {
		_, views[path] = r.get(path + "?owner=team-07")
	}
	views["server"] = headway(t, "incidents", "--server", r.url, "--owner", "team-07").exits(t, exitDone).stdout
	views["store"] = headway(t, "incidents", "--store", db, "--owner", "team-07").exits(t, exitDone).stdout
	for name, view := range views {
		if !strings.Contains(view, "app-07-0") || !strings.Contains(view, "app-07-9") || strings.Contains(view, "app-08") {
			t.Errorf("%s does not show just the groups of team-07:\n%s", name, view)
		}
	}
	mu.Lock()
	defer mu.Unlock()
	for path, groups := range want {
		if got := slices.Sorted(slices.Values(heard[path])); !slices.Equal(got, groups) {
			t.Errorf("%s got %q, want %q", path, got, groups)
		}
	}
}

func TestASlipAboutOwnersNamesItsLineAndItsFix(t *testing.T) {
	t.Parallel()
	const entry = "owners: {payments: {}}\ngroups:\n- match: a\n  "
	for text, want := range map[string]string{
		entry + "owner: paymnets":                      `:4: unknown owner "paymnets": write "payments"`,
		entry + "owner: search":                        ":4: unknown owner \"search\": add `search: {}` under owners",
		entry + "owner: http://a/hunter2":              ":4: owner takes the name",
		entry + "labels: {cluster: x}":                 ":4: the label cluster is reserved: give it another name",
		entry + "labels: {severity: x}":                ":4: the label severity is reserved: to lower it",
		entry + "labels: {on-call: x}":                 ":4: write a label as",
		entry + "labels: {tier: }":                     ":4: give the label tier one value",
		entry + "labels: gold":                         ":4: write labels as",
		entry + "runbook: javascript:alert(1)":         ":4: write runbook as a URL",
		entry + "alerts: off":                          "none",
		entry + "objective: 60":                        "headway.yaml:4)",
		"owners:\n  a: http://a/hunter2":               ":2: write an owner as",
		"owners:\n  a: {webhook: a/hunter2}":           ":2: the webhook of a: the URL must start with",
		"owners:\n  a: {webhook: }":                    ":2: the webhook of a: give one URL",
		"owners:\n  a: {webhok: http://a/hunter2}":     `:2: unknown key "webhok"`,
		"owners:\n  a: {webhook: '${env:NOT_SET}'}":    ":2: the webhook of a: ${env:NOT_SET} is empty",
		"owners:\n  a: {webhook: '${file:nowhere}'}":   ":2: the webhook of a: cannot read ${file:nowhere}",
		"owners:\n  a: {webhook: '${http://hunter2}'}": ":2: the webhook of a: write ${env:NAME}",
	} {
		file := save(t, "headway.yaml", "%s", text)
		out := headway(t, "serve", "-b", "127.0.0.1:1", "--listen", "0", "--config", file).exits(t, exitUsage)
		mentions(t, out.stderr, want)
		if strings.Contains(out.stderr, "hunter2") {
			t.Errorf("a secret was printed: %s", out.stderr)
		}
	}
}
