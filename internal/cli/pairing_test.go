package cli

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/flagset"
	"github.com/headway/headway/internal/target"
	"github.com/headway/headway/internal/testkit/kafkatest"
)

// recorder is a broker that notes each login. Its user is NAME-user, with the password NAME-hunter2.
type recorder struct {
	name, address string

	mu     sync.Mutex
	logins map[string]bool
}

func (r *recorder) note(login string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.logins[login] = true
}

func (r *recorder) take() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer clear(r.logins)
	return slices.Sorted(maps.Keys(r.logins))
}

func (r *recorder) user() string     { return r.name + "-user" }
func (r *recorder) password() string { return r.name + "-hunter2" }

func recordingKafka(t *testing.T, name string) *recorder {
	r := &recorder{name: name, logins: map[string]bool{}}
	broker := kafkatest.Fake(t, kfake.NumBrokers(1), kfake.EnableSASL(), kfake.Superuser("PLAIN", r.user(), r.password())).Fake
	broker.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		if login, isLogin := request.(*kmsg.SASLAuthenticateRequest); isLogin {
			r.note(strings.ReplaceAll(string(login.SASLAuthBytes[1:]), "\x00", ":"))
		} else {
			r.note("reached")
		}
		return nil, nil, false
	})
	r.address = broker.ListenAddrs()[0]
	return r
}

func recordingRabbit(t *testing.T, name string) *recorder {
	r := &recorder{name: name, logins: map[string]bool{}}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		login, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(request.Header.Get("Authorization"), "Basic "))
		r.note(string(login))
		if strings.HasPrefix(request.URL.Path, "/api/queues") {
			fmt.Fprint(w,
				`{"page_count":1,"items":[{"vhost":"/","name":"jobs","consumers":0,"messages_ready":50,"messages_unacknowledged":0}]}`)
		} else {
			fmt.Fprint(w, `[]`)
		}
	}))
	t.Cleanup(api.Close)
	r.address = api.URL
	return r
}

// offer is what one place says: some settings, all of which are for one broker.
type offer struct {
	settings       map[string]string
	broker         *recorder
	address, login bool
}

func (o offer) yaml() string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(o.settings)) {
		pairs = append(pairs, fmt.Sprintf("%s: '%s'", key, o.settings[key]))
	}
	return strings.Join(pairs, ", ")
}

func kafkaOffers(t *testing.T, r *recorder) []offer {
	login := fmt.Sprintf("security.protocol=sasl_plaintext\nsasl.mechanism=PLAIN\nsasl.username=%s\nsasl.password=%s\n",
		r.user(), r.password())
	bare, whole := save(t, "login.conf", "%s", login), save(t, "whole.conf", "%sbootstrap.servers=%s", login, r.address)
	return []offer{
		{map[string]string{"bootstrap-server": r.address, "kcat-config": bare}, r, true, true},
		{map[string]string{"kcat-config": whole}, r, true, true},
		{map[string]string{"bootstrap-server": r.address}, r, true, false},
		{map[string]string{"kcat-config": bare}, r, false, true},
	}
}

func rabbitOffers(t *testing.T, r *recorder) []offer {
	file := save(t, "password", "%s", r.password())
	return []offer{
		{map[string]string{"rabbitmq": r.address, "rabbitmq-user": r.user(), "rabbitmq-password-file": file}, r, true, true},
		{map[string]string{"rabbitmq": strings.Replace(r.address, "://", "://"+r.user()+":"+r.password()+"@", 1)}, r, true, true},
		{map[string]string{"rabbitmq": r.address}, r, true, false},
		{map[string]string{"rabbitmq-user": r.user(), "rabbitmq-password-file": file}, r, false, true},
	}
}

// mix is one way to spread settings over the command line, the variables and a file.
type mix struct {
	line, variables offer
	// file has the top alone, or an entry for each of its offers.
	file   []offer
	listed bool
	named  *recorder
}

