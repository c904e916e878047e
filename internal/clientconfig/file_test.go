package clientconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/text/encoding/unicode"
)

const (
	plainLines = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n"
	plainJAAS  = plainLines + "sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required "
)

func TestStoredFilesAsPeopleSaveThem(t *testing.T) {
	replace := func(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string { return must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)) }
	}
	variants := map[string]func(string) string{
		"as stored":       replace(),
		"CRLF":            replace("\n", "\r\n"),
		"CR":              replace("\n", "\r"),
		"trailing blanks": replace("\n", " \t\n"),
		"indented":        replace("\n", "\n  "),
		"spaced":          replace("list=", "list = ", "servers=", "servers\t=  ", "9093,", "9093, "),
		"letter case": replace("SASL_SSL", "Sasl_Ssl", "sasl_ssl", "SASL_SSL", "PLAIN\n", "plain\n",
			"none", "NONE", "security.", "Security."),
		"quoted, comment": replace("PLAIN\n", "\"PLAIN\" # was SCRAM\n"),
		"byte-order mark": func(text string) string { return "\ufeff" + text[strings.Index(text, "\n")+1:] },
		"UTF-16LE":        utf16(unicode.LittleEndian),
		"UTF-16BE":        utf16(unicode.BigEndian),
		"no last newline": strings.TrimSpace,
		"twice":           func(text string) string { return text + text },
	}
	for _, sample := range []struct {
		file, user, password string
		load                 loader
	}{
		{"client.properties", "$ConnectionString", `a"b\c;d=e+f`, LoadJava},
		{"kcat.conf", "alice", `p\q#1`, LoadKcat},
	} {
		want := fmt.Sprintf("[kafka-1.example.com:9093 kafka-2.example.com:9093] SASL_SSL PLAIN User:%s café 2 \x00%[1]s\x00%s",
			sample.user, sample.password)
		for name, vary := range variants {
			t.Run(sample.file+" "+name, func(t *testing.T) {
				c := loaded(t, sample.load, vary(string(must(os.ReadFile("testdata/"+sample.file)))))
				got := fmt.Sprintln(c.Brokers, c.Protocol, c.Mechanism, c.Principal, optionOf(c, kgo.ClientID), len(c.Notes),
					loginMessage(t, c))
				if got != want+"\n" {
					t.Errorf("got %q, want %q; notes: %q", got, want, c.Notes)
				}
			})
		}
	}
}

func TestFileOfTheOtherDialect(t *testing.T) {
	for _, load := range []loader{LoadJava, LoadKcat} {
		for _, text := range []string{plainLines + "sasl.username=a\nsasl.password=b", plainJAAS + "username='a' password='b';"} {
			if got := loginMessage(t, loaded(t, load, text)); got != "\x00a\x00b" {
				t.Errorf("%q: got %q", text, got)
			}
		}
	}
	refused(t, LoadJava, plainLines+"sasl.username=a\nsasl.password=\\hunter2", "f:4: sasl.password", "--kcat-config")
	refused(t, LoadKcat, plainJAAS+`username="a" password="\\\\hunter2";`, "f:3: sasl.jaas.config", "--command-config")
	refused(t, LoadKcat, string(must(os.ReadFile("testdata/client.properties"))), "f:2: this line is not key=value", "--command-config")
	refused(t, LoadKcat, plainJAAS+"\\\n username=a password=hunter2;", "f:3: sasl.jaas.config", "--command-config")
	refused(t, LoadKcat, plainJAAS+`username=a password="hunter2ä";`, "f:3: sasl.jaas.config", "--command-config")
}

