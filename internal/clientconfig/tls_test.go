package clientconfig

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/headway/headway/internal/testkit/pki"
)

const overTLS = "security.protocol=SSL"

func pairOf(id *pki.Identity) tls.Certificate {
	return must(tls.LoadX509KeyPair(id.CertFile, id.KeyFile))
}

func textOf(path string) string { return string(must(os.ReadFile(path))) }

// serveTLS tells each client the common name in its certificate, and returns the port.
func serveTLS(t *testing.T, id, clientCA *pki.Identity) string {
	t.Helper()
	config := &tls.Config{
		Certificates: []tls.Certificate{pairOf(id)}, ClientAuth: tls.VerifyClientCertIfGiven, ClientCAs: x509.NewCertPool(),
	}
	config.ClientCAs.AddCert(pairOf(clientCA).Leaf)
	listener := must(tls.Listen("tcp", "127.0.0.1:0", config))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			if secure := conn.(*tls.Conn); secure.HandshakeContext(t.Context()) == nil &&
				len(secure.ConnectionState().PeerCertificates) > 0 {
				_, _ = io.WriteString(conn, secure.ConnectionState().PeerCertificates[0].Subject.CommonName)
			}
			conn.Close()
		}
	}()
	return strings.TrimPrefix(listener.Addr().String(), "127.0.0.1")
}

func dial(t *testing.T, c *Client, address string) (seenAs string, state tls.ConnectionState, err error) {
	t.Helper()
	conn, err := optionOf(c, kgo.Dialer).(func(context.Context, string, string) (net.Conn, error))(t.Context(), "tcp", address)
	if err != nil {
		return "", state, err
	}
	defer conn.Close()
	name, err := io.ReadAll(conn)
	return string(name), conn.(*tls.Conn).ConnectionState(), err
}

func wantSeenAs(t *testing.T, c *Client, address, want string) {
	t.Helper()
	if got, _, err := dial(t, c, address); err != nil || got != want {
		t.Errorf("the server saw %q, %v; want %q", got, err, want)
	}
}

