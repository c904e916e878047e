package cli

import (
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/crypto/bcrypt"
)

func TestServeTakesSilencesOnceAllowedAndFromItsUsers(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.commit(t, "billing", "orders", 40)
	hash, _ := bcrypt.GenerateFromPassword([]byte("pw"), bcrypt.MinCost)
	const settings = "interval: 100ms\nstore: memory\nallow-silences: %t"
	file, users := save(t, "headway.yaml", settings, false), save(t, "web.yaml", "basic_auth_users: {ops: '%s'}", hash)
	r := leaveRunning(t, "serve", "-b", c.address, "--config", file, "--web-config", users)
	post := func(path string) string {
		body := strings.NewReader(`{"group": "billing", "duration": "1d", "comment": "moving"}`)
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, r.url+path, body)
		request.Host = "headway.test" // With passwords, a page may have any name.
		request.Header.Set("Origin", "http://headway.test")
		response, err := r.client.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return response.Status + " " + string(text)
	}
	mentions(t, post("/api/v1/silences"), "401 Unauthorized")
	r.url = strings.Replace(r.url, "//", "//ops:pw@", 1)
	r.awaitBody("/readyz", "ok")
	r.awaitBody("/api/v1/group?group=billing", `"lag":60`)
	for _, path := range []string{"/api/v1/silences", "/silences", "/unsilence"} {
		mentions(t, post(path), "403 Forbidden", "--allow-silences")
	}

	save(t, file, settings, true)
	r.hangups <- syscall.SIGHUP
	r.awaitBody("/group?group=billing", "Silence its alerts")
	mentions(t, post("/api/v1/silences"), "201 Created", `"author":"ops"`)
	r.awaitBody("/metrics", `headway_group_quiet{cluster="default",group="billing",alerts="none"} 1`)

	save(t, file, settings, false)
	r.hangups <- syscall.SIGHUP
	r.awaitBody("/silences", "--allow-silences")
	mentions(t, post("/api/v1/silences"), "403 Forbidden")
	r.awaitBody("/api/v1/group?group=billing", `"comment":"moving"`)
}
