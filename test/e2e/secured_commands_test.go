//go:build real

package e2e

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	library "github.com/headway/headway"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/kafka"
	"github.com/headway/headway/kafka/clientfile"
)

func (s *securedStage) awaitCommit(t *testing.T, b backlog, offset int64) {
	t.Helper()
	admin := s.Admin(t)
	kafkatest.Eventually(t, func() error { return committedAt(t.Context(), admin, b.group, b.topic, map[int32]int64{0: offset}) })
}

// relayBacklog leaves a relay running, once it has worked off the backlog and dead-lettered one record.
func (s *securedStage) relayBacklog(t *testing.T, l login, b backlog, letters string) {
	t.Helper()
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Headway-Offset") == "7" {
			w.WriteHeader(http.StatusUnprocessableEntity)
			_, _ = io.WriteString(w, "no such customer")
		}
	}))
	t.Cleanup(service.Close)

	s.startHeadway(t, l.flags(t, "relay", "--group", b.group, "--topic", b.topic, "--to", service.URL,
		"--dead-letter-topic", letters, "--listen", "127.0.0.1:0")...)
	s.awaitCommit(t, b, 10)
}

func (s *securedStage) testRelayAndDeadLetters(t *testing.T) {
	l, b, letters := s.oauthLogin(t, s.Tokens.Register("relay", time.Hour)), s.backlog(t), s.Topic(t, 1, nil)
	s.allow(t, l.principal, kadm.OpRead, b)
	s.Grant(t, kadm.NewACLs().Allow(l.principal).Topics(letters).Operations(kadm.OpWrite))
	s.relayBacklog(t, l, b, letters)

	s.Grant(t, kadm.NewACLs().Allow(l.principal).Topics(letters).Operations(kadm.OpRead))
	listed := s.headway(t, l.flags(t, "dlq", "list", letters)...)
	listed.wantCode(t, exitDone)
	listed.wantSaidOnce(t, "no such customer")

	s.Grant(t, kadm.NewACLs().Allow(l.principal).Topics(b.topic).Operations(kadm.OpWrite))
	s.Grant(t,
		kadm.NewACLs().Allow(l.principal).Groups("headway-replay.").ResourcePatternType(kadm.ACLPatternPrefixed).Operations(kadm.OpRead))
	blind := s.headway(t, l.flags(t, "dlq", "replay", letters, "--execute")...)
	blind.wantCode(t, exitCannotTell)
	blind.wantSaidOnce(t, "DescribeConfigs")
	blind.wantSaidOnce(t, "Without Describe on every group")

	// The way that it offers needs no further right, and is remembered under another filter.
	own := s.Topic(t, 1, nil)
	s.Grant(t, kadm.NewACLs().Allow(l.principal).Topics(own).Operations(kadm.OpWrite))
	s.headway(t,
		l.flags(t, "dlq", "replay", letters, "--error", "customer", "--to", own, "--execute")...).wantSaidOnce(t, "Replayed 1 record")
	s.headway(t, l.flags(t, "dlq", "replay", letters, "--execute")...).wantSaidOnce(t, "Replayed nothing")

	s.Grant(t, kadm.NewACLs().Allow(l.principal).Topics(b.topic).Operations(kadm.OpDescribeConfigs))
	s.Grant(t, kadm.NewACLs().Allow(l.principal).Groups("*").Topics("*").Operations(kadm.OpDescribe))
	s.headway(t, l.flags(t, "dlq", "replay", letters, "--restart", "--execute")...).wantCode(t, exitDone)
	s.awaitCommit(t, b, 11)
}

func (s *securedStage) testSkipAndPlan(t *testing.T) {
	l, b, letters := s.scramLogin(t, s.User(t)), s.backlog(t), s.Topic(t, 1, nil)
	s.allow(t, l.principal, kadm.OpRead, b)
	s.Grant(t, kadm.NewACLs().Allow(l.principal).Topics(letters).Operations(kadm.OpWrite))

	// The command that the preview prints must carry the security settings.
	preview := s.headway(t, l.flags(t, "skip", b.group, "--save-topic", letters, "--quiet-for", "1s")...)
	preview.wantCode(t, exitDone)
	for _, args := range commandsIn(t, preview.stdout, binary) {
		s.headway(t, args...).wantCode(t, exitDone)
	}
	s.awaitCommit(t, b, 5)

	s.Grant(t, kadm.NewACLs().Allow(l.principal).Topics(b.topic).Operations(kadm.OpDescribeConfigs))
	args := append(l.flags(t, "plan", b.group, "--rate", "100/s", "--handler-time", "10ms"), briefly...)
	s.headway(t, args...).wantCode(t, exitCannotTell) // The stopped group may read topics that are hidden.
	plan := s.headway(t, append(args, "--include-topic", b.topic)...)
	plan.wantCode(t, exitDone)
	if !regexp.MustCompile(`Retention +7d +the topics`).MatchString(plan.stdout) {
		t.Error("the plan does not have the topic's retention")
	}
}

func (s *securedStage) testLibrary(t *testing.T) {
	l, b := s.scramLogin(t, s.User(t)), s.backlog(t)
	s.allow(t, l.principal, kadm.OpRead, b)
	file, err := clientfile.Load(l.file(t))
	if err != nil {
		t.Fatal(err)
	}
	source := kafka.Source{Brokers: file.Brokers, ClientOptions: file.Options, Group: b.group, Topics: []string{b.topic}}
	consumer, err := library.New(source, taking(0), library.Config{})
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error, 1)
	go func() { stopped <- consumer.Run(ctx) }()
	defer func() {
		stop()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	}()
	s.awaitCommit(t, b, 10)
}