// honest leaves out the mixes in which the user gives a login for the wrong broker, which nothing could know: a login
// with no address is for the broker that the places below it lead to or, failing that, those above it.
func (m mix) honest() bool {
	inFile := slices.DeleteFunc(slices.Clone(m.file), func(o offer) bool { return m.listed && m.named != nil && o.broker != m.named })
	places := append([]offer{m.line, m.variables}, inFile...)
	for i, o := range places {
		if o.address || !o.login {
			continue
		}
		candidates := slices.Concat(places[i+1:], places[:i])
		first := slices.IndexFunc(candidates, func(other offer) bool { return other.address })
		couldBeForEither := m.listed && len(m.file) > 1 && (i == 1 || m.named == nil)
		if first < 0 || (candidates[first].broker != o.broker && !couldBeForEither) {
			return false
		}
	}
	return slices.ContainsFunc(places, func(o offer) bool { return o.address })
}

// ordinary is one broker's address in the file, and its login there or in variables.
func (m mix) ordinary() bool {
	return m.line.broker == nil && !m.variables.address && len(m.file) == 1 &&
		m.file[0].settings["bootstrap-server"]+m.file[0].settings["rabbitmq"] != ""
}

func mixes(eu, us []offer) (all []mix) {
	either := slices.Concat([]offer{{}}, eu, us)
	files := []mix{{}}
	for _, o := range eu {
		files = append(files, mix{file: []offer{o}})
	}
	for _, a := range eu[:3] {
		files = append(files, mix{file: []offer{a}, listed: true, named: a.broker})
		for _, b := range us[:3] {
			files = append(files, mix{file: []offer{a, b}, listed: true}, mix{file: []offer{a, b}, listed: true, named: a.broker})
		}
	}
	for _, m := range files {
		for _, m.line = range either {
			for _, m.variables = range either {
				if m.honest() {
					all = append(all, m)
				}
			}
		}
	}
	return all
}

// spell returns the arguments and the variables, and saves the file once for each text.
func (m mix) spell(t *testing.T, saved map[string]string) (args []string, env map[string]string, yaml string) {
	env = map[string]string{}
	for key, value := range m.line.settings {
		args = append(args, "--"+key, value)
	}
	for key, value := range m.variables.settings {
		if key == "rabbitmq-password-file" {
			key, value = "rabbitmq-password", m.variables.broker.password()
		}
		env[flagset.Variable(key)] = value
	}
	for _, o := range m.file {
		if m.listed {
			yaml = cmp.Or(yaml, "clusters:") + fmt.Sprintf("\n- {name: %s, %s}", o.broker.name, o.yaml())
		} else {
			yaml = "{" + o.yaml() + "}"
		}
	}
	if yaml != "" {
		if saved[yaml] == "" {
			saved[yaml] = save(t, "headway.yaml", "%s", yaml)
		}
		args = append(args, "--config", saved[yaml])
	}
	if m.named != nil {
		args = append(args, "--cluster", m.named.name)
	}
	return args, env, yaml
}

// try runs lag, and returns how many brokers got their own login.
func (m mix) try(t *testing.T, saved map[string]string, eu, us *recorder) (loggedIn int) {
	args, env, yaml := m.spell(t, saved)
	given := fmt.Sprintf("%q with %v and\n%s\n", args, env, yaml)
	if s, err := resolved(strings.Join(args, " "), env); err == nil {
		addresses := s.Clusters[0].Broker.Addresses()
		if !slices.Contains(addresses, eu.address) && !slices.Contains(addresses, us.address) {
			t.Fatalf("%sleads to %s", given, addresses)
		}
	}
	out := invocation{env: env}.run(t, append([]string{"lag"}, args...)...).keepsTheSecret(t)
	for _, broker := range []*recorder{eu, us} {
		for _, login := range broker.take() {
			own := login == broker.user()+":"+broker.password()
			if own {
				loggedIn++
			}
			if (!own && login != "guest:guest" && login != "reached") || (m.named != nil && m.named != broker) {
				t.Errorf("%s got %q from %s", broker.name, login, given)
			}
		}
	}
	if m.ordinary() && out.code == exitUsage {
		t.Errorf("an ordinary deployment is refused: %s%s", given, out.stderr)
	}
	return loggedIn
}

