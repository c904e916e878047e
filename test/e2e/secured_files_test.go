//go:build real

package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/testkit/pki"
	"github.com/headway/headway/internal/testkit/securedkafka"
)

func (s *securedStage) testJavaFiles(t *testing.T) {
	for name, newLogin := range map[string]func(*testing.T) login{
		"PLAIN": func(t *testing.T) login { return s.plainLogin(t, s.PlainUser) },
		"SCRAM": func(t *testing.T) login { return s.scramLogin(t, s.User(t)) },
		"OAuth": func(t *testing.T) login {
			return s.oauthLogin(t, s.Tokens.Register("lag-tool", time.Hour))
		},
		"OAuth with a secret from a provider": s.providedOAuthLogin,
		"Kerberos":                            s.kerberosLogin,
		"Kerberos after kinit":                s.kinitLogin,
		"mutual TLS with JKS": func(t *testing.T) login {
			return s.keystoreLogin(t, pki.Store{Type: "JKS", Password: s.newSecret(), KeyPassword: s.newSecret()})
		},
		"mutual TLS with PKCS12": func(t *testing.T) login {
			password := s.newSecret()
			return s.keystoreLogin(t, pki.Store{Type: "PKCS12", Password: password, KeyPassword: password})
		},
	} {
		t.Run(name, func(t *testing.T) {
			// Only this principal may see the group, so a login as another fails.
			l, b := newLogin(t), s.backlog(t)
			s.allow(t, l.principal, kadm.OpDescribe, b)
			flags := l.flags(t)

			theirs := s.tools.Run(t, kafkatest.ConsumerGroupCommand, append(flags, "--describe", "--group", b.group)...)
			ours := s.headway(t, append([]string{"lag", "--json", b.group, "--include-topic", b.topic}, flags...)...)
			ours.wantCode(t, exitDone)
			wantLag(t, ours.group(t, b.group), "6")
			wantSameRows(t, "--json", rowsOf(ours.group(t, b.group)), parseTable(t, theirs))
		})
	}
}

func (s *securedStage) testKcatFiles(t *testing.T) {
	user, keyPassword := s.PlainUser, s.newSecret()
	client, clientPrincipal := s.certificate(t)
	for name, l := range map[string]login{
		// Not SCRAM, with which Kafka 4 refuses the kcat of Debian 12.
		"PLAIN": {user.Principal(), s.ListenerAddr(t, securedkafka.Plain), []string{
			"security.protocol=sasl_plaintext",
			"sasl.mechanisms=PLAIN",
			"sasl.username=" + user.Name,
			"sasl.password=" + s.secret(user.Password),
		}},
		"an encrypted key": {clientPrincipal, s.ListenerAddr(t, securedkafka.MutualTLS), []string{
			"security.protocol=ssl",
			"ssl.ca.location=" + s.Authority.CertFile,
			"ssl.certificate.location=" + client.CertFile,
			"ssl.key.location=" + client.EncryptedKey(t, keyPassword),
			"ssl.key.password=" + keyPassword,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			b := s.backlog(t)
			s.allow(t, l.principal, kadm.OpDescribe, b)
			file := saved(t, "kcat.conf", l.with("metadata.broker.list="+l.broker).properties...)

			theirs := kafkatest.Run(t, exec.CommandContext(t.Context(), "kcat", "-F", file, "-m", "60", "-Q", "-t", b.topic+":0:-1"))
			if want := b.topic + " [0] offset 10"; !strings.Contains(theirs, want) {
				t.Errorf("kcat says %q, want %q", theirs, want)
			}
			ours := s.headway(t, "lag", "--json", "-F", file, b.group, "--include-topic", b.topic)
			ours.wantCode(t, exitDone)
			wantLag(t, ours.group(t, b.group), "6")
		})
	}
}

// scramYAML returns a configuration file, and the file that it names for the password.
func (s *securedStage) scramYAML(t *testing.T, user kafkatest.User) (config, password string) {
	t.Helper()
	password = saved(t, "password", s.secret(user.Password))
	return saved(t, "headway.yaml", fmt.Sprintf(`
bootstrap-server: %s
client:
  security.protocol: SASL_SSL
  ssl.ca.location: %s
  sasl:
    mechanism: SCRAM-SHA-256
    username: %s
    password: ${file:%s}`, s.ListenerAddr(t, securedkafka.SCRAM), s.Authority.CertFile, user.Name, password)), password
}

func (s *securedStage) testYAML(t *testing.T) {
	user, b := s.User(t), s.backlog(t)
	s.allow(t, user.Principal(), kadm.OpDescribe, b)
	config, _ := s.scramYAML(t, user)
	r := s.headway(t, "lag", "--json", "--config", config, b.group, "--include-topic", b.topic)
	r.wantCode(t, exitDone)
	wantLag(t, r.group(t, b.group), "6")
}

func (s *securedStage) testMistakes(t *testing.T) {
	user := s.User(t)
	scram := s.scramLogin(t, user)
	mutual := login{broker: s.ListenerAddr(t, securedkafka.MutualTLS), properties: s.trustPEM()}.with("security.protocol=SSL")
	client := s.Tokens.Register("forgetful", time.Hour)
	client.Secret = s.newSecret()
	stranger := pki.NewAuthority(t, "Another CA")
	kerberos := s.kerberosLogin(t)

	for name, mistake := range map[string]struct {
		login
		says string
	}{
		"a wrong PLAIN password": {s.plainLogin(t, kafkatest.User{Name: s.PlainUser.Name, Password: s.newSecret()}), "login was refused"},
		"a wrong SCRAM password": {s.scramLogin(t, kafkatest.User{Name: user.Name, Password: s.newSecret()}), "login was refused"},
		"a wrong client secret":  {s.oauthLogin(t, client), "invalid_client"},
		"a wrong service name":   {kerberos.with("sasl.kerberos.service.name=kafak"), "kafak/localhost"},
		"a wrong mechanism": {
			login{broker: s.ListenerAddr(t, securedkafka.OAuth), properties: scram.properties}, "does not offer the SASL mechanism",
		},
		"an untrusted CA": {scram.with("ssl.truststore.location=" + stranger.CertFile), "unknown authority"},
		"a wrong host name": {
			login{broker: strings.Replace(scram.broker, "localhost", "127.0.0.1", 1), properties: scram.properties}, "is for localhost",
		},
		"plaintext to a TLS port": {login{broker: scram.broker}, "expects TLS"},
		"no login":                {login{broker: s.ListenerAddr(t, securedkafka.Plain)}, "expects SASL"},
		"no login over TLS":       {login{broker: scram.broker, properties: mutual.properties}, "expects SASL"},
		"no client certificate":   {mutual, "client certificate"},
	} {
		t.Run(name, func(t *testing.T) {
			r := s.headway(t, mistake.flags(t, "lag")...)
			r.wantCode(t, exitCannotTell)
			if !r.says(mistake.says) {
				t.Errorf("it does not say %q", mistake.says)
			}
		})
	}
}
