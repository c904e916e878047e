//go:build real

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/testkit/process"
)

// A securedMonitor is a running `headway serve`, whose every answer is searched for secrets.
type securedMonitor struct {
	*process.Process
	t     *testing.T
	stage *securedStage
	url   string
}

func (s *securedStage) serve(t *testing.T, args ...string) *securedMonitor {
	t.Helper()
	p := s.startHeadway(t, append([]string{"serve", "--listen", "127.0.0.1:0", "--interval", "1s", "--window", "4s"}, args...)...)
	return &securedMonitor{p, t, s, awaitOutput(t, p, `url=(http://[^/]+)/`)}
}

func (m *securedMonitor) get(route string) string {
	m.t.Helper()
	response, err := http.Get(m.url + route) //nolint:noctx // It answers from memory.
	if err != nil {
		m.t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		m.t.Fatal(err)
	}
	m.stage.wantNoSecret(m.t, route, string(body))
	return string(body)
}

// await returns the first report that is as wanted.
func (m *securedMonitor) await(what string, wanted func(report.Report) bool) (r report.Report) {
	m.t.Helper()
	kafkatest.Eventually(m.t, func() error {
		body := m.get("/api/v1/groups")
		if r = (run{stdout: body}).report(m.t); !isRound(r) || !wanted(r) {
			return fmt.Errorf("waiting for %s: %s", what, body)
		}
		return nil
	})
	m.get("/metrics")
	m.get("/readyz")
	return r
}

// isRound tells a round's report from what the monitor answers before its first round has ended.
func isRound(r report.Report) bool {
	return !slices.ContainsFunc(r.Problems, func(p report.Problem) bool { return p.Kind == report.WarmingUp })
}

// hasLag reports whether there are groups, and each has this lag.
func hasLag(r report.Report, want int) bool {
	return len(r.Groups) > 0 && !slices.ContainsFunc(r.Groups, func(g report.Group) bool { return cell(g.Lag) != fmt.Sprint(want) })
}

func problemsOf(r report.Report) []report.Problem {
	problems := slices.Clone(r.Problems)
	for _, g := range r.Groups {
		problems = append(problems, g.Problems...)
	}
	return problems
}

// onlyStarved reports whether there are problems, and a lack of CPU explains each.
func onlyStarved(r report.Report) bool {
	problems := problemsOf(r)
	return len(problems) > 0 && !slices.ContainsFunc(problems, func(p report.Problem) bool {
		return p.Kind != report.Stale && !strings.Contains(p.Message, starved)
	})
}

// The broker drops a connection whose session or token has run out.
func (s *securedStage) testExpiringLogins(t *testing.T) {
	const lifetime, lifetimes = 12 * time.Second, 3
	client, b := s.Tokens.Register("monitor", lifetime), s.backlog(t)
	config := []string{"clusters:"}
	for name, l := range map[string]login{"oauth": s.oauthLogin(t, client), "kerberos": s.kerberosLogin(t)} {
		s.allow(t, l.principal, kadm.OpDescribe, b)
		config = append(config, fmt.Sprintf("- {name: %s, command-config: %q}", name, l.file(t)))
	}
	m := s.serve(t, "--config", saved(t, "headway.yaml", config...), b.group, "--include-topic", b.topic)

	seesBoth := func(r report.Report, lag int) bool { return len(r.Groups) == 2 && hasLag(r, lag) }
	m.await("the first lag", func(r report.Report) bool { return seesBoth(r, 6) })
	began := time.Now()
	m.await("several tokens to expire", func(r report.Report) bool {
		for _, token := range s.Tokens.Issued(client.ID) {
			s.secret(token)
		}
		if !seesBoth(r, 6) {
			if !onlyStarved(r) {
				t.Fatalf("serve went blind after %s: %+v", time.Since(began), problemsOf(r))
			}
			t.Log("the broker was starved")
		}
		return time.Since(began) > lifetimes*lifetime
	})
	s.Produce(t, b.topic, 0, 1)
	m.await("the new record", func(r report.Report) bool { return seesBoth(r, 7) })
	t.Logf("%d tokens in %s", len(s.Tokens.Issued(client.ID)), time.Since(began))
}

func (s *securedStage) testRotatedPassword(t *testing.T) {
	user, b := s.User(t), s.backlog(t)
	s.allow(t, user.Principal(), kadm.OpDescribe, b)
	config, passwordFile := s.scramYAML(t, user)
	m := s.serve(t, "--config", config, b.group, "--include-topic", b.topic)
	m.await("the first lag", func(r report.Report) bool { return hasLag(r, 6) })

	// The file changes only once the old password has stopped working, so that no old session can pass for the new.
	user.Password = s.newSecret()
	s.SetPassword(t, user)
	m.await("the old password to be refused", func(r report.Report) bool {
		return !hasLag(r, 6) && slices.ContainsFunc(problemsOf(r), func(p report.Problem) bool { return p.Kind == report.Denied })
	})
	s.Produce(t, b.topic, 0, 1)
	kafkatest.WriteFile(t, passwordFile, user.Password+"\n")
	m.await("the new password to be used", func(r report.Report) bool { return hasLag(r, 7) })
}