func TestInEveryMixABrokerGetsOnlyItsOwnLoginAndName(t *testing.T) {
	for kind, c := range map[string]struct {
		start  func(*testing.T, string) *recorder
		offers func(*testing.T, *recorder) []offer
	}{"kafka": {recordingKafka, kafkaOffers}, "rabbitmq": {recordingRabbit, rabbitOffers}} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			eu, us := c.start(t, "eu"), c.start(t, "us")
			all, saved, loggedIn := mixes(c.offers(t, eu), c.offers(t, us)), map[string]string{}, 0
			for _, m := range all {
				loggedIn += m.try(t, saved, eu, us)
			}
			t.Logf("%d mixes, %d logins", len(all), loggedIn)
			if loggedIn < len(all)/10 {
				t.Error("nearly everything was refused")
			}
		})
	}
}

func TestEveryCommandRefusesAnotherClusterForTheNamedOne(t *testing.T) {
	t.Parallel()
	eu, us := recordingKafka(t, "eu"), recordingKafka(t, "us")
	named := save(t, "headway.yaml", "clusters: [{name: eu, bootstrap-server: '%s'}]", eu.address)
	variables := kafkaOffers(t, eu)[0].settings
	for _, command := range []string{
		"lag", "explain", "serve --listen 0", "check", "plan g", "dlq list d", "skip g", "check --group g --topic t",
	} {
		in := invocation{env: map[string]string{"HEADWAY_BOOTSTRAP_SERVER": us.address}}
		mentions(t, in.run(t, strings.Fields(command+" --cluster eu --config "+named)...).exits(t, exitUsage).stderr,
			"unset HEADWAY_BOOTSTRAP_SERVER")
	}
	for _, command := range []string{
		"lag", "explain", "serve --listen 0", "check", "plan g", "dlq list d", "skip g", "relay --group g --topic t --to unix:none",
	} {
		in := invocation{env: map[string]string{"HEADWAY_BOOTSTRAP_SERVER": eu.address, "HEADWAY_KCAT_CONFIG": variables["kcat-config"]}}
		mentions(t, in.run(t, strings.Fields(command+" -b "+us.address)...).exits(t, exitUsage).stderr,
			"HEADWAY_KCAT_CONFIG is for "+eu.address)
	}
	in := invocation{env: map[string]string{"HEADWAY_BOOTSTRAP_SERVER": us.address}}
	mentions(t, in.run(t, "lag", "--cluster", "eu").exits(t, exitUsage).stderr, "no --config file lists that")
	if got := append(eu.take(), us.take()...); len(got) > 0 {
		t.Errorf("the brokers got %q", got)
	}
}

func TestALoginBesideAMalformedAddressGoesToNoOther(t *testing.T) {
	t.Parallel()
	const login = "security.protocol=sasl_plaintext\nsasl.mechanism=PLAIN\nsasl.username=ann\nsasl.password=hunter2\n"
	bare := save(t, "login.conf", login)
	whole := save(t, "whole.conf", login+"bootstrap.servers=a:1;b:2")
	password := save(t, "password", "hunter2")
	type variables = map[string]string
	for _, c := range []struct {
		args, yaml string
		env        variables
	}{
		{args: "-b other", env: variables{"HEADWAY_KCAT_CONFIG": bare, "HEADWAY_BOOTSTRAP_SERVER": `"prod:9092"`}},
		{args: "-b other", env: variables{"HEADWAY_KCAT_CONFIG": whole}},
		{args: "-b other", env: variables{"HEADWAY_KCAT_CONFIG": bare}, yaml: "bootstrap-server: a:1;b:2"},
		{args: "-b other", env: variables{"HEADWAY_KCAT_CONFIG": bare}, yaml: "kcat-config: " + whole},
		{args: "-b other", yaml: "bootstrap-server: a:1;b:2\nkcat-config: " + bare},
		{args: "--rabbitmq other", env: variables{"HEADWAY_RABBITMQ": "ann:a/b@prod", passwordVariable: "hunter2"}},
		{args: "--rabbitmq other", yaml: "rabbitmq: prod:port\nrabbitmq-user: ann\nrabbitmq-password-file: " + password},
	} {
		if c.yaml != "" {
			c.args += " --config " + save(t, "headway.yaml", "%s", c.yaml)
		}
		if _, err := resolved(c.args, c.env); err == nil || !strings.Contains(err.Error(), "is for a malformed address") {
			t.Errorf("%s with %v and %q: got %v", c.args, c.env, c.yaml, err)
		}
	}

	// A login that is given with the new address replaces both.
	env := variables{"HEADWAY_KCAT_CONFIG": whole, "HEADWAY_BOOTSTRAP_SERVER": "a:1;b:2"}
	if _, err := resolved("-b other -F "+bare, env); err != nil {
		t.Error(err)
	}
}

