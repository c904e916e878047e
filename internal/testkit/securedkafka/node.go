// Package securedkafka starts one Kafka node with the standard authorizer and
// a listener for each way of logging in, and all that those depend on.
package securedkafka

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509/pkix"
	"fmt"
	"maps"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/headway/headway/internal/testkit/kafkajvm"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/testkit/kdc"
	"github.com/headway/headway/internal/testkit/pki"
	"github.com/headway/headway/internal/testkit/tokenserver"
)

// The listeners' names, for [kafkatest.Cluster.ListenerAddr].
const (
	Plain     = "PASSWORD" // PLAIN without TLS, for [Node.PlainUser].
	SCRAM     = "SCRAM"    // Both SCRAMs over TLS, for a [kafkatest.Cluster.User].
	MutualTLS = "MUTUAL"   // For a certificate from [Node.Authority].
	OAuth     = "OAUTH"    // OAUTHBEARER over TLS, for a client of [Node.Tokens].
	Kerberos  = "KERBEROS" // GSSAPI without TLS, for a principal of [Node.KDC]; the service is kafka.
)

// session is how long a SASL login lasts, after which a client must log in
// again or lose its connection. An OAuth login also ends with its token.
const session = 8 * time.Second

const security = "org.apache.kafka.common.security."

// A Node grants nothing to anyone but the helpers of its Cluster.
type Node struct {
	*kafkatest.Cluster

	PlainUser kafkatest.User
	Authority *pki.Identity
	Tokens    *tokenserver.Server
	KDC       *kdc.Server
}

// Start starts a node that ends with the test. Its certificate is for
// localhost, and not for 127.0.0.1.
func Start(t testing.TB) *Node {
	t.Helper()
	n := &Node{
		PlainUser: kafkatest.User{Name: "plain-user", Password: rand.Text()},
		Authority: pki.NewAuthority(t, "Headway test CA"), Tokens: tokenserver.Start(t), KDC: kdc.Start(t),
	}
	n.Cluster = kafkatest.Start(t, kafkatest.ACLs(), func(config *kafkajvm.Config) {
		config.Listeners = []kafkajvm.Listener{
			{Name: Plain, Protocol: "SASL_PLAINTEXT"},
			{Name: SCRAM, Protocol: "SASL_SSL"},
			{Name: MutualTLS, Protocol: "SSL"},
			{Name: OAuth, Protocol: "SASL_SSL"},
			{Name: Kerberos, Protocol: "SASL_PLAINTEXT"},
		}
		config.JavaOptions = n.JavaOptions()
		maps.Copy(config.Overrides, n.settings(t))
	})
	n.awaitTLS(t)
	return n
}

// awaitTLS makes the first handshake, for which the JVM loads classes: on a
// busy machine, for longer than a client waits.
func (n *Node) awaitTLS(t testing.TB) {
	t.Helper()
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: kafkatest.Patience}, Config: &tls.Config{RootCAs: n.Authority.Pool()}}
	kafkatest.Eventually(t, func() error {
		conn, err := dialer.DialContext(t.Context(), "tcp", n.ListenerAddr(t, SCRAM))
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// JavaOptions let a JVM reach the KDC and the token server.
func (n *Node) JavaOptions() []string {
	return []string{
		"-Djava.security.krb5.conf=" + n.KDC.Config,
		"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=" + n.Tokens.TokenURL + "," + n.Tokens.JWKSURL,
	}
}

func (n *Node) settings(t testing.TB) map[string]string {
	t.Helper()
	settings := map[string]string{
		"ssl.keystore.type":                    "PEM",
		"ssl.keystore.location":                n.Authority.Issue(t, pkix.Name{CommonName: "broker"}, "localhost").BundleFile,
		"ssl.truststore.type":                  "PEM",
		"ssl.truststore.location":              n.Authority.CertFile,
		"listener.name.mutual.ssl.client.auth": "required",

		"listener.name.password.sasl.enabled.mechanisms": "PLAIN",
		"listener.name.scram.sasl.enabled.mechanisms":    "SCRAM-SHA-256,SCRAM-SHA-512",
		"listener.name.oauth.sasl.enabled.mechanisms":    "OAUTHBEARER",
		"listener.name.kerberos.sasl.enabled.mechanisms": "GSSAPI",

		"listener.name.oauth.oauthbearer.sasl.server.callback.handler.class": security + "oauthbearer.OAuthBearerValidatorCallbackHandler",

		"sasl.oauthbearer.jwks.endpoint.url":  n.Tokens.JWKSURL,
		"sasl.oauthbearer.expected.issuer":    tokenserver.Issuer,
		"sasl.oauthbearer.expected.audience":  tokenserver.Audience,
		"sasl.oauthbearer.clock.skew.seconds": "0",
		"sasl.kerberos.service.name":          "kafka",
	}
	for mechanism, login := range map[string]string{
		"password.plain": fmt.Sprintf("%splain.PlainLoginModule required user_%s=%q;",
			security, n.PlainUser.Name, n.PlainUser.Password),
		"scram.scram-sha-256": security + "scram.ScramLoginModule required;",
		"scram.scram-sha-512": security + "scram.ScramLoginModule required;",
		"oauth.oauthbearer":   security + "oauthbearer.OAuthBearerLoginModule required;",
		"kerberos.gssapi": fmt.Sprintf(`com.sun.security.auth.module.Krb5LoginModule required `+
			`useKeyTab=true storeKey=true keyTab=%q principal="kafka/localhost@%s";`,
			n.KDC.Keytab(t, "kafka/localhost"), kdc.Realm),
	} {
		settings["listener.name."+mechanism+".sasl.jaas.config"] = login
		settings["listener.name."+mechanism+".connections.max.reauth.ms"] = strconv.FormatInt(session.Milliseconds(), 10)
	}
	return settings
}
