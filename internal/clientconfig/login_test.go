package clientconfig

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	withSASL  = "security.protocol=SASL_PLAINTEXT"
	withOAuth = withSASL + "\nsasl.mechanism=OAUTHBEARER"
	oauthJAAS = "sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
	tokenURL  = "sasl.oauthbearer.token.endpoint.url="
)

func TestClientsShareOptions(t *testing.T) {
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.EnableSASL(), kfake.Superuser(mechanism, "alice", secret))
		defer cluster.Close()
		c := loaded(t, LoadKcat, withSASL, "sasl.mechanisms="+mechanism, "sasl.username=alice", "sasl.password="+secret)
		for range 2 {
			client := must(kgo.NewClient(append(c.Options, kgo.SeedBrokers(cluster.ListenAddrs()...))...))
			if err := client.Ping(t.Context()); err != nil {
				t.Errorf("%s: %v", mechanism, err)
			}
			client.Close()
		}
	}
}

func TestLoginModuleInAFile(t *testing.T) {
	file := write(t, `KafkaClient { a.ScramLoginModule required username="id" password="hunter2" tokenauth=true; };`)
	t.Setenv("KAFKA_OPTS", "-Xmx1g -Djava.security.auth.login.config="+file)
	says(t, loginMessage(t, loaded(t, LoadJava, withSASL, "sasl.mechanism=SCRAM-SHA-256")), "n=id,", "tokenauth=true")
}

func TestOAuth(t *testing.T) {
	var asked atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		if id, password, _ := r.BasicAuth(); id != "app" || password != "a+hunter2" ||
			r.PostFormValue("grant_type") != "client_credentials" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":%q,"error_description":"not %s"}`, id, password)
			return
		}
		fmt.Fprintf(w, `{"access_token":"for-%s","expires_in":"3600"}`, r.PostFormValue("scope"))
	}))
	defer server.Close()
	ca := write(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))

	const handler = "sasl.login.callback.handler.class="
	for _, lines := range [][]string{
		{
			tokenURL + server.URL, handler + "org.apache.kafka.common.security.oauthbearer.secured.OAuthBearerLoginCallbackHandler",
			oauthJAAS + `clientId="app" clientSecret="a+hunter2" scope="s" extension_pool="p" ssl.truststore.location="` + ca + `";`,
		},
		{
			tokenURL + server.URL, "sasl.oauthbearer.scope=s", oauthJAAS + `extension_pool="p" ssl.truststore.location="` + ca + `";`,
			"sasl.oauthbearer.client.credentials.client.id=app", "sasl.oauthbearer.client.credentials.client.secret=a+hunter2",
		},
		{
			tokenURL + server.URL, "sasl.oauthbearer.method=OIDC", "sasl.oauthbearer.scope=s", "sasl.oauthbearer.extensions=pool=p",
			"sasl.oauthbearer.client.id=app", "sasl.oauthbearer.client.secret=a+hunter2", "https.ca.location=" + ca,
		},
		{
			handler + "io.strimzi.kafka.oauth.client.JaasClientOauthLoginCallbackHandler",
			oauthJAAS + `oauth.token.endpoint.uri="` + server.URL + `" oauth.client.id=app oauth.client.secret="a+hunter2" oauth.scope=s ` +
				`oauth.sasl.extension.pool=p oauth.ssl.truststore.location="` + ca + `";`,
		},
	} {
		asked.Store(0)
		c := loaded(t, LoadJava, append(lines, withOAuth)...)
		if asked.Load() != 0 {
			t.Error("loading asked for a token")
		}
		for range 2 {
			says(t, loginMessage(t, c), "auth=Bearer for-s\x01pool=p\x01")
		}
		if asked.Load() != 1 || len(c.Notes) > 0 {
			t.Errorf("%q: asked %d times; notes: %q", lines, asked.Load(), c.Notes)
		}
	}

	const strimzi = withOAuth + "\n" + handler + "io.strimzi.kafka.oauth.client.JaasClientOauthLoginCallbackHandler\n"
	t.Setenv("OAUTH_TOKEN_ENDPOINT_URI", server.URL)
	t.Setenv("OAUTH_CLIENT_ID", "app")
	t.Setenv("OAUTH_CLIENT_SECRET", "a+hunter2")
	t.Setenv("OAUTH_SSL_TRUSTSTORE_LOCATION", ca)
	says(t, loginMessage(t, loaded(t, LoadJava, strimzi+oauthJAAS+"oauth.scope=s;")), "auth=Bearer for-s\x01")
	// The environment's secret is not for another token server.
	refused(t, LoadJava, strimzi+oauthJAAS+`oauth.token.endpoint.uri="https://127.0.0.1:1";`, "differs from OAUTH_TOKEN_ENDPOINT_URI")

	// The server quotes the ID as its error, and the secret in the description.
	for id, want := range map[string]string{"invalid_client": "401, invalid_client", secret: "401 Unauthorized"} {
		_, err := tryLogin(t, loaded(t, LoadKcat, withOAuth,
			tokenURL+strings.Replace(server.URL, "//", "//a:hunter2@", 1)+"/token?key=hunter2",
			"sasl.oauthbearer.client.id="+id, "sasl.oauthbearer.client.secret=hunter2", "https.ca.location="+ca))
		says(t, err, server.URL+"/token", want)
	}
	_, err := tryLogin(t, loaded(t, LoadJava, withOAuth, tokenURL+server.URL, oauthJAAS+"clientId=a clientSecret=hunter2;"))
	says(t, err, "unknown authority", "https.ca.location")
	refused(t, LoadJava, withOAuth+"\n"+handler+"com.example.Ours", "cannot run a Java class")
	refused(t, LoadJava, withOAuth+"\n"+tokenURL+server.URL+"\nsasl.oauthbearer.assertion.file=a", "only the grant of client credentials")
}

