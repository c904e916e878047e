package login

import (
	"strings"

	"github.com/headway/headway/internal/clientconfig/properties"
)

// strimziOptions are those of Strimzi's login handler that Headway uses.
var strimziOptions = strings.Fields(`oauth.token.endpoint.uri oauth.client.id oauth.client.secret oauth.scope oauth.audience
	oauth.access.token oauth.access.token.location oauth.ssl.truststore.location oauth.ssl.truststore.password
	oauth.ssl.truststore.type oauth.ssl.truststore.certificates oauth.ssl.endpoint.identification.algorithm`)

// completeStrimzi fills in the options that the login module lacks from where Strimzi's handler
// looks for them. One process may log in to several clusters, so a module that is complete takes
// nothing, and one that the environment contradicts is refused: the secrets there are another's.
func (s *settings) completeStrimzi() error {
	has := func(key, option string) bool { return s.Has(key) || s.options.Has(option) }
	hasAddress := has("sasl.oauthbearer.token.endpoint.url", "oauth.token.endpoint.uri")
	hasSecret := has("sasl.oauthbearer.client.secret", "oauth.client.secret") || s.options.Has("clientSecret")
	if hasAddress && hasSecret || s.options.Has("oauth.access.token") || s.options.Has("oauth.access.token.location") {
		return nil
	}
	for _, option := range strimziOptions {
		outside, variable := s.outsideOption(option)
		if outside.Text == "" {
			continue
		}
		own := s.options.Get(option)
		if option == "oauth.token.endpoint.uri" {
			own = s.either("sasl.oauthbearer.token.endpoint.url", option)
		}
		switch own.Text {
		case "":
			s.options.Adopt(option, outside)
			s.variables[option] = variable
		case outside.Text:
		default:
			return own.Errorf("it differs from %s in %s: give the token server and its credentials in one place",
				outside.Key, outside.Place)
		}
	}
	return nil
}

func (s *settings) outsideOption(option string) (_ *properties.Value, variable string) {
	if property := s.SystemProperty(option); property.Text != "" {
		return property, properties.JavaOptions
	}
	variable = strings.ToUpper(strings.ReplaceAll(option, ".", "_"))
	return s.Variable(variable), variable
}
