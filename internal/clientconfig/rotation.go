package clientconfig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/headway/headway/internal/clientconfig/properties"
)

// rotation gives each new connection the secrets as they are now. It starts no
// goroutine and has nothing to close, so any number of clients can share it.
type rotation struct {
	read    reader
	brokers []string // Of the first reading.

	mu     sync.Mutex
	inputs *properties.Inputs // Of the last reading, good or not.
	last   *profile           // Of the last good reading.
	stale  error              // Why the last reading was not good.
}

// current reads the settings again if anything behind them has changed. Files
// are rotated one at a time, so what does not fit together leaves the last good
// profile in use, and explain adds the reason to any failure that follows.
func (r *rotation) current() (p *profile, explain func(error) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.inputs.Changed() {
		r.inputs = r.inputs.Again()
		p, r.stale = r.read.profile(r.inputs)
		if r.stale == nil && (p.Protocol != r.last.Protocol || p.Mechanism != r.last.Mechanism) {
			r.stale = errors.New("a new security.protocol or sasl.mechanism needs a new client")
		}
		if r.stale == nil && movedAway(r.brokers, p.Brokers) {
			r.stale = errors.New("they are for other bootstrap.servers, which need a new client")
		}
		if r.stale == nil && p.LoginVariable != "" && r.last.LoginVariable == "" {
			r.stale = fmt.Errorf("they have lost their secret, and the one from %s may be another cluster's", p.LoginVariable)
		}
		if r.stale == nil {
			r.last = p
		}
	}
	stale := r.stale
	return r.last, func(err error) error {
		if err == nil || stale == nil {
			return err
		}
		return fmt.Errorf("%w (with the earlier settings, since the changed ones cannot be used: %s)", err, stale.Error())
	}
}

// movedAway reports whether settings now name none of the brokers that they did. Their login may then be another
// cluster's, while the client still talks to the first.
func movedAway(before, now []string) bool {
	return len(before) > 0 && len(now) > 0 && !slices.ContainsFunc(now, func(broker string) bool { return slices.Contains(before, broker) })
}

// dialer stands in for kgo.DialTLSConfig, whose trusted certificates are fixed for good.
type dialer struct {
	*rotation
	timeout atomic.Int64
}

// OnNewClient keeps kgo.DialTimeout working, which a client does not apply to a
// dialer. A dial does not tell whose it is, so the newest client's holds for all.
func (d *dialer) OnNewClient(client *kgo.Client) {
	d.timeout.Store(int64(client.OptValue(kgo.DialTimeout).(time.Duration)))
}

func (d *dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	p, explain := d.current()
	conn, err := p.tls.Dial(ctx, &net.Dialer{Timeout: time.Duration(d.timeout.Load())}, network, address)
	return conn, explain(err)
}

type mechanism struct {
	*rotation
	name string
}

func (m mechanism) Name() string { return m.name }

func (m mechanism) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	p, explain := m.current()
	session, first, err := p.login.Mechanism.Authenticate(ctx, address)
	return session, first, explain(err)
}