func TestTokensWithoutAServer(t *testing.T) {
	file := write(t, "first\n")
	c := loaded(t, LoadJava, withOAuth, tokenURL+"file://"+file)
	says(t, loginMessage(t, c), "Bearer first\x01")
	rewrite(t, file, "other")
	says(t, loginMessage(t, c), "Bearer other\x01")

	unsigned := loginMessage(t, loaded(t, LoadJava, withOAuth, oauthJAAS+`unsecuredLoginStringClaim_sub="alice";`))
	says(t, string(must(base64.RawURLEncoding.DecodeString(strings.Split(unsigned, ".")[1]))), `"sub":"alice"`)
}

func TestIAM(t *testing.T) {
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		says(t, r.Header.Get("Authorization")+r.PostFormValue("RoleArn"), "Credential=PROFILE/", "role/lag")
		fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials>`+
			`<AccessKeyId>ROLE</AccessKeyId><SecretAccessKey>hunter2</SecretAccessKey>`+
			`<SessionToken>t</SessionToken><Expiration>%s</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`,
			time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
	}))
	defer sts.Close()
	t.Setenv("AWS_ENDPOINT_URL", sts.URL)
	t.Setenv("AWS_REGION", "eu-west-1")
	t.Setenv("AWS_ACCESS_KEY_ID", "ENV")
	t.Setenv("AWS_SECRET_ACCESS_KEY", secret)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", write(t, "[ops]\naws_access_key_id=PROFILE\naws_secret_access_key=hunter2"))

	const module = "sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required "
	for options, want := range map[string]aws.Credentials{
		"":                     {AccessKeyID: "ENV"},
		`awsProfileName="ops"`: {AccessKeyID: "PROFILE"},
		`awsProfileName="ops" awsRoleArn="arn:aws:iam::123456789012:role/lag"`: {AccessKeyID: "ROLE", SessionToken: "t"},
	} {
		want.SecretAccessKey = secret
		var signed map[string]string
		c := loaded(t, LoadJava, withSASL, "sasl.mechanism=AWS_MSK_IAM", module+options+";",
			"sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler")
		if err := json.Unmarshal([]byte(loginMessage(t, c)), &signed); err != nil || len(c.Notes) > 0 {
			t.Fatal(err, c.Notes)
		}
		checkSignature(t, want, "localhost", signed["x-amz-date"], signed["x-amz-signature"])

		const handler = ".callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler"
		first := loginMessage(t, loaded(t, LoadJava, withOAuth, oauthJAAS+options+";", "sasl.login"+handler, "sasl.client"+handler))
		token := strings.Trim(strings.Fields(first)[1], "\x01")
		query := must(url.Parse(string(must(base64.RawURLEncoding.DecodeString(token))))).Query()
		checkSignature(t, want, "kafka.eu-west-1.amazonaws.com", query.Get("X-Amz-Date"), query.Get("X-Amz-Signature"))
	}
	_, err := tryLogin(t, loaded(t, LoadJava, withSASL, "sasl.mechanism=AWS_MSK_IAM", module+"awsProfileName=nobody;"))
	says(t, err, "cannot get AWS credentials", "nobody")
}

// checkSignature signs as a broker would to check a login. It sends nothing.
func checkSignature(t *testing.T, credentials aws.Credentials, host, date, got string) {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), http.MethodGet,
		"https://"+host+"/?Action=kafka-cluster:Connect&X-Amz-Expires=900", nil))
	noBody := sha256.Sum256(nil)
	signed, _, err := signer.NewSigner().PresignHTTP(t.Context(), credentials, request, hex.EncodeToString(noBody[:]), "kafka-cluster",
		"eu-west-1", must(time.Parse("20060102T150405Z", date)))
	if err != nil || got != must(url.Parse(signed)).Query().Get("X-Amz-Signature") {
		t.Errorf("the signature for %s is not that of %s: %v", host, credentials.AccessKeyID, err)
	}
}

func TestKerberosSettings(t *testing.T) {
	keys := keytab.New()
	if err := keys.AddEntry("alice/host", "A.TEST", secret, time.Now(), 1, etypeID.RC4_HMAC); err != nil {
		t.Fatal(err)
	}
	stored := must(keys.Marshal())
	file := write(t, stored)
	const module = withSASL + "\nsasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required "
	for _, text := range []string{
		module + `useKeyTab=true storeKey=true keyTab="` + file + `" principal="alice/host@A.TEST" serviceName=kafka;`,
		withSASL + "\nsasl.kerberos.keytab=" + file,
	} {
		if c := loaded(t, LoadJava, text); c.Mechanism != "GSSAPI" || c.Principal != "User:alice" || len(c.Notes) > 0 {
			t.Errorf("%s: got %+v", text, c)
		}
	}
	for text, want := range map[string]string{
		module + `keyTab="` + file + `" principal=bob;`:               `its first is for "alice/host@A.TEST"`,
		module + `keyTab="` + write(t, stored[:len(stored)-9]) + `";`: "is not a keytab",
		module + `serviceName=a;` + "\nsasl.kerberos.service.name=b":  "differs",
		module + `useTicketCache=true ticketCache="KEYRING:1";`:       "only a ticket cache that is a file",
		module + `useTicketCache=true;`:                               "is not a ticket cache",
	} {
		refused(t, LoadJava, text, want)
	}
}
