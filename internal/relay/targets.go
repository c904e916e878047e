package relay

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	connectTimeout = 3 * time.Second
	// idleTimeout is under that of common servers (2 s and up), so that we close a
	// connection before they do and no call is lost in between.
	idleTimeout = 1500 * time.Millisecond
	// A target rests, while others can work, after a refusal or some failures in a row.
	restTime       = time.Second
	failuresToRest = 3
	// mostStreaks bounds the failing tenants that a target remembers.
	mostStreaks = 10_000
)

// target is one address of the service.
type target struct {
	// name leaves out what may be secret.
	name, authorization string
	secrets             []string
	url                 *url.URL
	dial                func(context.Context) (net.Conn, error)
	transport           *http.Transport
	reuse               *reuse
	accepted            accepted

	joiner joiner
	// running is written under targets.mu, and streaks belong to it.
	running atomic.Int64
	// streaks are of the tenants whose last call failed. That of noTenant rests the target for all.
	streaks map[tenant]streak
}

// A streak is failures in a row.
type streak struct {
	failures   int
	restsUntil time.Time
}

func (t *target) rests(who tenant, now time.Time) bool {
	return now.Before(t.streaks[noTenant].restsUntil) || now.Before(t.streaks[who].restsUntil)
}

func (t *target) fail(who tenant, refusal bool, retryAfter time.Duration) {
	s := t.streaks[who]
	s.failures++
	if refusal || s.failures >= failuresToRest {
		s.restsUntil = time.Now().Add(max(restTime, retryAfter))
	}
	t.streaks[who] = s
}

// connectError means that nothing was sent.
type connectError struct{ error }

func (e *connectError) Unwrap() error { return e.error }

var errNotATarget = errors.New("write a URL such as http://127.0.0.1:3000/records, or unix:/run/app.sock:/records")

func newTarget(typed string, connections int) (*target, error) {
	typed = strings.TrimSpace(typed)
	network, socket := "tcp", ""
	if rest, isUnix := strings.CutPrefix(typed, "unix:"); isUnix {
		var path string
		socket, path, _ = strings.Cut(strings.TrimPrefix(rest, "//"), ":/")
		network, typed = "unix", "http://localhost/"+path
	} else if strings.HasPrefix(typed, ":") {
		typed = "http://localhost" + typed
	} else if !strings.Contains(typed, "://") && strings.Contains(typed, ":") {
		typed = "http://" + typed
	}
	if network == "unix" && (socket == "" || strings.Contains(socket, "?")) { // A socket's name is logged, and a query must not be.
		return nil, errNotATarget
	}
	parsed, err := url.Parse(typed)
	if err != nil || parsed.Hostname() == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return nil, errNotATarget
	}
	if _, err := strconv.ParseUint(cmp.Or(parsed.Port(), "0"), 10, 16); err != nil {
		return nil, errors.New("its port is above 65535")
	}
	t := &target{name: cmp.Or(socket, parsed.Host), url: parsed, secrets: secretsOf(parsed), streaks: map[tenant]streak{}}
	if parsed.User != nil {
		password, _ := parsed.User.Password()
		login := base64.StdEncoding.EncodeToString([]byte(parsed.User.Username() + ":" + password))
		t.authorization, parsed.User = "Basic "+login, nil
		t.secrets = append(t.secrets, login)
	}
	plain := &net.Dialer{Timeout: connectTimeout}
	dial, port := plain.DialContext, "80"
	if parsed.Scheme == "https" {
		dial, port = (&tls.Dialer{NetDialer: plain}).DialContext, "443"
	}
	address := cmp.Or(socket, net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), port)))
	t.dial = func(ctx context.Context) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, &connectError{fmt.Errorf("cannot connect to %s: %w", t.name, err)}
		}
		return conn, nil
	}
	dialTarget := func(ctx context.Context, _, _ string) (net.Conn, error) { return t.dial(ctx) }
	t.reuse = newReuse(connections)
	t.transport = &http.Transport{
		DialContext: dialTarget, DialTLSContext: dialTarget, DisableCompression: true,
		MaxIdleConnsPerHost: connections, IdleConnTimeout: idleTimeout, MaxResponseHeaderBytes: 64 << 10,
	}
	return t, nil
}

// targets shares the calls out.
type targets struct {
	all []*target

	mu   sync.Mutex
	turn int
}

func newTargets(typed []string, connections int) (*targets, error) {
	ts := new(targets)
	for i, one := range typed {
		t, err := newTarget(one, connections)
		if err != nil {
			return nil, fmt.Errorf("target %d: %w", i+1, err)
		}
		ts.all = append(ts.all, t)
	}
	if len(ts.all) == 0 {
		return nil, fmt.Errorf("there is no target: %w", errNotATarget)
	}
	return ts, nil
}

func (ts *targets) secrets() (secrets []string) {
	for _, t := range ts.all {
		secrets = append(secrets, t.secrets...)
	}
	return secrets
}

// take chooses the target with the fewest calls running, and among equals the next
// in turn. A resting one is taken only for a first try, and only if all rest.
func (ts *targets) take(who tenant, tried []*target) *target {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if len(ts.all) == 1 && len(tried) == 0 {
		ts.all[0].running.Add(1)
		return ts.all[0]
	}
	now := time.Now()
	best := -1
	bestRests := false
	for step := range ts.all {
		i := (ts.turn + step) % len(ts.all)
		t := ts.all[i]
		rests := t.rests(who, now)
		if len(tried) > 0 && (rests || slices.Contains(tried, t)) {
			continue
		}
		if best < 0 || (bestRests && !rests) || (rests == bestRests && t.running.Load() < ts.all[best].running.Load()) {
			best, bestRests = i, rests
		}
	}
	if best < 0 {
		return nil
	}
	ts.turn = best + 1
	ts.all[best].running.Add(1)
	return ts.all[best]
}

// release rests a target that keeps failing, which would otherwise look idle and draw all the calls.
// A tenant's failures rest it for that tenant, and only the first of them speaks against the target itself.
func (ts *targets) release(t *target, who tenant, answer reply, err error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t.running.Add(-1)
	all := t.streaks[noTenant]
	if answer.succeeded() {
		delete(t.streaks, who)
		t.streaks[noTenant] = streak{restsUntil: all.restsUntil}
		return
	}
	if _, unsent := errors.AsType[*connectError](err); unsent || who == mixed {
		who, answer.retryAfter = noTenant, 0 // The wait that a mixed batch is told may be for one of its tenants.
	}
	if len(t.streaks) >= mostStreaks {
		t.streaks = map[tenant]streak{noTenant: all}
	}
	if who != noTenant && t.streaks[who].failures == 0 {
		t.fail(noTenant, false, 0)
	}
	t.fail(who, refused(answer, err), answer.retryAfter)
}

// probe reports whether any target takes a connection.
func (ts *targets) probe(ctx context.Context) error {
	var failures []error
	for _, t := range ts.all {
		conn, err := t.dial(ctx)
		if err == nil {
			_ = conn.Close()
			return nil
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func (ts *targets) close() {
	for _, t := range ts.all {
		t.transport.CloseIdleConnections()
	}
}
