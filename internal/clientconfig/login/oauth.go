package login

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/headway/headway/internal/clientconfig/properties"
	"github.com/headway/headway/internal/clientconfig/secure"
)

type tokenSource func(context.Context) (string, error)

func (s *settings) oauth() (Login, error) {
	handler := s.First("sasl.login.callback.handler.class", "sasl.client.callback.handler.class")
	switch handler.Class() {
	case "IAMOAuthBearerLoginCallbackHandler":
		return s.iam(true)
	case "JaasClientOauthLoginCallbackHandler":
		if err := s.completeStrimzi(); err != nil {
			return Login{}, err
		}
	case "", "OAuthBearerLoginCallbackHandler", "OAuthBearerUnsecuredLoginCallbackHandler":
	default:
		handler.Note("Headway cannot run Java code, and goes by the other settings")
	}
	extensions, err := s.extensions()
	if err != nil {
		return Login{}, err
	}
	source, user, err := s.tokens()
	return Login{User: user, Mechanism: oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		token, err := source(ctx)
		return oauth.Auth{Token: token, Extensions: extensions}, err
	})}, err
}

func (s *settings) extensions() (map[string]string, error) {
	all := map[string]string{}
	for _, prefix := range []string{"extension_", "oauth.sasl.extension.", "unsecuredLoginExtension_"} {
		maps.Copy(all, s.options.WithPrefix(prefix))
	}
	list := s.Get("sasl.oauthbearer.extensions")
	for pair := range strings.SplitSeq(list.Text, ",") {
		if name, value, ok := strings.Cut(pair, "="); ok {
			all[strings.TrimSpace(name)] = strings.TrimSpace(value)
		} else if strings.TrimSpace(pair) != "" {
			return nil, list.Errorf("it must be name=value,name=value")
		}
	}
	return all, nil
}

func (s *settings) tokens() (source tokenSource, user string, err error) {
	if _, err := s.Get("sasl.oauthbearer.method").Choice("default", "oidc"); err != nil {
		return nil, "", err
	}
	if token := s.options.Get("oauth.access.token"); token.Text != "" {
		return fixedToken(token, token.Text)
	}
	if file := s.options.Get("oauth.access.token.location"); file.Text != "" {
		return tokenInFile(file)
	}
	address := s.either("sasl.oauthbearer.token.endpoint.url", "oauth.token.endpoint.uri")
	if address.Text == "" {
		return s.unsignedTokens()
	}
	parsed, err := url.Parse(address.Bare())
	switch {
	case err == nil && parsed.Scheme == "file":
		s.Get("sasl.oauthbearer.jwt.retriever.class")
		return tokenInFile(address.With(fileURL.ReplaceAllString(parsed.Opaque+parsed.Path, "$1")))
	case err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http":
		return nil, "", address.Errorf("it must be a URL that starts with https://, http:// or file:")
	}
	e, err := s.endpoint(parsed)
	if err != nil {
		return nil, "", err
	}
	return (&lease[string]{fetch: e.fetch}).get, "", nil
}

// fileURL drops the slash before a Windows drive.
var fileURL = regexp.MustCompile(`^/([A-Za-z]:)`)

func (s *settings) endpoint(address *url.URL) (*endpoint, error) {
	const only = "Headway has only the grant of client credentials, with a secret: " +
		"set sasl.oauthbearer.client.id and sasl.oauthbearer.client.secret (in JAAS, clientId and clientSecret), " +
		"or have another program keep a token in a file, and give its file: URL as sasl.oauthbearer.token.endpoint.url"
	if grant := s.Get("sasl.oauthbearer.grant.type"); grant.Text != "" && !strings.EqualFold(grant.Bare(), "client_credentials") {
		return nil, grant.Errorf(only)
	}
	switch retriever := s.Get("sasl.oauthbearer.jwt.retriever.class"); retriever.Class() {
	case "", "DefaultJwtRetriever", "ClientCredentialsJwtRetriever":
	default:
		return nil, retriever.Errorf(only)
	}
	e := &endpoint{
		address: address,
		id:      s.either("sasl.oauthbearer.client.id", "clientId", "oauth.client.id").Text,
		secret:  s.either("sasl.oauthbearer.client.secret", "clientSecret", "oauth.client.secret").Text,
		form:    url.Values{"grant_type": {"client_credentials"}},
	}
	if e.id == "" || e.secret == "" {
		return nil, s.mechanism.Errorf(only)
	}
	if scope := s.either("sasl.oauthbearer.scope", "scope", "oauth.scope").Text; scope != "" {
		e.form.Set("scope", scope)
	}
	if audience := s.options.Get("oauth.audience").Text; audience != "" {
		e.form.Set("audience", audience)
	}
	encode, err := s.Get("sasl.oauthbearer.header.urlencode").Bool(false)
	if err != nil {
		return nil, err
	}
	if encode {
		e.id, e.secret = url.QueryEscape(e.id), url.QueryEscape(e.secret)
	}
	prefix := ""
	if s.options.Has("oauth.client.id") {
		prefix = "oauth." // Strimzi's.
	}
	e.tls, err = secure.ForTokens(s.Set, s.options, prefix)
	return e, err
}

func tokenInFile(file *properties.Value) (tokenSource, string, error) {
	text, err := file.FileText()
	if err != nil {
		return nil, "", err
	}
	return fixedToken(file, text)
}

func fixedToken(from *properties.Value, token string) (tokenSource, string, error) {
	token = strings.TrimSpace(token)
	if !bearerToken.MatchString(token) {
		return nil, "", from.Errorf("it must hold a token and nothing else")
	}
	return func(context.Context) (string, error) { return token, nil }, claimsOf(token).Subject, nil
}

var bearerToken = regexp.MustCompile(`^[!-~]+$`)

var principalInConfig = regexp.MustCompile(`^principal=(\S+)$`)

// unsignedTokens are what both dialects make for a broker in development, which checks no signature.
func (s *settings) unsignedTokens() (tokenSource, string, error) {
	subject := s.options.Get("unsecuredLoginStringClaim_sub")
	enabled, err := s.Get("enable.sasl.oauthbearer.unsecure.jwt").Bool(false)
	if err != nil {
		return nil, "", err
	}
	if enabled {
		config := s.Get("sasl.oauthbearer.config")
		match := principalInConfig.FindStringSubmatch(config.Text)
		if match == nil {
			return nil, "", config.Errorf("Headway takes only principal=NAME here")
		}
		subject = config.With(match[1])
	}
	if subject.Text == "" {
		return nil, "", s.mechanism.Errorf("OAUTHBEARER needs sasl.oauthbearer.token.endpoint.url; " +
			"Headway cannot run a Java class that fetches tokens")
	}
	subject.Note("the token is not signed, which is only fit for development")
	user := subject.Text
	return func(context.Context) (string, error) {
		now := time.Now()
		payload, err := json.Marshal(claims{user, float64(now.Unix()), float64(now.Add(time.Hour).Unix())})
		encode := base64.RawURLEncoding.EncodeToString
		return encode([]byte(`{"alg":"none"}`)) + "." + encode(payload) + ".", err
	}, user, nil
}

type claims struct {
	Subject  string  `json:"sub"`
	IssuedAt float64 `json:"iat"`
	Expiry   float64 `json:"exp"`
}

// claimsOf returns what can be read of a token, which need not be a JWT. The broker verifies it.
func claimsOf(token string) (c claims) {
	if parts := strings.Split(token, "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(payload, &c)
	}
	return c
}
