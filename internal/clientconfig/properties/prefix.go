package properties

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A prefixed key is another program's way to configure one of its clients, as a
// Connect worker's producer.sasl.mechanism is. It is not misspelt, and it is not ours.
type prefixed struct {
	prefix, key, place string
}

var (
	// springPrefix is matched apart, because Spring has its own spelling of the keys.
	springPrefix = regexp.MustCompile(`^spring\.(cloud\.stream\.)?kafka\.`)
	plainPrefix  = regexp.MustCompile(`^([a-z][a-z_-]{0,23}\.){1,6}$`)
)

func cutPrefix(p Property) (prefixed, bool) {
	key := canonical(p.Key)
	if prefix := springPrefix.FindString(key); prefix != "" {
		return prefixed{prefix: prefix, key: key[len(prefix):], place: p.Place}, true
	}
	for _, name := range allKeys {
		if prefix, ok := strings.CutSuffix(key, name); ok && plainPrefix.MatchString(prefix) && !securityKey.MatchString(prefix) {
			return prefixed{prefix: prefix, key: name, place: p.Place}, true
		}
	}
	return prefixed{}, false
}

func (p prefixed) refusal() error {
	return fmt.Errorf("%s: its key begins with %q, so it is for another program to pass on: "+
		"give Kafka's own keys without that prefix, as in security.protocol=SASL_SSL", p.place, p.prefix)
}

// checkPrefixed refuses a file whose way to connect is all under a prefix. Passing
// over it would mean no TLS and no login. A security key that is only there gets a note.
func (s *Set) checkPrefixed() error {
	if len(s.prefixed) > 0 && len(s.values) == 0 {
		return s.prefixed[0].refusal()
	}
	i := slices.IndexFunc(s.prefixed, func(p prefixed) bool { return strings.HasSuffix(p.key, "security.protocol") })
	if i >= 0 && !s.Has("security.protocol") {
		return s.prefixed[i].refusal()
	}
	for _, p := range s.prefixed {
		if known(p.key) && securityKey.MatchString(p.key) && !s.Has(canonical(p.key)) {
			s.misspelt = append(s.misspelt, fmt.Sprintf("%s: %q is passed over, since it is under the prefix %q", p.place, p.key, p.prefix))
		}
	}
	return nil
}

// prefixes lists them once each, as in producer.*.
func (s *Set) prefixes() (all []string) {
	for _, p := range s.prefixed {
		all = append(all, p.prefix+"*")
	}
	slices.Sort(all)
	return slices.Compact(all)
}