func TestEveryKindOfStore(t *testing.T) {
	ca := pki.NewAuthority(t, "CA")
	alice := ca.Issue(t, pkix.Name{CommonName: "alice", Organization: []string{"Shop"}})
	address := "localhost" + serveTLS(t, ca.Issue(t, pkix.Name{}, "localhost"), ca)
	pair, roots := pairOf(alice), []*x509.Certificate{pairOf(ca).Leaf}

	store, stored := jks.New(), &bytes.Buffer{}
	if err := errors.Join(
		store.SetTrustedCertificateEntry("ca", jks.TrustedCertificateEntry{
			Certificate: jks.Certificate{Type: "X.509", Content: roots[0].Raw},
		}),
		store.SetPrivateKeyEntry("alice", jks.PrivateKeyEntry{
			PrivateKey:       must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey)),
			CertificateChain: []jks.Certificate{{Type: "X.509", Content: pair.Leaf.Raw}},
		}, []byte("key-hunter2")),
		store.Store(stored, []byte(secret)),
	); err != nil {
		t.Fatal(err)
	}
	jksFile := write(t, stored.Bytes())
	modern := rewrite(t, filepath.Join(t.TempDir(), "store.jks"), must(pkcs12.Modern2023.Encode(pair.PrivateKey, pair.Leaf, roots, secret)))
	legacy := write(t, must(pkcs12.LegacyRC2.Encode(pair.PrivateKey, pair.Leaf, roots, secret)))
	encrypted := string(pem.EncodeToMemory(&pem.Block{
		Type: "ENCRYPTED PRIVATE KEY", Bytes: must(pkcs8.MarshalPrivateKey(pair.PrivateKey, []byte(secret), nil)),
	}))
	continued := strings.NewReplacer("\n", " \\\n  ").Replace

	const trustPassword, storePassword, keyPassword = "\nssl.truststore.password=", "\nssl.keystore.password=", "\nssl.key.password="
	for _, trust := range []string{
		"ssl.ca.location=" + ca.CertFile,
		"ssl.ca.location=" + filepath.Dir(ca.CertFile),
		"ssl.ca.location=" + write(t, roots[0].Raw),
		"ssl.ca.pem=" + strings.ReplaceAll(textOf(ca.CertFile), "\n", " "),
		"ssl.truststore.type=pem\nssl.truststore.location=" + write(t, "\ufeff"+strings.ReplaceAll(textOf(ca.CertFile), "\n", "\r\n")),
		"ssl.truststore.certificates=" + continued(textOf(ca.CertFile)),
		"ssl.truststore.location=" + jksFile,
		"ssl.truststore.location=" + jksFile + trustPassword + secret,
		"ssl.truststore.location=" + modern + trustPassword + secret,
		"ssl.truststore.location=" + write(t, must(pkcs12.Modern2023.EncodeTrustStore(roots, secret))) + trustPassword + secret,
		"ssl.truststore.location=" + write(t, must(pkcs12.Passwordless.EncodeTrustStore(roots, ""))) + trustPassword + "changeit",
	} {
		wantSeenAs(t, loaded(t, LoadJava, overTLS, trust), address, "")
	}
	for _, identity := range []string{
		"ssl.certificate.location=" + alice.CertFile + "\nssl.key.location=" + alice.KeyFile,
		"ssl.certificate.location=" + alice.CertFile + "\nssl.key.location=" + write(t, encrypted) +
			keyPassword + secret,
		"ssl.certificate.location=" + alice.BundleFile,
		"ssl.keystore.type=PEM\nssl.keystore.location=" + write(t, textOf(ca.CertFile)+encrypted+textOf(alice.CertFile)) + keyPassword +
			secret,
		"ssl.keystore.certificate.chain=" + continued(textOf(alice.CertFile)) + "\nssl.keystore.key=" + continued(encrypted) +
			keyPassword + secret,
		"ssl.keystore.location=" + jksFile + storePassword + secret + keyPassword + "key-hunter2",
		"ssl.keystore.type=JKS\nssl.keystore.location=" + modern + storePassword + secret + keyPassword + secret,
		"ssl.keystore.location=" + legacy + storePassword + secret,
	} {
		c := loaded(t, LoadJava, overTLS, "ssl.truststore.location="+ca.CertFile, identity)
		wantSeenAs(t, c, address, "alice")
		if c.Principal != "User:CN=alice,O=Shop" || len(c.Notes) > 0 {
			t.Errorf("%s: principal %s, notes %q", identity, c.Principal, c.Notes)
		}
	}
	for text, want := range map[string]string{
		"ssl.truststore.location=" + jksFile + trustPassword + "not-hunter2": "f:3: ssl.truststore.password: cannot open " +
			jksFile,
		"ssl.keystore.location=" + modern + storePassword + "not-hunter2": "f:3: ssl.keystore.password: cannot open " +
			modern,
		"ssl.keystore.location=" + jksFile + storePassword + secret:                       "ssl.key.password: cannot open " + jksFile,
		"ssl.key.location=" + write(t, encrypted) + keyPassword + "not-hunter2":           "f:3: ssl.key.password: cannot open",
		"ssl.key.location=" + ca.KeyFile + "\nssl.certificate.location=" + alice.CertFile: "not that of the certificate",
		"ssl.certificate.location=" + alice.CertFile:                                      "no private key",
		"ssl.ca.location=" + alice.KeyFile:                                                "no certificate",
		"ssl.truststore.location=" + write(t, stored.Bytes()[:100]):                       "damaged",
	} {
		refused(t, LoadJava, overTLS+"\n"+text, want)
	}
}

