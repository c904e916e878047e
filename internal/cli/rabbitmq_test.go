package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

const rabbitSecret = "hunter2/#?@x"

func (r result) keepsTheSecret(t *testing.T) result {
	t.Helper()
	if strings.Contains(r.stdout+r.stderr, "hunter2") {
		t.Errorf("the password is shown:\n%s%s", r.stdout, r.stderr)
	}
	return r
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestRabbitCredentialsAreTakenEveryWayAndNeverShown(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch user, password, _ := r.BasicAuth(); {
		case user != `corp\svc` || password != rabbitSecret:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/api/nodes":
			fmt.Fprint(w, `[]`)
		default:
			fmt.Fprint(w,
				`{"page_count":1,"items":[{"vhost":"/","name":"jobs","consumers":0,"messages_ready":50,"messages_unacknowledged":0}]}`)
		}
	}))
	defer api.Close()
	host, dir := strings.TrimPrefix(api.URL, "http://"), t.TempDir()
	for name, content := range map[string]string{
		"password": "\ufeff" + rabbitSecret + "\r\n",
		"headway.yaml": fmt.Sprintf("rabbitmq-user: corp\\svc\nrabbitmq-password-file: password\n"+
			"clusters:\n- name: a\n  rabbitmq: %s\n- name: b\n  rabbitmq: %[1]s\n", api.URL),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, args := range [][]string{
		{"--rabbitmq", "http://corp%5Csvc:" + url.QueryEscape(rabbitSecret) + "@" + host + "/#/queues"},
		{"--rabbitmq", "http://corp%5Csvc:hunter2%2F%23%3F%40x@" + host + "/api/"},
		{"--rabbitmq", host, "--rabbitmq-user", `corp\svc`, "--rabbitmq-password-file", filepath.Join(dir, "password")},
		{"--config", filepath.Join(dir, "headway.yaml")},
	} {
		mentions(t, headway(t, append([]string{"lag"}, args...)...).keepsTheSecret(t).exits(t, exitDone).stdout,
			"jobs", "50", "explain "+args[0])
	}
	in := invocation{env: map[string]string{passwordVariable: rabbitSecret, "HEADWAY_BOOTSTRAP_SERVER": "127.0.0.1:1"}}
	mentions(t, in.run(t, "lag", "--rabbitmq", api.URL, "--rabbitmq-user", `corp\svc`).keepsTheSecret(t).exits(t, exitDone).stdout,
		`--rabbitmq-user 'corp\svc'`)

	unencoded := headway(t, "lag", "--rabbitmq", "http://u:"+rabbitSecret+"@"+host).keepsTheSecret(t)
	mentions(t, oneLine(unencoded.stderr), "percent-encode")

	address := "http://u:" + url.QueryEscape(rabbitSecret) + "@" + host
	for command, cause := range map[string]string{
		"lag":            "refused the user name or password",
		"lag -b " + host: "each name a cluster",
		"explain --peek": "only for Kafka",
		"skip billing --topic jobs --partition 0": "only on Kafka",
		"dlq list jobs": "only on Kafka",
		"plan jobs":     "only on Kafka",
	} {
		mentions(t, oneLine(headway(t, append(strings.Fields(command), "--rabbitmq", address)...).keepsTheSecret(t).stderr), cause)
	}
}

func TestExplainWaitsForAQueuesFirstStatistics(t *testing.T) {
	var listings atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/api/overview":
			fmt.Fprint(w, `{}`)
		case r.URL.Path != "/api/queues":
			fmt.Fprint(w, `[]`)
		case listings.Add(1) == 1:
			fmt.Fprint(w, `{"page_count":1,"items":[{"vhost":"/","name":"jobs"}]}`)
		default:
			fmt.Fprint(w,
				`{"page_count":1,"items":[{"vhost":"/","name":"jobs","consumers":1,"messages_ready":0,"messages_unacknowledged":0}]}`)
		}
	}))
	defer api.Close()
	headway(t, "explain", "--rabbitmq", api.URL, "--window", "2s").exits(t, exitDone)
}

func TestAUserThatIsLimitedOnPurposeCanNameItsQueuesInTheFile(t *testing.T) {
	t.Parallel()
	answers := map[string]string{
		"/api/queues": `{"page_count":1,"total_count":1,` +
			`"items":[{"vhost":"/","name":"jobs","consumers":1,"messages_ready":0,"messages_unacknowledged":0}]}`,
		"/api/overview":  `{"object_totals":{"queues":2}}`,
		"/api/vhosts":    `[{"name":"/"},{"name":"other","messages":300}]`,
		"/api/exchanges": `[{"vhost":"/"}]`,
	}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, cmp.Or(answers[r.URL.Path], "[]"))
	}))
	t.Cleanup(api.Close)
	lag := func(include string) result {
		return headway(t, "lag", "--config", save(t, "headway.yaml", "rabbitmq: %s\ninclude-group: %s", api.URL, include))
	}
	lag("jobs").exits(t, exitDone)
	for _, include := range []string{"job*", "[jobs, job*]", "jobs|mail"} {
		mentions(t, lag(include).exits(t, exitCouldNotTell).stderr, "virtual host other are hidden")
	}
}
