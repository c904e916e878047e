package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/headway/headway/internal/target"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/testkit/pki"
)

// securedCluster wants TLS and a login. Its user "ann lee" has only the rights
// given, and group billing has read 4 of the 10 records of orders.
type securedCluster struct {
	cluster
	authority *pki.Identity
	// properties is the user's Java file.
	properties string
}

func allow(operation kmsg.ACLOperation, resource kmsg.ACLResourceType, name string) kfake.ACL {
	return kfake.ACL{Resource: resource, Name: name, Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: operation, Allow: true}
}

func newSecuredCluster(t *testing.T, rights ...kfake.ACL) *securedCluster {
	t.Helper()
	c := &securedCluster{authority: pki.NewAuthority(t, "Test CA")}
	server := c.authority.Issue(t, pkix.Name{CommonName: "broker"}, "localhost")
	pair, err := tls.LoadX509KeyPair(server.CertFile, server.KeyFile)
	if err != nil {
		t.Fatal(err)
	}
	c.Cluster = kafkatest.Fake(t, kfake.NumBrokers(1), kfake.SeedTopics(1, "orders", "orders.dlq"),
		kfake.TLS(&tls.Config{Certificates: []tls.Certificate{pair}}), kfake.EnableSASL(), kfake.EnableACLs(),
		kfake.Superuser("PLAIN", "admin", "admin"), kfake.User("PLAIN", "ann lee", "hunter2", rights...)).Fake
	c.address = c.ListenAddrs()[0]
	c.properties = c.file(t)

	roots := x509.NewCertPool()
	roots.AddCert(pair.Leaf)
	client, err := kgo.NewClient(kgo.SeedBrokers(c.address), kgo.DialTLSConfig(&tls.Config{RootCAs: roots, ServerName: "localhost"}),
		kgo.SASL(plain.Auth{User: "admin", Pass: "admin"}.AsMechanism()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	c.admin = kadm.NewClient(client)
	for range 10 {
		if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	c.commit(t, "billing", "orders", 4)
	return c
}

// file returns the user's properties, with some changes. The broker advertises
// an IP address, which its certificate lacks.
func (c *securedCluster) file(t *testing.T, changes ...string) string {
	t.Helper()
	settings := map[string]string{
		"bootstrap.servers": c.address, "security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN",
		"ssl.truststore.type": "PEM", "ssl.truststore.location": c.authority.CertFile, "ssl.endpoint.identification.algorithm": "",
		"sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required username="ann lee" password="hunter2";`,
	}
	for _, change := range changes {
		key, value, _ := strings.Cut(change, "=")
		settings[key] = value
	}
	var text strings.Builder
	for key, value := range settings {
		fmt.Fprintf(&text, "%s=%s\n", key, value)
	}
	return save(t, filepath.Join(t.TempDir(), "client.properties"), "%s", &text)
}

func TestEveryCommandLogsInAndRepeatsTheFile(t *testing.T) {
	t.Parallel()
	c := newSecuredCluster(t, allow(kmsg.ACLOperationAll, kmsg.ACLResourceTypeGroup, "*"),
		allow(kmsg.ACLOperationAll, kmsg.ACLResourceTypeTopic, "*"))
	kcat := save(t, filepath.Join(t.TempDir(), "kcat.conf"),
		"security.protocol=sasl_ssl\nsasl.mechanisms=PLAIN\nsasl.username=ann lee\nsasl.password=hunter2\n"+
			"ssl.ca.location=%s\nssl.endpoint.identification.algorithm=none\nlinger.ms=5\n", c.authority.CertFile)
	yaml := save(t, filepath.Join(t.TempDir(), "headway.yaml"), `
bootstrap-server: SASL_SSL://%s
client:
  security.protocol: sasl_ssl
  sasl: {mechanism: PLAIN, username: ann lee, password: hunter2}
  ssl:
    ca.location: %s
    endpoint.identification.algorithm: none`, c.address, c.authority.CertFile)

	for _, flags := range []string{"--command-config " + c.properties, "-b " + c.address + " -F " + kcat, "--config " + yaml} {
		out := headway(t, strings.Fields("lag billing "+flags)...).exits(t, exitDone).keepsTheSecret(t)
		mentions(t, out.stdout, "headway explain "+flags+" billing")
		if notes := strings.Count(out.stderr, "ssl.endpoint.identification.algorithm"); notes != 1 {
			t.Errorf("%s: the weakened check is noted %d times:\n%s", flags, notes, out.stderr)
		}
	}
	file := " --command-config " + c.properties
	mentions(t, headway(t, strings.Fields("skip billing --save-topic orders.dlq"+file)...).exits(t, exitDone).stdout, "skip billing"+file)
	headway(t, strings.Fields("dlq list orders.dlq"+file)...).exits(t, exitDone)

	service := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer service.Close()
	leaveRunning(t, "relay", "--config", yaml, "--group", "billing", "--topic", "orders", "--to", service.URL).
		awaitCount("handled_records_total", 6)
}

func TestEveryCommandNamesWhyItCannotConnect(t *testing.T) {
	t.Parallel()
	c := newSecuredCluster(t)
	service := "http://" + listen(t).Addr().String()
	stranger := c.file(t, "ssl.truststore.location="+pki.NewAuthority(t, "Another CA").CertFile)
	for _, command := range []string{
		"lag", "skip billing", "dlq list orders.dlq", "relay --listen 0 --group billing --topic orders --to " + service,
	} {
		out := headway(t, strings.Fields(command+" --command-config "+stranger)...).exits(t, exitCouldNotTell)
		mentions(t, out.stderr, "signed by an unknown authority", "ssl.truststore.location")
	}
	for says, changes := range map[string][]string{
		"is for localhost, not for 127.0.0.1": {"ssl.endpoint.identification.algorithm=https"},
		"expects TLS":                         {"security.protocol=PLAINTEXT"},
		"expects SASL":                        {"security.protocol=SSL"},
		"refuse a SASL login": {
			`sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username="bob" password="hunter2";`,
		},
	} {
		mentions(t, headway(t, "lag", "--command-config", c.file(t, changes...)).exits(t, exitCouldNotTell).keepsTheSecret(t).stderr, says)
	}
}

// pairings says, for each cluster that a command line resolves to, who would log in where.
func pairings(args string, env map[string]string) string {
	s, err := resolved(args, env)
	if err != nil {
		return err.Error()
	}
	var all []string
	for _, c := range s.Clusters {
		host, _, _ := net.SplitHostPort(strings.Join(c.Broker.Addresses(), ","))
		var principal string
		if _, isKafka := c.Broker.(target.Kafka); isKafka {
			principal = c.KafkaCheck().Principal
		}
		all = append(all, strings.TrimPrefix(principal, "User:")+"@"+host)
	}
	return strings.Join(all, " ")
}

func TestALoginGoesOnlyToItsOwnCluster(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	const login = "security.protocol=sasl_plaintext\nsasl.mechanism=PLAIN\nsasl.password=hunter2\nsasl.username="
	save(t, filepath.Join(dir, "anywhere.conf"), login+"any")
	save(t, filepath.Join(dir, "prod.conf"), login+"prod\nbootstrap.servers=prod")
	client := func(user string) string {
		return "client: {security.protocol: SASL_PLAINTEXT, sasl: {mechanism: PLAIN, password: hunter2, username: " + user + "}}"
	}
	two := "clusters: [{name: a, bootstrap-server: a}, {name: b, bootstrap-server: b, " + client("bea") + "}]"

	for _, c := range []struct{ args, variable, yaml, want string }{
		{args: "-F prod.conf", want: "prod@prod"},
		{args: "-F prod.conf -b tunnel", want: "prod@tunnel"},
		{args: "-F prod.conf", variable: "HEADWAY_BOOTSTRAP_SERVER=staging", want: "prod@prod"},
		{args: "-F anywhere.conf", variable: "HEADWAY_BOOTSTRAP_SERVER=staging", want: "any@staging"},
		{args: "-F prod.conf", variable: "HEADWAY_COMMAND_CONFIG=absent", want: "prod@prod"},
		{
			args: "-b staging", variable: "HEADWAY_KCAT_CONFIG=prod.conf",
			want: "HEADWAY_KCAT_CONFIG is for prod:9092, but --bootstrap-server names staging:9092",
		},
		{args: "-F prod.conf --command-config prod.conf", want: "--command-config and --kcat-config each give"},
		{args: "-F absent.conf", want: "--kcat-config: "},
		{args: "-F prod.conf --rabbitmq http://rabbit", want: "--kcat-config is only for Kafka"},

		{args: "-F anywhere.conf -b SASL_PLAINTEXT://a,INTERNAL://a", want: "any@a"},
		{args: "-F anywhere.conf -b SASL_SSL://a", want: "SASL_SSL:// needs TLS, but security.protocol is SASL_PLAINTEXT"},
		{args: "-b sasl_plaintext://a", want: "needs a SASL login"},
		{args: "-b PLAINTEXT://a", yaml: "client: {security.protocol: SSL}", want: "has no TLS"},

		{yaml: two, want: "ANONYMOUS@a bea@b"},
		{yaml: two + "\nkcat-config: anywhere.conf", want: "any@a bea@b"},
		{
			yaml: client("top") + "\nclusters: [{name: a, bootstrap-server: a, client: {}}, {name: b, kcat-config: prod.conf}]",
			want: "ANONYMOUS@a prod@prod",
		},
		{yaml: two + "\nkcat-config: prod.conf", want: "is for prod:9092, but bootstrap-server (headway.yaml:1) names a:9092"},
		{yaml: two + "\nbootstrap-server: c\n" + client("top"), want: "client (headway.yaml:3) is for c:9092"},
		{yaml: two, args: "-F anywhere.conf", want: "choose one with --cluster"},
		{yaml: two, args: "-F anywhere.conf --cluster b", want: "any@b"},
		{yaml: two, args: "--cluster a", variable: "HEADWAY_KCAT_CONFIG=anywhere.conf", want: "HEADWAY_KCAT_CONFIG is for one cluster"},
		{
			yaml: two, args: "--cluster b", variable: "HEADWAY_BOOTSTRAP_SERVER=staging",
			want: "is for b:9092, but HEADWAY_BOOTSTRAP_SERVER names staging:9092",
		},
		{yaml: two, args: "--cluster a", variable: "HEADWAY_BOOTSTRAP_SERVER=staging", want: "unset HEADWAY_BOOTSTRAP_SERVER"},
		{yaml: two, args: "--cluster a", variable: "HEADWAY_RABBITMQ=rabbit", want: "cluster a is at a:9092"},
		{yaml: two, args: "--cluster a -b A", want: "ANONYMOUS@A"},
		{yaml: "clusters: [{name: a, kcat-config: prod.conf}]\nrabbitmq: rabbit", want: "prod@prod"},
		{yaml: "clusters: [{name: a, kcat-config: prod.conf}]", args: "-F anywhere.conf", want: "say where cluster a is (prod:9092)"},
		{yaml: "kcat-config: prod.conf", args: "-F anywhere.conf", want: "say where the cluster is (prod:9092)"},
		{yaml: "clusters: [{name: a, bootstrap-server: a}, {name: b}]", args: "--cluster b", want: "cluster b has no bootstrap-server"},
		{yaml: "clusters: [{name: a}]", variable: "HEADWAY_BOOTSTRAP_SERVER=a", want: "ANONYMOUS@a"},
		{yaml: "bootstrap-server: a", args: "--cluster eu", want: "ANONYMOUS@a"},
		{yaml: "bootstrap-server: a", args: "--cluster eu", variable: "HEADWAY_BOOTSTRAP_SERVER=b", want: "no --config file lists that"},
		{yaml: "bootstrap-server: a", variable: "HEADWAY_KCAT_CONFIG=anywhere.conf", want: "any@a"},
		{
			yaml: "clusters: [{name: a, bootstrap-server: a}, {name: b, kcat-config: anywhere.conf}]",
			want: "cluster b has no bootstrap-server",
		},
		{
			yaml: "rabbitmq: rabbit\nclusters: [{name: a, bootstrap-server: a}, {name: b, kcat-config: anywhere.conf}]",
			want: "cluster b has no bootstrap-server",
		},
		{yaml: client("top"), variable: "HEADWAY_BOOTSTRAP_SERVER=staging", want: "top@staging"},
		{yaml: "kcat-config: prod.conf\n" + client("top"), want: "kcat-config (headway.yaml:1) and client (headway.yaml:2) each give"},

		{yaml: "client: prod.conf", want: "headway.yaml:1: client takes keys"},
		{yaml: "client:\n  sasl.username: a\n  sasl: {username: b}", want: `headway.yaml:3: "sasl.username" is already set on line 2`},
		{yaml: "client:\n  sasl.password: {hunter2}", want: "put it in single quotes"},
		{yaml: "client:\n  sasl.password=hunter2: x", want: "headway.yaml:2: this is no key"},
	} {
		if c.yaml != "" {
			save(t, filepath.Join(dir, "headway.yaml"), "%s", c.yaml)
			c.args += " --config headway.yaml"
		}
		name, value, _ := strings.Cut(c.variable, "=")
		got := pairings(c.args, map[string]string{name: value})
		if !strings.Contains(got, c.want) || (strings.Contains(c.want, "@") && got != c.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s %s\n%s\n got: %s\nwant: %s", c.variable, c.args, c.yaml, got, c.want)
		}
	}
}

func TestAReloadReconnectsOnlyWhenTheLoginOrWhatIsReadChanges(t *testing.T) {
	const (
		kafka  = "client: {security.protocol: SASL_PLAINTEXT, sasl: {mechanism: PLAIN, username: ann, password: old}}\n"
		rabbit = "rabbitmq: ann:old@rabbit\n"
	)
	newPassword := strings.NewReplacer("old", "new").Replace
	for _, c := range []struct {
		before, after string
		reconnects    bool
	}{
		{kafka, kafka, false},
		{kafka, "# Moved down.\n" + kafka, false},
		{kafka, kafka + "objective: 1m\ninterval: 1s\ngroups: [{match: a, objective: 2m}]", false},
		{kafka + "exclude-topic: a*", "exclude-topic: a*\n" + kafka, false},
		{rabbit, "objective: 1m\n" + rabbit, false},
		{kafka, newPassword(kafka), true},
		{rabbit, newPassword(rabbit), true},
		{kafka, rabbit, true},
		{kafka, kafka + "bootstrap-server: other", true},
		{kafka + "exclude-topic: a*", kafka + "exclude-topic: b*", true},
		{kafka, kafka + "exclude-group: a*", true},
		{kafka, kafka + "describe-only: true", true},
		{kafka, kafka + "max-probes: 5", true},
		{kafka, kafka + "isolation-level: read_committed", true},
		{kafka, kafka + "compat: kafka_exporter", true},
	} {
		path := save(t, "headway.yaml", "%s", c.before)
		first, err := declared("--include-group shop-* --config "+path, nil)
		input := first.input([]string{"shop-eu"})
		if err := cmp.Or(err, first.resolve(input)); err != nil {
			t.Fatal(err)
		}
		save(t, path, "%s", c.after)
		next, err := withVariables(nil).reread(first, input)
		if err != nil {
			t.Fatal(err)
		}
		if same := first.serverConfig(nil).Clusters[0].Source.Equal(next.serverConfig(nil).Clusters[0].Source); same == c.reconnects {
			t.Errorf("from %q to %q: reconnects is %t", c.before, c.after, !same)
		}
	}
}

// The sample is a file that a release has taken, so it is never changed.
func TestTheStoredClientMappingStillLoads(t *testing.T) {
	t.Setenv("KAFKA_PASSWORD", "example")
	if got, want := pairings("--config testdata/client.yaml", nil), "shared@a 007@b jaas@c ANONYMOUS@d"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
