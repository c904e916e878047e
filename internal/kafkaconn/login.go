package kafkaconn

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/kafkaconn/errtext"
)

// ErrLoginDropped is how some brokers refuse credentials.
var ErrLoginDropped = errors.New("the broker hangs up during the login")

// LoginFailed reports whether the broker refused the login, or its certificate was not accepted.
func LoginFailed(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || errors.Is(err, kerr.SaslAuthenticationFailed) ||
		errors.Is(err, kerr.UnsupportedSaslMechanism) || errors.Is(err, kerr.IllegalSaslState)
}

// LoginWanted reports whether a broker spoke Kafka and then hung up, as one does that wants a login.
func LoginWanted(err error) bool { return errtext.Has(err, errtext.ClosedOnFirstRequest) }

// ConnectHook is a client hook that remembers why the client last failed to connect,
// since a request that runs out of time while the client retries says only that.
type ConnectHook struct {
	mu      sync.Mutex
	failure error
}

// OnBrokerConnect implements [kgo.HookBrokerConnect].
func (h *ConnectHook) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	// A dropped login is followed by a vaguer report of the same.
	if !errors.Is(h.failure, ErrLoginDropped) || !errors.Is(err, io.EOF) {
		h.failure = err
	}
}

// OnBrokerRead implements [kgo.HookBrokerRead].
func (h *ConnectHook) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	if key == kmsg.SASLAuthenticate.Int16() && errors.Is(err, io.EOF) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.failure = ErrLoginDropped
	}
}

// Explain replaces an error that names no cause with the last failure to connect, which it then forgets.
func (h *ConnectHook) Explain(err error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	failure := h.failure
	h.failure = nil
	vague := errors.Is(err, context.DeadlineExceeded) || errors.Is(err, io.EOF) && !LoginWanted(err)
	if failure != nil && vague {
		return failure
	}
	return err
}
