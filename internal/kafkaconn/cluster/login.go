package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/headway/headway/internal/kafkaconn"
	"github.com/headway/headway/internal/kafkaconn/errtext"
)

// loginTime is added to the timeout of a request that has to log in first. Each
// of a broker's connections logs in apart, perhaps by way of a token server or a KDC.
const loginTime = 5 * time.Second

// logins watches the client's connections being secured. The client's own errors
// do not tell a dead token server from a dead broker, or say whether TLS was on.
type logins struct {
	// Mechanism is the user's, which this stands in for. It is nil without SASL.
	sasl.Mechanism
	dial func(ctx context.Context, network, address string) (net.Conn, error)

	mu sync.Mutex
	// lastLogin is when each address last agreed to a login.
	lastLogin map[string]time.Time
	// awaitingCredentials counts the logins that wait for their credentials.
	awaitingCredentials int
	overTLS             bool
}

// credentialsError is a failure on our side of a login, before the broker has a say.
type credentialsError struct {
	mechanism string
	cause     error
}

func (e credentialsError) Error() string { return e.cause.Error() }

// loginError is the broker's refusal of a login, or its demand for one.
type loginError struct {
	error
	mechanism string
	// offered is empty if the broker was not asked, or did not say.
	offered []string
}

func (e loginError) Unwrap() error { return e.error }

var errDroppedAfterTLS = errors.New("it closed the connection after the TLS handshake, " +
	"as a listener that requires a client certificate does")

// newClient returns a client whose logins are watched.
func newClient(options []kgo.Opt) (*kgo.Client, *logins, error) {
	l := &logins{lastLogin: map[string]time.Time{}}
	options = append(options, kgo.WithHooks(l))
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, nil, err
	}
	l.dial, _ = client.OptValue(kgo.Dialer).(func(context.Context, string, string) (net.Conn, error))
	// Options are opaque until a client has them, and a client uses its first mechanism.
	if mechanisms, _ := client.OptValue(kgo.SASL).([]sasl.Mechanism); len(mechanisms) > 0 {
		client.Close()
		l.Mechanism = mechanisms[0]
		client, err = kgo.NewClient(append([]kgo.Opt{kgo.SASL(l)}, options...)...)
	}
	return client, l, err
}

func (l *logins) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, conn net.Conn, _ error) {
	if _, secure := conn.(*tls.Conn); secure {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.overTLS = true
	}
}

func (l *logins) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	l.mu.Lock()
	l.lastLogin[address] = time.Now()
	l.awaitingCredentials++
	l.mu.Unlock()

	session, message, err := l.Mechanism.Authenticate(ctx, address)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.awaitingCredentials--
	if err != nil {
		return nil, nil, credentialsError{l.Name(), err}
	}
	return refusalMarker{session}, message, nil
}

// refusalMarker marks the refusals that come as a challenge, as OAuth's do.
type refusalMarker struct{ sasl.Session }

func (s refusalMarker) Challenge(challenge []byte) (bool, []byte, error) {
	done, reply, err := s.Session.Challenge(challenge)
	if err != nil {
		err = errors.Join(kerr.SaslAuthenticationFailed, err)
	}
	return done, reply, err
}

// allowance is the most that logging in can add to a request.
func (l *logins) allowance() time.Duration {
	if l.Mechanism == nil {
		return 0
	}
	return loginTime
}

// withTimeout is for a request to an address. Only a broker that has shown itself
// alive, by agreeing to a login, gets the allowance.
func (l *logins) withTimeout(ctx context.Context, address string, timeout time.Duration) (context.Context, context.CancelFunc) {
	start := time.Now()
	ctx, cancel := context.WithTimeout(ctx, timeout+l.allowance())
	early := time.AfterFunc(timeout, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.lastLogin[address].Before(start) {
			cancel()
		}
	})
	return ctx, func() {
		early.Stop()
		cancel()
	}
}

// explain adds to a request's error what was seen of the login.
func (l *logins) explain(err error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case errors.Is(err, errTimeout) && l.awaitingCredentials > 0:
		return credentialsError{l.Name(), errTimeout}
	case l.overTLS && (errtext.Has(err, errtext.ClosedOnAPIVersions) || errors.Is(err, syscall.EPIPE) && l.Mechanism == nil):
		return errDroppedAfterTLS
	case l.Mechanism != nil && kafkaconn.LoginWanted(err): // We did log in.
		return io.EOF
	case l.Mechanism != nil && (errors.Is(err, kerr.SaslAuthenticationFailed) || errors.Is(err, kerr.UnsupportedSaslMechanism)):
		return loginError{error: err, mechanism: l.Name()}
	default:
		return err
	}
}

// addOfferedMechanisms asks a listener for its mechanisms, if a login failed for want of one.
// The client keeps that list to itself.
func (l *logins) addOfferedMechanisms(ctx context.Context, address string, err error) error {
	if !errors.Is(err, kerr.UnsupportedSaslMechanism) && !kafkaconn.LoginWanted(err) {
		return err
	}
	bare, failure := kgo.NewClient(kgo.SeedBrokers(address), kgo.Dialer(l.dial),
		kgo.ClientID(kafkaconn.ClientID), kgo.DisableClientMetrics())
	if failure != nil {
		return err
	}
	defer bare.Close()
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	response, _ := bare.SeedBrokers()[0].Request(ctx, &kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"})
	handshake, answered := response.(*kmsg.SASLHandshakeResponse)
	if !answered {
		return err
	}
	refusal, _ := errors.AsType[loginError](err)
	return loginError{err, refusal.mechanism, handshake.SupportedMechanisms}
}
