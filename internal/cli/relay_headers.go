package cli

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// secretHeader finds a header that is named like a credential, or whose value is kept out of the settings.
var secretHeader = regexp.MustCompile(`(?i)^[^:]*(auth|token|key|secret|password|cookie)|\$\{`)

// checkHeadersStay refuses to send a credential to another service than the one that it was given with.
func (s *relaySettings) checkHeadersStay() error {
	flags := s.source.flags
	at := levelOf(flags, "header")
	if at >= levelOf(flags, "to") || !slices.ContainsFunc(s.relay.Headers, secretHeader.MatchString) {
		return nil
	}
	own := s.source.top.Get("to").Values
	if variable := s.source.getenv(variableFor("to")); at == environment && variable != "" {
		own = []string{variable}
	}
	own = listedURLs(own)
	for _, target := range s.relay.Targets {
		if len(own) > 0 && !slices.ContainsFunc(own, func(other string) bool { return serviceOf(other) == serviceOf(target) }) {
			return fmt.Errorf("%s holds a credential for another service than %s names: drop one, or give both in the same place",
				origin(flags, "header"), origin(flags, "to"))
		}
	}
	return nil
}

// serviceOf is a target without its path.
func serviceOf(target string) string {
	if socket, isSocket := strings.CutPrefix(target, "unix:"); isSocket {
		socket, _, _ = strings.Cut(socket, ":")
		return socket
	}
	if parsed, err := url.Parse(target); err == nil && parsed.Host != "" {
		return parsed.Scheme + "://" + strings.ToLower(parsed.Host)
	}
	return target
}
