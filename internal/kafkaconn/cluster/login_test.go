package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/testkit/pki"
)

var admin = plain.Auth{User: "admin", Pass: "right"}

// withLogin returns a cluster on a network of its own, which lets a test skip time.
func withLogin(t *testing.T) (*kfake.Cluster, kgo.Opt) {
	t.Helper()
	var network kfake.VirtualNetwork
	c := kafkatest.Fake(t, kfake.ListenFn(network.Listen), kfake.Ports(9092, 9093), kfake.SeedTopics(2, "orders"),
		kfake.EnableSASL(), kfake.Superuser("PLAIN", admin.User, admin.Pass))
	return c.Fake, kgo.Dialer(network.DialContext)
}

func offer(c *kfake.Cluster, mechanisms ...string) {
	c.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		response := &kmsg.SASLHandshakeResponse{Version: request.GetVersion(), SupportedMechanisms: mechanisms}
		if request.(*kmsg.SASLHandshakeRequest).Mechanism != mechanisms[0] {
			response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		}
		return response, nil, true
	})
}

func wantUnreached(t *testing.T, brokers []string, options []kgo.Opt, cause, fix string) {
	t.Helper()
	if p := Reach(t.Context(), brokers, options); p == nil || !strings.Contains(p.Message, cause) || !strings.Contains(p.Fix, fix) {
		t.Errorf("got %+v, want a problem with %q and %q", p, cause, fix)
	}
}

func TestAFailedLoginBlamesTheRightParty(t *testing.T) {
	token := func(get func(context.Context) error) kgo.Opt {
		return kgo.SASL(oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) { return oauth.Auth{}, get(ctx) }))
	}
	down := token(func(context.Context) error { return &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED} })
	frozen := token(func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
	for name, test := range map[string]struct {
		login      kgo.Opt
		cause, fix string
	}{
		"a token server that is down":   {down, "no credentials for the OAUTHBEARER login: dial: connection refused", "token.endpoint.url"},
		"a token server that is frozen": {frozen, "no credentials for the OAUTHBEARER login: no answer in time", "token.endpoint.url"},
		"another mechanism": {
			kgo.SASL(admin.AsMechanism()), "mechanism PLAIN; it offers OAUTHBEARER, GSSAPI", "sasl.mechanism",
		},
		"no login": {kgo.ClientID("test"), "expects SASL does; it offers OAUTHBEARER, GSSAPI", "security.protocol"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, dialer := withLogin(t)
				offer(c, "OAUTHBEARER", "GSSAPI")
				wantUnreached(t, c.ListenAddrs(), []kgo.Opt{dialer, test.login}, test.cause, test.fix)
			})
		})
	}
}

func TestCertificateTroubleIsNamed(t *testing.T) {
	issued := pki.NewAuthority(t, "Test CA").Issue(t, pkix.Name{CommonName: "broker"}, "localhost")
	pair, err := tls.LoadX509KeyPair(issued.CertFile, issued.KeyFile)
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(pair.Leaf)
	server := &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert}
	mutual := kafkatest.Fake(t, kfake.NumBrokers(1), kfake.TLS(server)).Addrs()
	at := func(now time.Time) []kgo.Opt {
		return []kgo.Opt{kgo.DialTLSConfig(&tls.Config{RootCAs: roots, ServerName: "localhost", Time: func() time.Time { return now }})}
	}
	wantUnreached(t, mutual, at(time.Now()), "requires a client certificate", "ssl.keystore.location")
	wantUnreached(t, mutual, at(time.Now().AddDate(1, 0, 0)), "has expired", "Renew")
	plaintext := httptest.NewServer(nil)
	defer plaintext.Close()
	wantUnreached(t, []string{plaintext.Listener.Addr().String()}, at(time.Now()), "does not speak TLS", "PLAINTEXT")
}
