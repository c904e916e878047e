package properties

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headway/headway/internal/clientconfig/jaas"
)

// optionNames are the options of login modules that are safe to print.
var optionNames = strings.Fields(`username password tokenauth clientId clientSecret scope
	useKeyTab keyTab principal useTicketCache ticketCache serviceName
	awsProfileName awsRoleArn awsRoleSessionName awsRoleExternalId awsStsRegion awsDebugCreds awsMaxRetries
	awsMaxBackOffTimeMs awsAddDefaultProviders awsRoleAccessKeyId awsRoleSecretAccessKey awsRoleSessionToken
	oauth.token.endpoint.uri oauth.client.id oauth.client.secret oauth.scope oauth.audience oauth.username.claim
	oauth.access.token oauth.access.token.location oauth.refresh.token oauth.client.assertion
	oauth.password.grant.username oauth.password.grant.password`)

// Options returns the options of a login module, found in v or in the file that
// v names, as a Set. Their names keep their letter case, as they do in Java.
func (v *Value) Options(options []jaas.Option) *Set {
	s := &Set{account: v.set.account, values: map[string]*Value{}}
	for i, option := range options {
		shown := fmt.Sprintf("JAAS option %d", i+1)
		if slices.Contains(optionNames, option.Name) || known(strings.TrimPrefix(option.Name, "oauth.")) {
			shown = "JAAS option " + option.Name
		} else if name, misspelt := nearest(option.Name, optionNames); misspelt {
			shown += fmt.Sprintf(" (the nearest name is %s)", name)
		}
		// Spaces inside quotes are meant, and references were followed before parsing.
		s.values[option.Name] = &Value{Key: shown, Text: option.Value, Place: v.Place, dir: v.dir, latin1: v.latin1, set: s, order: i}
	}
	return s
}

// Adopt adds a value from elsewhere under a key.
func (s *Set) Adopt(key string, v *Value) {
	s.values[key] = &Value{Key: key, Text: v.Text, Place: v.Key + " in " + v.Place, set: s, order: len(s.values)}
}

// JavaOptions is the variable that Kafka's tools pass to Java.
const JavaOptions = "KAFKA_OPTS"

// SystemProperty returns what -Dname=value in JavaOptions sets.
func (s *Set) SystemProperty(name string) *Value {
	v := &Value{Key: "-D" + name, set: s}
	for word := range strings.FieldsSeq(s.inputs.Env(JavaOptions)) {
		if text, ok := strings.CutPrefix(strings.Trim(word, `"'`), v.Key+"="); ok {
			v.Text, v.Place = strings.Trim(text, `"'`), JavaOptions
		}
	}
	return v
}

// Variable returns an environment variable as a setting.
func (s *Set) Variable(name string) *Value {
	return &Value{Key: name, Text: s.inputs.Env(name), Place: "the environment", set: s}
}
