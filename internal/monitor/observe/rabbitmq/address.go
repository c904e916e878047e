package rabbitmq

import (
	"errors"
	"net"
	"net/url"
	"strings"
)

const defaultPort = "15672"

// Address is where the management API is, and who to be there.
type Address struct {
	// URL has no credentials, so it may be shown. It ends before /api.
	URL            string
	User, Password string
}

const exampleURL = "http://HOST:" + defaultPort

var (
	errMalformed = errors.New("write one URL with a host and a numeric port, such as " + exampleURL +
		", and percent-encode any character but letters and digits in its user name and password")
	errAMQP    = errors.New("this is an AMQP address, but queues are read from the management API: write " + exampleURL)
	errNotHTTP = errors.New("write the management API's URL, such as " + exampleURL)
)

// ParseAddress reads a URL, which may hold credentials and end in /api or the web
// console's fragment. Without a scheme it is http, by default on the API's usual port.
// No error quotes it, since any part of a malformed one may be the password.
func ParseAddress(typed string) (Address, error) {
	typed = strings.TrimSpace(typed)
	hasScheme := strings.Contains(typed, "://")
	if !hasScheme {
		typed = "http://" + typed
	}
	parsed, err := url.Parse(typed)
	switch {
	case err != nil:
		return Address{}, errMalformed
	case parsed.Scheme == "amqp" || parsed.Scheme == "amqps":
		return Address{}, errAMQP
	case parsed.Scheme != "http" && parsed.Scheme != "https":
		return Address{}, errNotHTTP
	case parsed.Hostname() == "" || strings.Contains(parsed.Host, ","):
		return Address{}, errMalformed
	case strings.HasSuffix(parsed.Host, ":"): // http:/rabbit would name the host http.
		return Address{}, errMalformed
	case hasAtAfterHost(typed):
		// A password such as 12/34 has ended the host early, and would be shown as a port and a path.
		return Address{}, errMalformed
	}

	host := parsed.Host
	if !hasScheme && parsed.Port() == "" {
		host = net.JoinHostPort(parsed.Hostname(), defaultPort)
	}
	prefix := strings.TrimRight(parsed.EscapedPath(), "/")
	for _, route := range []string{"/api/queues", "/api/overview", "/api"} {
		prefix = strings.TrimSuffix(prefix, route)
	}
	password, _ := parsed.User.Password()
	return Address{URL: parsed.Scheme + "://" + host + prefix, User: parsed.User.Username(), Password: password}, nil
}

func hasAtAfterHost(address string) bool {
	_, rest, _ := strings.Cut(address, "://")
	hostEnd := strings.IndexAny(rest, "/?#")
	return hostEnd >= 0 && strings.Contains(rest[hostEnd:], "@")
}
