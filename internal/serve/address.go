package serve

import (
	"errors"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
)

// ParseListen reads the address to serve on. A bare port stays on loopback; :PORT is every interface.
func ParseListen(typed string) (string, error) {
	address := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(typed), "http://"), "/")
	if _, err := strconv.Atoi(address); err == nil {
		address = "127.0.0.1:" + address
	}
	if _, port, err := net.SplitHostPort(address); err != nil || port == "" {
		return "", errors.New("write HOST:PORT, PORT for loopback, or :PORT for every interface")
	}
	return address, nil
}

// ReachableAt is a listener's address as a link can hold it.
func ReachableAt(listener net.Listener) string {
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	if net.ParseIP(host).IsUnspecified() {
		host, _ = os.Hostname() // Failing that, the link has only a port.
	}
	return net.JoinHostPort(host, port)
}

// ParseExternalURL returns the URL at which people reach the server, with no slash at its end, and its path. Both may be empty.
func ParseExternalURL(typed string) (external, prefix string, err error) {
	external = strings.TrimRight(strings.TrimSpace(typed), "/")
	if external == "" {
		return "", "", nil
	}
	parsed, err := url.Parse(external)
	isWeb := err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Host != ""
	if !isWeb || parsed.User != nil || strings.ContainsAny(external, "?#") {
		return "", "", errors.New("write a URL with no password or query, such as https://ops.example.com/headway")
	}
	return external, parsed.Path, nil
}
