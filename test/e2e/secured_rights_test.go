//go:build real

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/headway/headway/internal/check"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/testkit/securedkafka"
)

const aclScript = "kafka-acls.sh"

func (s *securedStage) testDocumentedRights(t *testing.T) {
	page, err := os.ReadFile("../../docs/permissions.md")
	if err != nil {
		t.Fatal(err)
	}
	user, b := kafkatest.User{Name: "headway", Password: s.newSecret()}, s.backlog(t)
	s.SetPassword(t, user)
	l := s.scramLogin(t, user)
	s.administer(t, commandsIn(t, string(page), aclScript)[:1])
	flags := l.flags(t, "--include-group", b.group) // Not by name, so that it has to be listed.

	wantLimited := func(t *testing.T, g report.Group) {
		t.Helper()
		wantLag(t, g, "6")
		if !g.TimeLagSeconds.Known() || len(g.Problems) > 0 {
			t.Errorf("the time lag is %v with problems %v, but Describe is enough", g.TimeLagSeconds, g.Problems)
		}
		for _, right := range []string{"Read ACL", "DescribeConfigs ACL", "Describe ACL on the cluster"} {
			if !slices.ContainsFunc(g.Notes, func(n report.Note) bool {
				return n.Code == report.Limited && strings.Contains(n.Message, right)
			}) {
				t.Errorf("no note says what is lost without the %s: %v", right, g.Notes)
			}
		}
	}
	t.Run("lag", func(t *testing.T) {
		r := s.headway(t, append([]string{"lag", "--json"}, flags...)...)
		r.wantCode(t, exitDone)
		wantLimited(t, r.group(t, b.group))
	})
	t.Run("explain", func(t *testing.T) {
		r := s.headway(t, slices.Concat([]string{"explain", "--json", "--objective", "1s"}, briefly, flags)...)
		r.wantCode(t, exitTrouble)
		g := r.group(t, b.group)
		wantLimited(t, g)
		if !slices.Contains(causes(g), report.NoConsumers) {
			t.Errorf("the causes are %v, want %s", causes(g), report.NoConsumers)
		}
	})
	t.Run("serve", func(t *testing.T) {
		wantLimited(t, s.serve(t, flags...).await("the lag", func(r report.Report) bool {
			return hasLag(r, 6) && r.Groups[0].TimeLagSeconds.Known()
		}).Groups[0])
	})
}

// Each principal is named in another way, and check has to work the name out.
func (s *securedStage) testPrintedRights(t *testing.T) {
	t.Run("a monitor with a certificate", func(t *testing.T) {
		client, principal := s.certificate(t)
		l := login{principal, s.ListenerAddr(t, securedkafka.MutualTLS), s.trustPEM()}.with(
			"security.protocol=SSL", "ssl.keystore.type=PEM", "ssl.keystore.location="+client.BundleFile)
		b := s.backlog(t)
		s.followCheck(t, l.flags(t, "check", b.group))
		wantLag(t, s.headway(t, l.flags(t, "lag", "--json", b.group)...).group(t, b.group), "6")
	})
	t.Run("a consumer with a keytab", func(t *testing.T) {
		l, b, letters := s.kerberosLogin(t), s.backlog(t), s.Topic(t, 1, nil)
		s.followCheck(t, l.flags(t, "check", "--group", b.group, "--topic", b.topic, "--dead-letter-topic", letters))
		s.relayBacklog(t, l, b, letters)
	})
}

// followCheck runs the commands that a failing check prints, until it finds
// nothing amiss. A group's topics only come to light once the group is visible.
func (s *securedStage) followCheck(t *testing.T, args []string) {
	t.Helper()
	r := s.headway(t, args...)
	r.wantCode(t, exitCannotTell)
	for range 2 {
		s.administer(t, commandsIn(t, r.stdout, aclScript))
		if r = s.headway(t, args...); !strings.Contains(r.stdout, aclScript) {
			break
		}
	}
	r = s.headway(t, append(args, "--json")...)
	r.wantCode(t, exitDone)
	var outcome check.Report
	if err := json.Unmarshal([]byte(r.stdout), &outcome); err != nil {
		t.Fatal(err)
	}
	for _, result := range outcome.Checks {
		if result.Status != check.OK {
			t.Errorf("after its own advice, check still says %+v", result)
		}
	}
}

// administer runs Kafka's ACL tool, with an administrator's login in place of
// the one in each command, and returns once the node enforces the result.
func (s *securedStage) administer(t *testing.T, commands [][]string) {
	t.Helper()
	admin := s.scramLogin(t, s.User(t))
	s.Grant(t, kadm.NewACLs().Allow(admin.principal).Clusters().Operations(kadm.OpAlter))
	for _, args := range commands {
		for flag, value := range map[string]string{"--bootstrap-server": admin.broker, "--command-config": admin.file(t)} {
			i := slices.Index(args, flag)
			if i < 0 {
				t.Fatalf("%q lacks %s", args, flag)
			}
			args[i+1] = value
		}
		s.tools.Run(t, kafkatest.ACLCommand, args...)
	}
	// ACLs take effect in order, and Grant waits for its own.
	s.Grant(t, kadm.NewACLs().Allow(admin.principal).Clusters().Operations(kadm.OpDescribe))
}

// commandsIn returns the arguments of each command in a text that runs a
// program, as a shell splits them when the command is pasted.
func commandsIn(t *testing.T, text, program string) (commands [][]string) {
	t.Helper()
	for _, found := range regexp.MustCompile(`(?m)^ *`+regexp.QuoteMeta(program)+` ((?:.*\\\n)*.*)$`).FindAllStringSubmatch(text, -1) {
		words := kafkatest.Run(t, exec.CommandContext(t.Context(), "sh", "-c", `printf '%s\n' `+found[1]))
		commands = append(commands, strings.Split(strings.TrimSuffix(words, "\n"), "\n"))
	}
	if len(commands) == 0 {
		t.Fatalf("found no command of %s in:\n%s", program, text)
	}
	return commands
}
