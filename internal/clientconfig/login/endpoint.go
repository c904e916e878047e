package login

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/internal/clientconfig/secure"
)

const (
	maxReplyBytes   = 1 << 20
	assumedLifetime = 2 * time.Minute // Of a token that does not tell its own.
)

// refusals are the codes of RFC 6749. Nothing else in a refusal is shown, since servers quote the request.
var refusals = []string{
	"invalid_request", "invalid_client", "invalid_grant", "unauthorized_client",
	"unsupported_grant_type", "invalid_scope", "access_denied",
}

// endpoint asks for tokens as Kafka's clients do. x/oauth2 would URL-encode the
// secret, which they do not, and a server that suits them may not undo.
type endpoint struct {
	address    *url.URL
	id, secret string
	form       url.Values
	tls        *secure.Config
}

func (e *endpoint) fetch(ctx context.Context) (string, time.Time, error) {
	token, expiry, err := e.ask(ctx)
	if err != nil {
		// The URL's user and query may be secret. The cause is not wrapped, or a
		// client would take a network error here for the broker's.
		return "", time.Time{}, fmt.Errorf("cannot get an OAuth token from %s://%s%s: %s",
			e.address.Scheme, e.address.Host, e.address.EscapedPath(), err.Error())
	}
	return token, expiry, nil
}

func (e *endpoint) ask(ctx context.Context) (token string, expiry time.Time, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.address.String(), strings.NewReader(e.form.Encode()))
	if err != nil {
		return "", expiry, err
	}
	request.SetBasicAuth(e.id, e.secret)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Accept", "application/json")
	// A transport follows no redirect, so the secret goes nowhere else.
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: e.tls.For(e.address.Hostname()), DisableKeepAlives: true,
	}
	asked := time.Now()
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "", expiry, err
	}
	defer response.Body.Close()
	var reply struct {
		Token     string      `json:"access_token"`
		ExpiresIn json.Number `json:"expires_in"` // Some servers quote it.
		Error     string      `json:"error"`
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(&reply) // What is missing is reported below.
	switch {
	case slices.Contains(refusals, reply.Error):
		return "", expiry, fmt.Errorf("it answered %d, %s: check the client's ID, secret and scope", response.StatusCode, reply.Error)
	case response.StatusCode/100 != 2:
		return "", expiry, fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	case !bearerToken.MatchString(reply.Token):
		return "", expiry, errors.New("its answer has no access_token")
	}

	expiry = asked.Add(assumedLifetime)
	seconds, _ := reply.ExpiresIn.Int64()
	if seconds > 0 {
		expiry = asked.Add(time.Duration(seconds) * time.Second)
	}
	// The broker goes by the token's own claim.
	if claimed := claimsOf(reply.Token).Expiry; claimed > 0 && (seconds <= 0 || int64(claimed) < expiry.Unix()) {
		expiry = time.Unix(int64(claimed), 0)
	}
	return reply.Token, expiry, nil
}
