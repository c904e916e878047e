//go:build real

package e2e

import (
	"strings"
	"testing"
)

func TestRealRelayHoldsABadFirstRecordUntilAnotherIsAccepted(t *testing.T) {
	t.Parallel()
	onBothBrokers(t, func(t *testing.T, s *relayStage, source relaySource) {
		to := awaitOutput(t, s.node(nil, exampleService, "0"), `--to (\S+)\n`)
		relay := source.relay("--to", to, "--max-backoff", "1s")
		awaitRoute(t, relay, nil, "/readyz", "^ok")

		source.publish(message{key: "bad", value: []byte("not JSON")})
		awaitUnready(t, relay, "--give-up-after")
		awaitOutput(t, relay, "attempt=3")
		if strings.Contains(relay.Output(), "dead-lettered a record") {
			t.Fatal("it was dead-lettered with no proof")
		}

		source.publish(message{key: "good", value: []byte("{}")})
		if cause := source.nextLetter(); !strings.HasSuffix(cause, "422 Unprocessable Entity: the value is not JSON") {
			t.Errorf("the dead letter's error is %q", cause)
		}
		awaitRoute(t, relay, nil, "/readyz", "^ok")
	})
}

// A rollout adds a member to a group that may have nothing for it.
func TestRealRelayIsReadyWithNoPartition(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"classic", "consumer"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			s := newRelayStage(t, 1)
			s.journalService()
			source := relaySource{t: t, flags: []string{"-b", s.cluster.Bootstrap(), "--group", s.group, "--topic", s.topic}}
			for range 2 {
				awaitRoute(t, source.relay("--to", "unix:"+s.socket, "--group-protocol", protocol), nil, "/readyz", "^ok")
			}
		})
	}
}
