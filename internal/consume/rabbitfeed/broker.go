package rabbitfeed

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/headway/headway/internal/setting"
)

const (
	// dialTimeout bounds connecting, and then subscribing.
	dialTimeout  = 10 * time.Second
	closeTimeout = 3 * time.Second
)

// A Broker is where to connect. It prints without its credentials.
type Broker struct {
	// url always begins with amqp://, since TLS has to lie below the wire and is not left to the client.
	url, address string
	uri          amqp.URI
	tls          *tls.Config
	reader       setting.Reader
}

// NewBroker checks a URL. Its errors quote none of it, since in a malformed one
// any part may be the password.
func NewBroker(url string, config *tls.Config, r setting.Reader) (*Broker, error) {
	const form = "amqp://user:password@host:5672/vhost" //nolint:gosec // It shows the form, and is nobody's password.
	scheme, rest, _ := strings.Cut(url, "://")
	scheme = strings.ToLower(scheme)
	hostEnd := strings.IndexAny(rest, "/?#")
	uri, err := amqp.ParseURI(url)
	switch {
	case scheme == "http" || scheme == "https":
		return nil, r.Errorf("%s is an HTTP address, such as the management API has: give the AMQP one, as in %s", setting.URL, form)
	case scheme != "amqp" && scheme != "amqps":
		return nil, r.Errorf("%s does not begin with amqp:// or amqps://: write it as %s", setting.URL, form)
	case err != nil || (hostEnd >= 0 && strings.Contains(rest[hostEnd:], "@")):
		return nil, r.Errorf("%s is malformed: write it as %s, "+
			"and percent-encode any space or @ : / ? # %% in the user, password and vhost", setting.URL, form)
	case config != nil && scheme != "amqps":
		return nil, r.Errorf("%s is set, but %s would connect without TLS: begin it with amqps://", setting.TLS, setting.URL)
	}
	address := net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port))
	return &Broker{url: "amqp://" + rest, address: address, uri: uri, tls: config, reader: r}, nil
}

func (b *Broker) String() string { return b.address }

// A link is a connection with its socket. The client's calls take no context, and
// only closing the socket ends one that hangs.
type link struct {
	*amqp.Connection
	socket net.Conn
	wire   *wire
}

// dial connects, under a name that the broker shows to its operators.
func (b *Broker) dial(ctx context.Context, name string) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", b.address)
	if err != nil {
		return nil, fmt.Errorf("cannot reach RabbitMQ at %v: %w", b, err)
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	l, err := b.logIn(ctx, socket, name)
	if err != nil {
		_ = socket.Close()
		return nil, b.explain(err)
	}
	return l, nil
}

// WithConnection calls use with a connection that is cut when ctx ends. Its error is the feed's own diagnosis.
func (b *Broker) WithConnection(ctx context.Context, name string, use func(*amqp.Connection)) error {
	l, err := b.dial(ctx, name)
	if err != nil {
		return err
	}
	defer l.close()
	defer context.AfterFunc(ctx, l.cut)()
	use(l.Connection)
	return nil
}

func (b *Broker) logIn(ctx context.Context, socket net.Conn, name string) (*link, error) {
	conn, err := b.secure(ctx, socket)
	if err != nil {
		return nil, err
	}
	l := &link{socket: socket, wire: newWire(conn)}
	properties := amqp.NewConnectionProperties()
	properties.SetClientConnectionName(name)
	l.Connection, err = amqp.DialConfig(b.url, amqp.Config{
		Properties: properties, FrameSize: largestFrame,
		Dial: func(string, string) (net.Conn, error) { return l.wire, nil },
	})
	if err != nil {
		return nil, err
	}
	l.wire.frameMax.Store(int64(l.Config.FrameSize))
	return l, nil
}

func (b *Broker) secure(ctx context.Context, socket net.Conn) (net.Conn, error) {
	if b.uri.Scheme != "amqps" {
		return socket, nil
	}
	config := b.tls.Clone()
	if config == nil {
		var err error
		config, err = tlsOf(b.uri)
		if err != nil {
			return nil, refusal{b.reader.Errorf("cannot read a certificate that %s names: %w", setting.URL, err)}
		}
	}
	config.ServerName = cmp.Or(config.ServerName, b.uri.Host)
	conn := tls.Client(socket, config)
	return conn, conn.HandshakeContext(ctx)
}

// tlsOf reads the files afresh for each connection, since certificates are renewed.
func tlsOf(uri amqp.URI) (*tls.Config, error) {
	config := &tls.Config{ServerName: uri.ServerName}
	if uri.CACertFile != "" {
		authorities, err := os.ReadFile(uri.CACertFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(authorities)
	}
	if uri.CertFile != "" && uri.KeyFile != "" {
		identity, err := tls.LoadX509KeyPair(uri.CertFile, uri.KeyFile)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{identity}
	}
	return config, nil
}

func (b *Broker) explain(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	answer, isAnswer := errors.AsType[*amqp.Error](err)
	switch {
	case isRefusal(err):
		return err
	case errors.Is(err, amqp.ErrCredentials), answered(err, amqp.AccessRefused):
		return refusal{b.reader.Errorf("RabbitMQ at %v refuses the password of user %q: check the credentials in %s",
			b, b.uri.Username, setting.URL)}
	// The code is the same for a limit on connections, which may pass.
	case answered(err, amqp.NotAllowed) && !strings.Contains(answer.Reason, "connection limit"):
		return refusal{b.reader.Errorf("RabbitMQ at %v has no vhost %q that user %q may use: "+
			"check the path of %s, and the user's permissions",
			b, b.uri.Vhost, b.uri.Username, setting.URL)}
	case errors.Is(err, amqp.ErrSASL):
		return refusal{b.reader.Errorf("RabbitMQ at %v offers no way to log in that %s allows: check its auth_mechanism", b, setting.URL)}
	case untrusted:
		return refusal{b.reader.Errorf("RabbitMQ at %v is not trusted; give its authority in %s: %w", b, setting.TLS, err)}
	case isAnswer && answer.Server, errors.Is(err, amqp.ErrVhost):
		return fmt.Errorf("RabbitMQ at %v does not open vhost %q: %w", b, b.uri.Vhost, err)
	default:
		return fmt.Errorf("%v does not answer in AMQP; check the port (usually 5672, or 5671 with amqps://, "+
			"and not the management API's): %w", b, err)
	}
}

// A refusal is a fault of set-up, which waiting is unlikely to cure.
type refusal struct{ error }

func isRefusal(err error) bool {
	_, refused := errors.AsType[refusal](err)
	return refused
}

// answered reports whether the broker itself gave an error, with a code.
func answered(err error, code int) bool {
	answer, ok := errors.AsType[*amqp.Error](err)
	return ok && answer.Server && answer.Code == code
}

// onSpareChannel takes a channel of its own, because the broker closes one on which it refuses.
func (l *link) onSpareChannel(ask func(*amqp.Channel) error) error {
	channel, err := l.Channel()
	if err != nil {
		return err
	}
	defer channel.Close()
	return ask(channel)
}

func (l *link) lookAt(name string) (queue amqp.Queue, err error) {
	err = l.onSpareChannel(func(channel *amqp.Channel) error {
		queue, err = channel.QueueDeclarePassive(name, true, false, false, false, nil)
		return err
	})
	return queue, err
}

func (l *link) cut() {
	_ = l.socket.Close()
	l.wire.inflow.setLimit(0)
}

// close takes leave, if the broker answers in time.
func (l *link) close() {
	defer time.AfterFunc(closeTimeout, l.cut).Stop()
	_ = l.Close()
	l.cut()
}
