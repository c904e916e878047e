package cli

import "fmt"

// checkHeadersStay refuses to send a credential to another service than the one that it was given with.
func (s *relaySettings) checkHeadersStay() error {
	flags := s.source.flags
	at := levelOf(flags, "header")
	if at >= levelOf(flags, "to") || !s.Service.HasCredential() {
		return nil
	}
	own := s.source.top.Get("to").Values
	if variable := s.source.getenv(variableFor("to")); at == environment && variable != "" {
		own = []string{variable}
	}
	own = listedURLs(own)
	if len(own) > 0 && !s.Service.PostsOnlyTo(own) {
		return fmt.Errorf("%s holds a credential for another service than %s names: drop one, or give both in the same place",
			origin(flags, "header"), origin(flags, "to"))
	}
	return nil
}