func TestOtherLinesDoNotChangeHowALineIsRead(t *testing.T) {
	for _, others := range []string{"", "ssl.truststore.type=JKS\n", "! Only Java has this comment\n", "# caf\xe9\n"} {
		for _, password := range []string{`a\bhunter2`, "hunter2ä", "hunter2\xe4", "hunter2\\\n  more"} {
			refused(t, LoadJava, others+plainLines+"sasl.username=a\nsasl.password="+password, "sasl.password", "--kcat-config")
		}
	}
	c := loaded(t, LoadKcat, plainLines+"ssl.truststore.type=JKS", "sasl.username=a", `sasl.password=a\b\`)
	if got := loginMessage(t, c); got != "\x00a\x00a\\b\\" {
		t.Errorf("got %q", got)
	}
}

func TestASecretThatIsNotUTF8IsRefused(t *testing.T) {
	const login, password = plainLines + "sasl.username=a\nsasl.password=", "hunter2\xe4"
	refused(t, LoadKcat, login+password, "line 4 is not UTF-8")
	refused(t, LoadJava, "\ufeff"+login+password, "line 4 is not UTF-8")
	refused(t, asList, login+"${file:"+write(t, password)+"}", "f:4: sasl.password", "line 1 is not UTF-8")
	refused(t, asList, login+"${file:"+write(t, "k="+password)+":k}", "f:4: sasl.password", "line 1 is not UTF-8")
	t.Setenv("KAFKA_OPTS", "-Djava.security.auth.login.config="+
		write(t, `KafkaClient { PlainLoginModule required username="a" password="`+password+`"; };`))
	refused(t, LoadJava, plainLines, "line 1 is not UTF-8")
}

func TestAPathHasOneReading(t *testing.T) {
	const (
		login = "config.providers=f\nconfig.providers.f.class=FileConfigProvider\n" + plainJAAS + "password=b username="
		tls   = "security.protocol=SSL\nssl.truststore.location="
	)
	dir := t.TempDir()
	rewrite(t, filepath.Join(dir, "ä #1"), "a")
	if got := loginMessage(t, loaded(t, LoadJava, login+"${f:"+dir+`/\u00e4 #1};`)); got != "\x00a\x00b" {
		t.Errorf("got %q", got)
	}
	refused(t, LoadJava, tls+rewrite(t, filepath.Join(dir, "ä"), "a"), "no such file", "ISO 8859-1")
	refused(t, LoadJava, tls+`"`+write(t, "a")+`"`, "no such file", "quotes and # are part of a value")
}

func TestPasswordsAreReadAsJavaReadsThem(t *testing.T) {
	for typed, want := range map[string]string{"\xe0": "à", `\u00e0`: "à", "à": "Ã\u00a0", "${HOME}$x": "${HOME}$x", `\\tb`: "\tb"} {
		c := loaded(t, LoadJava, plainJAAS+`username=a password="`+typed+`";`, "sasl.password=hunter2")
		if got := loginMessage(t, c); got != "\x00a\x00"+want {
			t.Errorf("%q: got %q", typed, got)
		}
		if typed == "à" || typed == "\xe0" {
			says(t, c.Notes, "ISO 8859-1")
		}
	}
}

func TestNoKeyIsPassedOverInSilence(t *testing.T) {
	const login = plainLines + "sasl.username=a\nsasl.password=hunter2\n"
	for text, want := range map[string]string{
		"": "is empty",
		"sasl.mechanism=PLAIN\nsasl.password=hunter2": "f:1: sasl.mechanism, sasl.password: " +
			"no effect, because security.protocol is PLAINTEXT, which has no SASL",
		"security.protocol=SSL\nsasl.username=a":   "SSL, which has no SASL",
		login + "ssl.truststore.location=/nowhere": "SASL_PLAINTEXT, which has no SSL",
		login + "sasl.kerberos.keytab=k":           "sasl.kerberos.keytab: not used by Headway with sasl.mechanism PLAIN",
		login + "ssl.truststore.locaton=x": `f:5: unknown key "ssl.truststore.locaton": ` +
			`the nearest that fits here is "ssl.truststore.location"`,
		login + "securty_protocol=SSL":                         `"security.protocol"`,
		login + "kafka.sasl.jaas.config=hunter2":               `"sasl.jaas.config"`,
		login + "group.id=g\nacks=all\nbasic.auth.user.info=a": "not used by Headway: group.id, acks, basic.auth.user.info",
		login + "sasl.mechanisms=SCRAM-SHA-256":                "f:5: sasl.mechanisms: this replaces the value at",
		login + "sasl.password='hunter2'":                      "quotes and # are part of a value",
		login + "sasl.password=${env:HOME}":                    "without config.providers=env",
		"security.protocol=SSL\nssl.truststore.password=x":     "ssl.truststore.password: not used",
		"security.protocol=SSL\nssl.cipher.suites=HIGH:!MD5":   "OpenSSL's names",
		plainJAAS + "username=a password=b tokenAuth=true;":    "JAAS option 3 (the nearest name is tokenauth): not used",
		// Secrets that a broken line has turned into keys.
		login + "hunter2\nhunter2=x\nkey.hunter2 x":    "passed over",
		login + "sasl.passwordhunter2":                 "f:5: unknown key: the nearest",
		plainJAAS + "username=a password=b hunter2=c;": "JAAS option 3: not used",
	} {
		says(t, loaded(t, LoadJava, text).Notes, want)
	}
}

