package cli

import (
	"fmt"

	"github.com/headway/headway/internal/config"
	"github.com/headway/headway/internal/flagset"
)

// checkHeadersStay refuses to send a credential to another service than the one that it was given with.
func (s *relaySettings) checkHeadersStay(file config.Section) error {
	header, to := s.flags.Origin("header"), s.flags.Origin("to")
	if header.Level >= to.Level || !s.Service.HasCredential() {
		return nil
	}
	own := file.Get("to").Values
	if variable := s.getenv(flagset.Variable("to")); header.Level == flagset.Environment && variable != "" {
		own = []string{variable}
	}
	own = flagset.SplitURLs(own)
	if len(own) > 0 && !s.Service.PostsOnlyTo(own) {
		return fmt.Errorf("%s holds a credential for another service than %s names: drop one, or give both in the same place", header, to)
	}
	return nil
}
