package acl

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/lists"
)

// AnyName is nobody's group or topic, so only a grant on all of them covers it.
// Brokers filter their lists in silence, and this is how to learn whether they do.
const AnyName = "0.headway-check"

// Scope bounds the raw names that a filter can want: these, and all that begin
// with one of the prefixes. The zero Scope is every name.
type Scope struct{ Names, Prefixes []string }

func (s Scope) prefixes() []string {
	if len(s.Names)+len(s.Prefixes) == 0 {
		return []string{""}
	}
	return s.Prefixes
}

// Samples are names that a principal may describe if it may describe the whole scope.
func (s Scope) Samples() []string {
	samples := slices.Clone(s.Names)
	for _, prefix := range s.prefixes() {
		samples = append(samples, prefix+AnyName)
	}
	slices.Sort(samples)
	return slices.Compact(samples)
}

// Denied returns the part of the scope that may not be described, going by the
// rights on its samples, or nil if there is none.
func (s Scope) Denied(rights map[string]Rights) *Scope {
	denied := func(name string) bool { return !rights[name].Allow(kmsg.ACLOperationDescribe).Or(true) }
	part := &Scope{
		Names:    lists.Filter(s.Names, denied),
		Prefixes: lists.Filter(s.prefixes(), func(prefix string) bool { return denied(prefix + AnyName) }),
	}
	if len(part.Names)+len(part.Prefixes) == 0 {
		return nil
	}
	return part
}

// Everything reports whether the scope holds every name.
func (s Scope) Everything() bool { return slices.Contains(s.prefixes(), "") }

// Words describes a scope of groups or topics, as in "every topic that begins with shop-".
func (s Scope) Words(noun string) string {
	if s.Everything() {
		return "every " + noun
	}
	var parts []string
	for _, name := range s.Names {
		parts = append(parts, noun+" "+name)
	}
	for _, prefix := range s.Prefixes {
		parts = append(parts, "every "+noun+" that begins with "+prefix)
	}
	const most = 3
	if len(parts) > most {
		parts = append(parts[:most], "more")
	}
	return strings.Join(parts, " and ")
}