func TestMistakesNameTheirCause(t *testing.T) {
	const tls = "security.protocol=SSL\n"
	for text, want := range map[string]string{
		"security.protocol=TLS": "f:1: security.protocol: " +
			"it must be one of PLAINTEXT, SSL, SASL_PLAINTEXT, SASL_SSL",
		"security.protocol=SSL\\\nssl.key.password=hunter2":                       "f:1: it runs into the next setting",
		"bootstrap.servers=a:hunter2@b:1":                                         "with no user",
		tls + "ssl.truststore.location=C:\\certs\\\nbasic.auth.user.info=hunter2": "f:2: it runs into the next setting",
		tls + "ssl.truststore.location=/nowhere/t.jks": "f:2: ssl.truststore.location: " +
			"cannot read /nowhere/t.jks: no such file",
		tls + "ssl.keystore.location=-----BEGIN PRIVATE KEY----- hunter2":    "must name a file",
		tls + "ssl.enabled.protocols=TLSv1.1":                                "nothing older",
		tls + "ssl.cipher.suites=TLS_DHE_RSA_WITH_AES_128_GCM_SHA256":        "none of these suites",
		tls + "ssl.key.password=\\uhunter2":                                  "f:2: \\u needs four",
		"security.protocol=SASL_SSL\nsasl.username=a\nsasl.password=hunter2": "sasl.mechanism is not set, which means GSSAPI",
		plainLines + "sasl.username=a\nsasl.pasword=hunter2":                 `the nearest that fits here is "sasl.password"`,
		plainJAAS + "\nusername=\"a\"\npassword=\"hunter2\";": "f:3: sasl.jaas.config: " +
			"the closing semicolon is missing",
		plainJAAS + "username=a pasword=hunter2;": "the nearest name is password",
		"clusters:\n  - name: hunter2":            "no setting of a Kafka client",
		"\xfe\xed\xfe\xed\x00hunter2":             "is not text",
		strings.Repeat("#", 1<<20+1):              "larger than the limit of 1 MiB",
		"client.id=" + strings.Repeat("a", 1<<16): "f:1: client.id: it is too long",
		strings.Repeat("a=b\n", 1001):             "limit of 1000 settings",
	} {
		refused(t, LoadJava, text, want)
	}
	refused(t, LoadJava, plainLines+"sasl.password=b\nsasl.username=a\\\nssl.key.password: hunter2", "runs into")
	refused(t, LoadKcat, "sasl.username=a\nhunter2", "f:2: this line is not key=value")
	refused(t, asList, "sasl.usernme=a", `f:1: unknown key "sasl.usernme": the nearest that fits here is "sasl.username"`)
	refused(t, asList, "hunter2", "f:1: unknown key")
	refused(t, asList, "sasl.password=hunter2", "needs security.protocol")
}

