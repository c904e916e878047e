//go:build real

package e2e

import (
	"crypto/x509/pkix"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/testkit/kdc"
	"github.com/headway/headway/internal/testkit/pki"
	"github.com/headway/headway/internal/testkit/securedkafka"
	"github.com/headway/headway/internal/testkit/tokenserver"
)

// A login is a principal's way in: a listener, and the lines of a client.properties.
type login struct {
	principal, broker string
	properties        []string
}

// with adds lines, which win over earlier ones of the same key.
func (l login) with(lines ...string) login {
	l.properties = slices.Concat(l.properties, lines)
	return l
}

// file saves the properties, and the broker with them.
func (l login) file(t *testing.T) string {
	t.Helper()
	return saved(t, "client.properties", l.with("bootstrap.servers="+l.broker).properties...)
}

// flags are the same for Kafka's tools and for Headway.
func (l login) flags(t *testing.T, after ...string) []string {
	t.Helper()
	return slices.Concat(after, []string{"--bootstrap-server", l.broker, "--command-config", l.file(t)})
}

func (s *securedStage) trustPEM() []string {
	return []string{"ssl.truststore.type=PEM", "ssl.truststore.location=" + s.Authority.CertFile}
}

func (s *securedStage) plainLogin(t *testing.T, user kafkatest.User) login {
	t.Helper()
	return login{user.Principal(), s.ListenerAddr(t, securedkafka.Plain), []string{
		"security.protocol=SASL_PLAINTEXT",
		"sasl.mechanism=PLAIN",
		`sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \`,
		`    username="` + user.Name + `" \`,
		`    password="` + s.secret(user.Password) + `";`,
	}}
}

func (s *securedStage) scramLogin(t *testing.T, user kafkatest.User) login {
	t.Helper()
	return login{user.Principal(), s.ListenerAddr(t, securedkafka.SCRAM), s.trustPEM()}.with(
		"security.protocol=SASL_SSL",
		"sasl.mechanism=SCRAM-SHA-512",
		fmt.Sprintf("sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username='%s' password='%s';",
			user.Name, s.secret(user.Password)),
	)
}

// certificate issues one with several parts to its name, whose order Kafka reverses.
func (s *securedStage) certificate(t *testing.T) (_ *pki.Identity, principal string) {
	t.Helper()
	name := s.Name(t, "client")
	return s.Authority.Issue(t, pkix.Name{CommonName: name, Organization: []string{"Shop"}}), "User:CN=" + name + ",O=Shop"
}

func (s *securedStage) keystoreLogin(t *testing.T, store pki.Store) login {
	t.Helper()
	client, principal := s.certificate(t)
	return login{principal, s.ListenerAddr(t, securedkafka.MutualTLS), []string{
		"security.protocol=SSL",
		"ssl.truststore.type=" + store.Type,
		"ssl.truststore.location=" + s.Authority.Truststore(t, store),
		"ssl.truststore.password=" + store.Password,
		"ssl.keystore.type=" + store.Type,
		"ssl.keystore.location=" + client.Keystore(t, s.Authority, store),
		"ssl.keystore.password=" + store.Password,
		"ssl.key.password=" + store.KeyPassword,
	}}
}

const oauthModule = "sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required"

// oauthLogin is as Kafka 3 has it, with the client in the JAAS line.
func (s *securedStage) oauthLogin(t *testing.T, client tokenserver.Client) login {
	t.Helper()
	return s.oauthEndpoint(t, client).with(
		fmt.Sprintf("%s clientId=%q clientSecret=%q scope=%q;", oauthModule, client.ID, s.secret(client.Secret), tokenserver.Scope))
}

// providedOAuthLogin has the keys of Kafka 4, and the secret in another file.
func (s *securedStage) providedOAuthLogin(t *testing.T) login {
	t.Helper()
	client := s.Tokens.Register(s.Name(t, "client"), time.Hour)
	return s.oauthEndpoint(t, client).with(
		oauthModule+";",
		"config.providers=vault",
		"config.providers.vault.class=org.apache.kafka.common.config.provider.FileConfigProvider",
		"sasl.oauthbearer.scope="+tokenserver.Scope,
		"sasl.oauthbearer.client.credentials.client.id="+client.ID,
		"sasl.oauthbearer.client.credentials.client.secret=${vault:"+saved(t, "secrets.properties",
			"kafka="+s.secret(client.Secret))+":kafka}",
	)
}

func (s *securedStage) oauthEndpoint(t *testing.T, client tokenserver.Client) login {
	t.Helper()
	return login{"User:" + client.ID, s.ListenerAddr(t, securedkafka.OAuth), s.trustPEM()}.with(
		"security.protocol=SASL_SSL",
		"sasl.mechanism=OAUTHBEARER",
		"sasl.login.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler",
		"sasl.oauthbearer.token.endpoint.url="+s.Tokens.TokenURL,
	)
}

func (s *securedStage) kerberosLogin(t *testing.T) login {
	t.Helper()
	name := s.Name(t, "service")
	return s.gssapi(t, name,
		fmt.Sprintf(`useKeyTab=true storeKey=true keyTab=%q principal="%s@%s"`, s.KDC.Keytab(t, name), name, kdc.Realm))
}

func (s *securedStage) kinitLogin(t *testing.T) login {
	t.Helper()
	name := s.Name(t, "person")
	return s.gssapi(t, name, fmt.Sprintf("useTicketCache=true ticketCache=%q", s.KDC.TicketCache(t, name)))
}

func (s *securedStage) gssapi(t *testing.T, name, options string) login {
	t.Helper()
	return login{"User:" + name, s.ListenerAddr(t, securedkafka.Kerberos), []string{
		"security.protocol=SASL_PLAINTEXT", // GSSAPI is the default mechanism.
		"sasl.kerberos.service.name=kafka",
		"sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required " + options + ";",
	}}
}