// declared returns the settings of serve, with a command line and the variables read.
func declared(args string, env map[string]string) (*serveSettings, error) {
	a := withVariables(env)
	s := a.declareServe(flagset.New())
	return s, cmp.Or(s.flags.Parse(strings.Fields(args)), s.flags.ReadEnvironment(a.Getenv))
}

func resolved(args string, env map[string]string) (*target.Target, error) {
	s, err := declared(args, env)
	if err != nil {
		return nil, err
	}
	err = s.resolveTarget(nil)
	return s.target, err
}

func TestThePasswordVariableIsForOneBroker(t *testing.T) {
	t.Parallel()
	const prod, shared = "{name: p, rabbitmq: prod, rabbitmq-user: ann}", "rabbitmq-user: top\nrabbitmq-password-file: FILE\n"
	password := save(t, "password", "saved")
	for _, c := range []struct{ yaml, args, url, want string }{
		{yaml: "rabbitmq: prod", want: "guest:variable@prod"},
		{yaml: "clusters: [" + prod + ", {name: k, bootstrap-server: k}]", want: "ann:variable@prod"},
		{yaml: "clusters: [" + prod + ", {name: o, rabbitmq: other}]", want: "ann:variable@prod guest:guest@other"},
		{yaml: "clusters: [" + prod + ", {name: o, rabbitmq: other}]", args: "--cluster o", want: "guest:guest@other"},
		{yaml: "clusters: [" + prod + ", {name: o, rabbitmq: 'bob:own@other'}]", want: "ann:variable@prod bob:own@other"},
		{
			yaml: "clusters: [" + prod + ", {name: o, rabbitmq: bob@other}]", args: "--cluster o",
			want: "may be for http://other:15672 or for http://prod",
		},
		{yaml: "clusters: [{name: p, rabbitmq: prod}, {name: o, rabbitmq: other}]", want: "may be for"},
		{yaml: "rabbitmq: prod\nrabbitmq-user: ann", url: "other", want: "rabbitmq-user (F:2) is for http://prod"},
		{yaml: "rabbitmq: ann@prod", url: "bob@other", want: "may be for"},
		{yaml: "rabbitmq: prod", url: "other", want: "may be for"},
		{yaml: "rabbitmq: ann@prod", url: "bob:own@other", want: "bob:own@other"},
		{url: "ann@prod", args: "--rabbitmq bob@other", want: "HEADWAY_RABBITMQ_PASSWORD is for http://prod"},
		{yaml: shared + "clusters: [{name: p, rabbitmq: prod}, {name: o, rabbitmq: 'bob:own@other'}, {name: g, rabbitmq: guest@open}]",
			want: "top:saved@prod bob:own@other guest:guest@open"},
		{yaml: shared + "clusters: [{name: p, rabbitmq: ann@prod}, {name: o, rabbitmq: bob@other}]", want: "may be for"},
		{yaml: shared + "rabbitmq: prod\nclusters: [{name: p}, {name: o, rabbitmq: other}]", want: "is for http://prod"},
	} {
		file := save(t, "headway.yaml", "%s", strings.Replace(c.yaml, "FILE", password, 1))
		if c.yaml != "" {
			c.args += " --config " + file
		}
		s, err := resolved(c.args, map[string]string{passwordVariable: "variable", "HEADWAY_RABBITMQ": c.url})
		if err != nil {
			if !strings.Contains(strings.ReplaceAll(err.Error(), file, "F"), c.want) {
				t.Errorf("%s %s\n%s\n got: %v\nwant: %s", c.url, c.args, c.yaml, err, c.want)
			}
			continue
		}
		var logins []string
		for _, cluster := range s.Clusters {
			if broker, isRabbitMQ := cluster.Broker.(target.RabbitMQ); isRabbitMQ {
				a := broker.Address
				logins = append(logins, a.User+":"+a.Password+"@"+strings.TrimSuffix(strings.TrimPrefix(a.URL, "http://"), ":15672"))
			}
		}
		if got := strings.Join(logins, " "); got != c.want {
			t.Errorf("%s %s\n%s\n got: %s\nwant: %s", c.url, c.args, c.yaml, got, c.want)
		}
	}
}

