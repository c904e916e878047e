//go:build real

package e2e

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"golang.org/x/crypto/bcrypt"

	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/testkit/rabbittest"
)

// Records and replies hold dataMarker, which a dead letter may keep. Secrets hold secretMarker, which it may not.
const dataMarker, secretMarker = "card4111111111111111", "sesame7"

func TestRealRelayLeaksNoMarker(t *testing.T) {
	t.Parallel()
	t.Run("Kafka", func(t *testing.T) {
		t.Parallel()
		c := kafkatest.Start(t, kafkatest.ACLs())
		user := kafkatest.User{Name: "relay", Password: "sasl-" + secretMarker}
		c.SetPassword(t, user)
		c.Grant(t, kadm.NewACLs().Allow(user.Principal()).Topics("*").Groups("*").Operations(kadm.OpAll))
		login := func(t *testing.T, password string) []string {
			return []string{"--bootstrap-server", c.SASLAddrs(t)[0], "--command-config", saved(t, "client.properties",
				"security.protocol=SASL_PLAINTEXT", "sasl.mechanism=SCRAM-SHA-512", "sasl.username=relay", "sasl.password="+password)}
		}
		inBothModes(t, func(t *testing.T, mode ...string) {
			s := newRelayStageOn(t, c, 1)
			source := s.topicSource(slices.Concat(mode, login(t, user.Password)))
			shown := tryToLeak(t, s, source, login(t, "wrong-"+secretMarker))
			commits, err := s.admin.FetchOffsets(t.Context(), s.group)
			note := commits[s.topic][0].Metadata
			if err != nil || note == "" {
				t.Fatalf("there is no commit note: %v", err)
			}
			_, encoded, _ := strings.Cut(note, ".")
			decoded, err := base64.RawURLEncoding.DecodeString(encoded)
			if err != nil {
				t.Fatal(err)
			}
			shown["the commit note"] = note + string(decoded)
			wantNoMarker(t, shown)
		})
	})
	rabbittest.Each(t, func(t *testing.T, b *rabbittest.Broker) {
		inBothModes(t, func(t *testing.T, mode ...string) {
			wrongLogin := []string{"--amqp", strings.Replace(b.AMQP("/"), b.Password, "wrong-"+secretMarker, 1)}
			wantNoMarker(t, tryToLeak(t, newRelayStage(t, 1), queueSource(t, b, mode), wrongLogin), b.Password)
		})
	})
}

// tryToLeak returns everything that relays have shown, by where.
func tryToLeak(t *testing.T, s *relayStage, source relaySource, wrongLogin []string) map[string]string {
	t.Helper()
	hash, err := bcrypt.GenerateFromPassword([]byte("web-"+secretMarker), bcrypt.MinCost)
	if err != nil {
		t.Fatal(err)
	}
	port := awaitOutput(t, s.node([]string{"MARKER=" + dataMarker}, "testdata/echo-service.js"), `port (\d+)\n`)
	flags := []string{
		"--to", fmt.Sprintf("http://user-%s:pass-%[1]s@127.0.0.1:%s/path-%[1]s?query=%[1]s", secretMarker, port),
		"--header", "X-Token: token-" + secretMarker, "--web-config",
		saved(t, "web.yaml", fmt.Sprintf("basic_auth_users: {ops: '%s'}", hash)),
		"--key", "json:card", "--class", "json:card", "--published-at", "json:card", "--give-up-after", "10ms",
	}
	if slices.Contains(source.flags, "--batch-size") {
		flags = append(flags, "--json") // The other form of the log.
	}
	relay := source.relay(flags...)
	failures := []string{"rejected", "thrown", "not-found", "too-large", "bad-status", "bad-header", "bad-trailer"}
	ops := url.UserPassword("ops", "web-"+secretMarker)
	letters, handled := "", 0
	for _, reply := range slices.Concat([]string{"fine", "after-the-end", "bad-results"}, failures) {
		source.publish(message{
			key: dataMarker, value: fmt.Appendf(nil, `{"card": %q}`, dataMarker),
			headers: map[string]string{"reply": reply, dataMarker: dataMarker},
		})
		// One at a time, since a raw reply would stand for the whole of a batch. Only a batch has results.
		if slices.Contains(failures, reply) || (reply == "bad-results" && slices.Contains(source.flags, "--batch-size")) {
			letters += source.nextLetter() + "\n"
		} else {
			handled++
			awaitRoute(t, relay, ops, "/metrics", fmt.Sprintf(`handled_records_total\{class="other".* %d\n`, handled))
		}
	}
	basic := base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "user-%s:pass-%[1]s", secretMarker))
	if !strings.Contains(letters, "422 Unprocessable Entity: "+dataMarker) || strings.Contains(letters, secretMarker) ||
		strings.Contains(letters, basic) {
		t.Errorf("the dead letters should have the reply and no secret:\n%s", letters)
	}

	shown := map[string]string{}
	for _, route := range []string{"/metrics", "/healthz", "/readyz", "/debug/pprof/cmdline", "/debug/vars"} {
		shown[route] = readRoute(t, relay, ops, route)
	}
	shown["a refusal"] = readRoute(t, relay, url.UserPassword("ops", "wrong-"+secretMarker), "/metrics")
	relay.Stop()
	shown["the log"] = relay.Output()
	log := shown["the log"]
	if !strings.Contains(log, "302 Found") || !strings.Contains(log, "404 Not Found") || strings.Contains(log, string(hash)) {
		t.Errorf("the log should have each status, and no password's hash:\n%s", log)
	}

	for name, mistake := range map[string][]string{
		"a wrong login":      wrongLogin,
		"a wrong URL":        {"--to", "http://user:" + secretMarker + "@[bad/" + secretMarker},
		"a wrong header":     {"--header", "X-Token " + secretMarker},
		"a wrong web config": {"--web-config", saved(t, "web.yaml", "basic_auth_users: "+secretMarker)},
	} {
		refused := source.relay(slices.Concat(flags, mistake)...)
		if awaitExit(t, refused) == nil {
			t.Errorf("the relay took %s", name)
		}
		shown["the answer to "+name] = refused.Output()
	}
	return shown
}

func wantNoMarker(t *testing.T, shown map[string]string, otherSecrets ...string) {
	t.Helper()
	for where, text := range shown {
		for _, marker := range append(otherSecrets, dataMarker, secretMarker) {
			if strings.Contains(text, marker) {
				t.Errorf("%s has %s:\n%.3000s", where, marker, text)
			}
		}
	}
}
