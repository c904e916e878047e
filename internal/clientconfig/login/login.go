// Package login makes a SASL mechanism from the sasl. settings of either dialect.
package login

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/headway/headway/internal/clientconfig/jaas"
	"github.com/headway/headway/internal/clientconfig/properties"
)

// Login is a way to authenticate. Its Mechanism is safe for concurrent use and needs no closing.
type Login struct {
	Mechanism sasl.Mechanism
	User      string // What the broker will call us, if that is known.
	// Variable names the environment variable that the secret was found through, if the settings themselves name none.
	Variable string
}

// settings are all that a login is made from.
type settings struct {
	*properties.Set
	mechanism *properties.Value
	module    string          // The login module's class without its package, or empty.
	options   *properties.Set // The login module's options.
	// variables gives, for each option that came from outside the settings, the variable that led to it.
	variables map[string]string
}

// secretOptions are those whose secret, or a token for it, is sent to the broker. A Kerberos ticket is of no use to another.
var secretOptions = []string{"password", "clientSecret", "oauth.client.secret", "oauth.access.token", "oauth.access.token.location"}

// modules gives the login module that goes with each mechanism.
var modules = map[string]string{ //nolint:gosec // Names of classes.
	"GSSAPI": "Krb5LoginModule", "PLAIN": "PlainLoginModule", "OAUTHBEARER": "OAuthBearerLoginModule",
	"SCRAM-SHA-256": "ScramLoginModule", "SCRAM-SHA-512": "ScramLoginModule", "AWS_MSK_IAM": "IAMLoginModule",
}

// New reads the settings. It does no network I/O.
func New(set *properties.Set) (login Login, err error) {
	s := &settings{Set: set, mechanism: set.Get("sasl.mechanism"), variables: map[string]string{}}
	name, err := s.mechanism.Choice("GSSAPI", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM")
	if err != nil {
		return Login{}, err
	}
	if err := s.readModule(name); err != nil {
		return Login{}, err
	}
	switch name {
	case "GSSAPI":
		login, err = s.kerberos()
		if err != nil && s.mechanism.Text == "" {
			err = fmt.Errorf("sasl.mechanism is not set, which means GSSAPI (Kerberos), but %w", err)
		}
	case "OAUTHBEARER":
		login, err = s.oauth()
	case "AWS_MSK_IAM":
		login, err = s.iam(false)
	default:
		login, err = s.password(name)
	}
	unused := s.options.Unused()
	if err != nil && len(unused) > 0 {
		return Login{}, fmt.Errorf("%w (not used: %s)", err, unused[0].Key)
	}
	properties.NoteAll(unused, "not used by Headway with sasl.mechanism "+name)
	for _, option := range secretOptions {
		if s.options.Used(option) {
			login.Variable = cmp.Or(login.Variable, s.variables[option])
		}
	}
	return login, err
}

// readModule finds the login module where Java would: in sasl.jaas.config, or
// else in a file. librdkafka's keys, which Java lacks, rule out the file.
func (s *settings) readModule(mechanism string) (err error) {
	var module jaas.Module
	source := s.Get("sasl.jaas.config")
	file := s.SystemProperty("java.security.auth.login.config")
	switch {
	case source.Text != "":
		module, err = jaas.Parse(source.Text)
		if err != nil {
			return source.Errorf("%w", err)
		}
	case file.Text != "" && !s.Has("sasl.username") && !s.Has("sasl.kerberos.principal") &&
		!s.Has("sasl.kerberos.keytab") && !s.Has("sasl.oauthbearer.method"):
		source = file.With(strings.TrimPrefix(file.Text, "="))
		module, err = moduleInFile(source, modules[mechanism])
		if err != nil {
			return err
		}
		source.Place = source.Path()
		for _, option := range module.Options {
			s.variables[option.Name] = properties.JavaOptions
		}
	}
	s.module, s.options = properties.LastName(module.Class), source.Options(module.Options)
	return nil
}

func moduleInFile(file *properties.Value, wanted string) (jaas.Module, error) {
	text, err := file.FileText()
	if err != nil {
		return jaas.Module{}, err
	}
	section, err := jaas.Section(text, "KafkaClient")
	if err != nil {
		return jaas.Module{}, file.Errorf("%s: %w", file.Path(), err)
	}
	if len(section) == 0 {
		file.Note(file.Path() + " has no KafkaClient section")
		return jaas.Module{}, nil
	}
	module := section[0]
	for _, other := range section {
		if properties.LastName(other.Class) == wanted {
			module = other
		}
	}
	home, _ := os.UserHomeDir() // Without one, the message about the file shows the gap.
	expand := strings.NewReplacer("${user.home}", home, "${user.name}", os.Getenv("USER"), "${/}", string(os.PathSeparator))
	for i, option := range module.Options {
		module.Options[i].Value = expand.Replace(option.Value)
	}
	return module, nil
}

// either returns a setting or, if it has no value, the first of some options of the login module.
func (s *settings) either(key string, options ...string) *properties.Value {
	if s.Has(key) {
		return s.Get(key)
	}
	return s.options.First(options...)
}

// optionOr returns an option of the login module or, failing that, the key that
// librdkafka has for it. Java would pass over that key.
func (s *settings) optionOr(option, key string) *properties.Value {
	if s.options.Has(option) || !s.Has(key) && s.module != "" {
		return s.options.Get(option)
	}
	return s.Get(key)
}

func (s *settings) password(mechanism string) (Login, error) {
	user, password := s.optionOr("username", "sasl.username").Text, s.optionOr("password", "sasl.password").Text
	if user == "" || password == "" {
		return Login{}, s.mechanism.Errorf(`%s needs a user and a password: set sasl.username and sasl.password, `+
			`or username="..." and password="..." in sasl.jaas.config`, mechanism)
	}
	if mechanism == "PLAIN" {
		return Login{Mechanism: plain.Auth{User: user, Pass: password}.AsMechanism(), User: user}, nil
	}
	isToken, err := s.options.Get("tokenauth").Bool(false)
	auth := scram.Auth{User: user, Pass: password, IsToken: isToken}
	if isToken {
		user = "" // The principal is the token's owner.
	}
	if mechanism == "SCRAM-SHA-256" {
		return Login{Mechanism: auth.AsSha256Mechanism(), User: user}, err
	}
	return Login{Mechanism: auth.AsSha512Mechanism(), User: user}, err
}