func TestASuggestedCommandDoesNotPickUpAnotherPassword(t *testing.T) {
	t.Parallel()
	other := recordingRabbit(t, "other")
	in := invocation{env: map[string]string{passwordVariable: "prod-hunter2"}}
	suggested := lastLine(in.run(t, "lag", "--rabbitmq", rabbitOffers(t, other)[1].settings["rabbitmq"]).keepsTheSecret(t).stdout)
	other.take()
	in.run(t, append([]string{"lag"}, strings.Fields(strings.ReplaceAll(suggested, "'", ""))[2:]...)...)
	if got := other.take(); !slices.Equal(got, []string{"other-user:PASSWORD"}) {
		t.Errorf("%s sends %q", suggested, got)
	}
}

func TestAReloadDoesNotMoveALoginThatIsNotInTheFile(t *testing.T) {
	t.Parallel()
	login := save(t, "login.conf", "security.protocol=sasl_plaintext\nsasl.mechanism=PLAIN\nsasl.username=ann\nsasl.password=hunter2")
	rabbit, kafka := map[string]string{passwordVariable: "hunter2"}, map[string]string{"HEADWAY_KCAT_CONFIG": login}
	for _, c := range []struct {
		env           map[string]string
		before, after string
		refused       bool
	}{
		{rabbit, "rabbitmq: ann@prod", "rabbitmq: ann@other", true},
		{rabbit, "rabbitmq: ann@prod", "rabbitmq: ann@prod\nobjective: 1m", false},
		{rabbit, "rabbitmq: ann@prod", "rabbitmq: 'bob:own@other'", false},
		{rabbit, "rabbitmq: ann@prod", "clusters: [{name: p, rabbitmq: ann@prod}, {name: o, rabbitmq: other}]", false},
		{rabbit, "clusters: [{name: p, rabbitmq: ann@prod}, {name: o, rabbitmq: other}]", "rabbitmq: other", true},
		{kafka, "bootstrap-server: prod", "bootstrap-server: other", true},
		{kafka, "bootstrap-server: prod", "bootstrap-server: prod,prod2", false},
		{nil, "bootstrap-server: prod", "bootstrap-server: other", false},
	} {
		first, firstErr := resolved("--config "+save(t, "headway.yaml", "%s", c.before), c.env)
		next, nextErr := resolved("--config "+save(t, "headway.yaml", "%s", c.after), c.env)
		if err := cmp.Or(firstErr, nextErr); err != nil {
			t.Fatal(err)
		}
		if err := next.CheckReload(first); (err != nil) != c.refused {
			t.Errorf("from %q to %q: %v", c.before, c.after, err)
		}
	}
}

