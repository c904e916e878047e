package serve

import (
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
)

const unknownHost = "With no password, this server answers only to local names such as localhost, so that no web page can read it. " +
	"Use one, add passwords with --web-config, or give serve this name in --external-url."

// OnLoopback reports whether only this machine can reach a listener.
func OnLoopback(listener net.Listener) bool {
	host, _, _ := net.SplitHostPort(listener.Addr().String())
	return net.ParseIP(host).IsLoopback()
}

// ownNames are those of this machine: its own, and those by which its containers reach its loopback.
func ownNames() []string {
	machine, _ := os.Hostname() // Failing that, localhost still works.
	return []string{"localhost", plainName(machine), "host.docker.internal", "host.containers.internal"}
}

// knownHost reports whether a Host header is local, or that of the external URL. Anybody can point
// any other name at loopback, and a browser would then let that name's pages read our answers.
func knownHost(header string, own []string, externalURL string) bool {
	name := plainName((&url.URL{Host: header}).Hostname())
	if external, err := url.Parse(externalURL); err == nil && name == plainName(external.Hostname()) {
		return true
	}
	address, _ := netip.ParseAddr(name)
	return header == "" || address.IsLoopback() || slices.Contains(own, name) || strings.HasSuffix(name, ".localhost")
}

func plainName(name string) string { return strings.TrimSuffix(strings.ToLower(name), ".") }