func TestBrokersAreVerified(t *testing.T) {
	ca := pki.NewAuthority(t, "CA")
	named := serveTLS(t, ca.Issue(t, pkix.Name{}, "localhost"), ca)
	commonName := serveTLS(t, ca.Issue(t, pkix.Name{CommonName: "localhost"}), ca)
	otherName := serveTLS(t, ca.Issue(t, pkix.Name{CommonName: "localhost"}, "kafka.example.com"), ca)
	otherCA := serveTLS(t, pki.NewAuthority(t, "Other").Issue(t, pkix.Name{}, "localhost"), ca)
	const anyName, anything = "ssl.endpoint.identification.algorithm=", "enable.ssl.certificate.verification=false"
	for _, test := range []struct{ line, address, want string }{
		{"", "localhost" + named, ""},
		{"", "localhost" + commonName, ""},
		{"", "127.0.0.1" + named, "127.0.0.1"},
		{"", "localhost" + otherName, "valid for kafka.example.com, not localhost"},
		{"", "localhost" + otherCA, "its CA must be in ssl.ca.location"},
		{anyName, "127.0.0.1" + otherName, ""},
		{anyName, "localhost" + otherCA, "unknown authority"},
		{anyName + "none", "localhost" + otherCA, "unknown authority"},
		{anything, "127.0.0.1" + otherCA, ""},
	} {
		c := loaded(t, LoadKcat, overTLS, "ssl.ca.location="+ca.CertFile, test.line)
		_, _, err := dial(t, c, test.address)
		if says(t, err, test.want); (err == nil) != (test.want == "") || (test.line == "") != (len(c.Notes) == 0) {
			t.Errorf("%+v: got %v, notes %q", test, err, c.Notes)
		}
	}

	for line, want := range map[string]string{
		"ssl.protocol=TLSv1.2":                                      "TLS 1.2",
		"ssl.enabled.protocols=TLSv1.2,TLSv1":                       "TLS 1.2",
		"ssl.enabled.protocols=TLSv1.2,TLSv1.3":                     "TLS 1.3",
		"ssl.cipher.suites=TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384": "TLS 1.2 TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
	} {
		_, state, _ := dial(t, loaded(t, LoadJava, overTLS, "ssl.truststore.location="+ca.CertFile, line), "localhost"+named)
		says(t, tls.VersionName(state.Version)+" "+tls.CipherSuiteName(state.CipherSuite), want)
	}
}

func TestCertificatesRotate(t *testing.T) {
	ca, nextCA := pki.NewAuthority(t, "CA"), pki.NewAuthority(t, "Next")
	alice, bob := ca.Issue(t, pkix.Name{CommonName: "alice"}), ca.Issue(t, pkix.Name{CommonName: "bob"})
	address := "localhost" + serveTLS(t, ca.Issue(t, pkix.Name{}, "localhost"), ca)
	next := "localhost" + serveTLS(t, nextCA.Issue(t, pkix.Name{}, "localhost"), ca)
	c := loaded(t, LoadKcat, overTLS, "ssl.ca.location="+ca.CertFile, "ssl.certificate.location="+alice.CertFile,
		"ssl.key.location="+alice.KeyFile)

	rewrite(t, alice.CertFile, textOf(bob.CertFile))
	wantSeenAs(t, c, address, "alice")
	_, _, err := dial(t, c, next)
	says(t, err, "unknown authority", "earlier settings", "not that of the certificate")
	rewrite(t, alice.KeyFile, textOf(bob.KeyFile))
	wantSeenAs(t, c, address, "bob")
	rewrite(t, ca.CertFile, textOf(nextCA.CertFile))
	wantSeenAs(t, c, next, "bob")
}

func TestDialTimeoutHolds(t *testing.T) {
	silent := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer silent.Close()
	c := loaded(t, LoadJava, overTLS)
	c.Options = append(c.Options, kgo.DialTimeout(time.Millisecond))
	// Without the timeout this would wait for ever.
	if _, _, err := dial(t, c, silent.Addr().String()); !errors.Is(err, context.DeadlineExceeded) &&
		!errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