func TestReferencesAreFollowedAtEachLogin(t *testing.T) {
	const providers = "config.providers=e,f2,d\n" +
		"config.providers.e.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider\n" +
		"config.providers.f2.class=org.apache.kafka.common.config.provider.FileConfigProvider\n" +
		"config.providers.d.class=org.apache.kafka.common.config.provider.DirectoryConfigProvider\n"
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	rotate := func(password string) {
		t.Setenv("PASSWORD", password)
		rewrite(t, filepath.Join(dir, "whole"), password+"\r\n")
		rewrite(t, filepath.Join(dir, "keys"), "user=a\npass="+password)
		rewrite(t, filepath.Join(dir, "itself"), plainJAAS+"username=a password="+password+";")
	}
	rotate("first")
	clients := []*Client{
		must(LoadJava("~/itself")),
		must(asList(rewrite(t, filepath.Join(dir, "list"), plainLines+"sasl.username=a\nsasl.password=${file:whole}"))),
	}
	for _, reference := range []string{"${e:PASSWORD}", "${f2:" + dir + "/keys:pass}", "${d:" + dir + ":whole}"} {
		clients = append(clients, loaded(t, LoadJava, providers+plainJAAS+`username=a password="`+reference+`";`))
	}
	check := func(want string) {
		t.Helper()
		for i, c := range clients {
			if got := loginMessage(t, c); got != "\x00a\x00"+want || len(c.Notes) > 0 {
				t.Errorf("client %d: got %q, want %s; notes: %q", i, got, want, c.Notes)
			}
		}
	}
	check("first")
	rotate("other")
	check("other")
	rotate("") // As in the middle of a rotation.
	check("other")

	refused(t, asList, plainLines+"sasl.username=a\nsasl.password=${env:PASSWORD}",
		"f:4: sasl.password: the environment variable PASSWORD is not set")
	refused(t, asList, plainLines+"sasl.username=${file:~/keys:name}", `~/keys has no key "name"`)
	refused(t, asList, "client.id="+strings.Repeat("${env:HOME}", 17), "limit of 16 references")
	refused(t, LoadJava, "config.providers=v\nconfig.providers.v.class=a.Vault\nclient.id=${v:a:b}", "Java code")
}

func TestIdentityFollowsTheSettingsAndNotTheLayout(t *testing.T) {
	identity := func(text string) string { return loaded(t, LoadKcat, plainLines+text).Identity }
	first := identity("sasl.username=a\nsasl.password=b")
	if first != identity("# Ours\nsasl.password = b\nsasl.username=a") || first == identity("sasl.username=a\nsasl.password=c") {
		t.Error("the identity is wrong")
	}
}

func TestATypoThatWouldCostSecurityIsRefused(t *testing.T) {
	refused(t, LoadJava, "client.id=a\nsecurity.protocl=SASL_SSL", "f:2", `"security.protocol"`)
	for _, next := range []string{"ssl.truststore.password " + secret, "basic.auth.user.info: key:" + secret} {
		refused(t, LoadJava, "security.protocol=SSL\nssl.truststore.location=ca.pem\\\n"+next, "f:2", "runs into the next setting")
	}
	refused(t, LoadJava, "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nsasl.jaas.config=PlainLoginModule required "+
		"username=“a” password=“"+secret+"”;", "typographic quotes")
	if got := loaded(t, LoadJava, "bootstrap.servers=\\\n  broker.one:9092,\\\n  broker.two:9092").Brokers; len(got) != 2 {
		t.Errorf("the brokers are %q", got)
	}
}

func TestKeysUnderAnotherProgramsPrefix(t *testing.T) {
	worker := loaded(t, LoadJava, "bootstrap.servers=a:1", "security.protocol=SSL", "producer.security.protocol=SSL",
		"consumer.security.protocol=SSL", "confluent.monitoring.interceptor.security.protocol=SSL")
	if len(worker.Notes) != 1 || !Harmless(worker.Notes[0]) {
		t.Errorf("notes: %q", worker.Notes)
	}
	says(t, worker.Notes, "producer.*", "consumer.*")
	refused(t, LoadJava, "bootstrap.servers=a:1\nproducer.security.protocol=SSL", `begins with "producer."`)
	refused(t, LoadJava, "server.port=80\nspring.kafka.bootstrap-servers=a:1", `begins with "spring.kafka."`)
	refused(t, LoadJava, "spring.kafka.properties.sasl.jaas.config=hunter2", `begins with "spring.kafka."`)
}