func TestARelaysCredentialStaysWithItsService(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		header, to string
		refused    bool
	}{
		{"Authorization: Bearer hunter2", "http://staging/records", true},
		{"X-Team: ${env:TEAM}", "http://prod/a,http://staging/a", true},
		{"Authorization: Bearer hunter2", "http://prod/v2", false},
		{"X-Team: payments", "http://staging/records", false},
	} {
		flags := flagset.New()
		s := withVariables(nil).declareRelay(flags)
		file := save(t, "relay.yaml", "{group: g, topic: t, to: 'http://prod/records', header: '%s'}", c.header)
		if err := cmp.Or(flags.Parse([]string{"--config", file, "--to", c.to}), s.resolve()); (err != nil) != c.refused {
			t.Errorf("%s to %s: %v", c.header, c.to, err)
		}
	}
}

func TestASecretThatSettingsLeaveToAVariableIsForOneCluster(t *testing.T) {
	t.Setenv("KAFKA_OPTS", "-Djava.security.auth.login.config="+save(t, "jaas.conf",
		`KafkaClient { org.apache.kafka.common.security.plain.PlainLoginModule required username="ann" password="hunter2"; };`))
	t.Setenv("OAUTH_CLIENT_ID", "ann")
	t.Setenv("OAUTH_CLIENT_SECRET", "hunter2")
	t.Setenv("OAUTH_TOKEN_ENDPOINT_URI", "https://localhost/token")
	const (
		plain = "client: {security.protocol: SASL_PLAINTEXT, sasl.mechanism: PLAIN"
		bare  = plain + "}"
		own   = plain + ", sasl.username: bob, sasl.password: own}"
		oauth = "client: {security.protocol: SASL_PLAINTEXT, sasl.mechanism: OAUTHBEARER, " +
			"sasl.login.callback.handler.class: io.strimzi.kafka.oauth.client.JaasClientOauthLoginCallbackHandler}"
	)
	typed := "--command-config " + save(t, "client.properties", "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN")
	two := func(prod, other string) string {
		return fmt.Sprintf("clusters: [{name: p, bootstrap-server: prod, %s}, {name: o, bootstrap-server: other, %s}]", prod, other)
	}
	for _, c := range []struct{ yaml, args, brokers, want string }{
		{args: "-b prod " + typed, want: "ann@prod"},
		{args: "-b prod " + typed, brokers: "prod", want: "ann@prod"},
		{args: "-b other " + typed, brokers: "prod", want: "the secret from KAFKA_OPTS is for prod"},
		{yaml: "bootstrap-server: prod", args: "-b other " + typed, want: "the secret from KAFKA_OPTS is for prod"},
		{yaml: "bootstrap-server: prod\n" + bare, want: "ann@prod"},
		{
			yaml: "clusters: [{name: p, bootstrap-server: prod, " + bare + "}, {name: r, rabbitmq: r}]",
			args: "--cluster p", want: "ann@prod",
		},
		{yaml: two(own, "client: {}"), want: "bob@prod ANONYMOUS@other"},
		{yaml: two(bare, bare), want: "cluster p would log in with the secret from KAFKA_OPTS"},
		{yaml: two(own, bare), args: "--cluster o", want: "cluster o would log in with the secret from KAFKA_OPTS"},
		{yaml: two(own, bare), args: "--cluster p", want: "bob@prod"},
		{yaml: two(own, oauth), want: "cluster o would log in with the secret from OAUTH_CLIENT_SECRET"},
	} {
		if c.yaml != "" {
			c.args += " --config " + save(t, "headway.yaml", "%s", c.yaml)
		}
		if got := pairings(c.args, map[string]string{"HEADWAY_BOOTSTRAP_SERVER": c.brokers}); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s\n%s\n got: %s\nwant: %s", c.args, c.yaml, got, c.want)
		}
	}

	first, firstErr := resolved("--config "+save(t, "headway.yaml", "bootstrap-server: prod\n%s", bare), nil)
	moved, movedErr := resolved("--config "+save(t, "headway.yaml", "bootstrap-server: other\n%s", bare), nil)
	if err := cmp.Or(firstErr, movedErr); err != nil {
		t.Fatal(err)
	}
	if err := first.CheckReload(first); err != nil {
		t.Fatal(err)
	}
	if moved.CheckReload(first) == nil {
		t.Error("a reload took the JAAS file's password to other brokers")
	}
}
