// Package properties reads the settings of a Kafka client, from a file in either
// dialect or from a list, and keeps account of which were used.
//
// A broken line can put a secret anywhere, so messages name keys and lines, and
// no value but a path.
package properties

import (
	"cmp"
	"errors"
	"fmt"
	"hash"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Property is one setting as it was written.
type Property struct {
	Key, Value string
	Place      string // As in "path:line".
	Dir        string // Where a relative path leads if the working directory has no such file.

	source string // Its lines in the file.
	latin1 bool   // It had bytes outside ASCII, which were read as ISO 8859-1.
}

// Set holds settings by key. It is not safe for concurrent use.
type Set struct {
	*account
	values    map[string]*Value
	providers map[string]string // The class of config provider for each alias.
	unrelated []string          // Keys that have nothing to do with security.
	strays    []string          // The places of lines whose keys cannot be shown.
	misspelt  []string
	prefixed  []prefixed
}

// account is shared by a Set and the Sets of options made from it.
type account struct {
	inputs *Inputs
	notes  []string
	err    error // The first value that could not be read.
}

func newSet(in *Inputs) *Set {
	return &Set{account: &account{inputs: in}, values: map[string]*Value{}}
}

// FromList takes keys of either dialect and refuses any other. References are
// followed without being declared.
func FromList(in *Inputs, properties []Property) (*Set, error) {
	if len(properties) > maxProperties {
		return nil, fmt.Errorf("%s: %w", properties[maxProperties].Place, errTooMany)
	}
	for _, p := range properties {
		if !known(canonical(p.Key)) {
			return nil, errors.New(unknown(p))
		}
	}
	s := newSet(in)
	s.addAll(properties)
	s.declareProviders()
	for alias, class := range usualProviders {
		s.providers[alias] = cmp.Or(s.providers[alias], class)
	}
	return s, nil
}

func unknown(p Property) string {
	name, misspelt := nearest(p.Key, allKeys)
	if other, ok := cutPrefix(p); ok && !misspelt {
		return other.refusal().Error()
	}
	// Without its equals sign, sasl.password=abc is a key that ends in the password.
	runOn := slices.ContainsFunc(allKeys, func(key string) bool { return strings.HasPrefix(p.Key, key) })
	if misspelt || familiar(p.Key) && !runOn {
		return fmt.Sprintf("%s: unknown key %q: the nearest that fits here is %q", p.Place, p.Key, name)
	}
	return fmt.Sprintf("%s: unknown key: the nearest that fits here is %q", p.Place, name)
}

func (s *Set) addAll(properties []Property) {
	for _, p := range properties {
		key := canonical(p.Key)
		if known(key) {
			s.add(key, strings.ToLower(strings.TrimSpace(p.Key)), p)
			continue
		}
		_, misspelt := nearest(key, allKeys)
		switch other, isPrefixed := cutPrefix(p); {
		case isPrefixed && !misspelt:
			s.prefixed = append(s.prefixed, other)
		case misspelt, securityKey.MatchString(key) && !strings.HasPrefix(key, "schema."):
			s.misspelt = append(s.misspelt, unknown(p))
		case !familiar(key), p.Value == "":
			s.strays = append(s.strays, p.Place)
		case !slices.Contains(s.unrelated, key):
			s.unrelated = append(s.unrelated, key)
		}
	}
}

// add lets the last of two settings win, as both dialects do.
func (s *Set) add(key, shown string, p Property) {
	v := &Value{Key: shown, Text: trim(p.Value), Place: p.Place, dir: p.Dir, latin1: p.latin1, set: s, order: len(s.values)}
	if earlier, ok := s.values[key]; ok {
		v.order, v.replaces = earlier.order, earlier.replaces
		if earlier.Text != v.Text && !v.replaces {
			v.replaces = true
			v.Note("this replaces the value at " + earlier.Place)
		}
	}
	s.values[key] = v
}

// Get returns a setting, which may be absent, with its references followed, and counts it as used.
func (s *Set) Get(key string) *Value {
	v, ok := s.values[key]
	if !ok {
		return &Value{Key: key, set: s}
	}
	if !v.used {
		v.used = true
		if key != "sasl.jaas.config" && runOnSecret.MatchString(v.Text) {
			s.err = cmp.Or(s.err, v.Errorf("it runs into the next setting: remove the backslash at the end of its line"))
		}
		s.err = cmp.Or(s.err, s.expand(v))
	}
	return v
}

// runOnSecret is a secret setting inside another's value, which may be one that is shown.
var runOnSecret = regexp.MustCompile(`(ssl|sasl)\.[a-z.]*(password|secret|jaas\.config)\s*[=:]`)

// Has is whether a key has a value. It does not count as a use.
func (s *Set) Has(key string) bool { return s.values[key] != nil && s.values[key].Text != "" }

// Used is whether a key has a value that was asked for.
func (s *Set) Used(key string) bool { return s.Has(key) && s.values[key].used }

// First returns the first of some settings that has a value, or else the first.
func (s *Set) First(keys ...string) *Value {
	return s.Get(keys[max(0, slices.IndexFunc(keys, s.Has))])
}

// WithPrefix returns, and counts as used, the values whose keys have a prefix, by the rest of the key.
func (s *Set) WithPrefix(prefix string) map[string]string {
	found := map[string]string{}
	for key := range s.values {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			found[rest] = s.Get(key).Text
		}
	}
	return found
}

// Unused returns the settings that have a value which nobody asked for.
func (s *Set) Unused() []*Value {
	return slices.DeleteFunc(s.sorted(), func(v *Value) bool { return v.used || v.Text == "" })
}

func (s *Set) sorted() []*Value {
	return slices.SortedFunc(maps.Values(s.values), func(a, b *Value) int { return a.order - b.order })
}

// Inputs returns what the Set reads files and variables with.
func (s *Set) Inputs() *Inputs { return s.inputs }

// Explain returns the best account of a failure to use the Set, or nil if there
// was none. A value that could not be read or a misspelt key is the likely cause.
func (s *Set) Explain(err error) error {
	switch {
	case s.err != nil:
		return s.err
	case err != nil && len(s.misspelt) > 0:
		return fmt.Errorf("%w (also %s)", err, s.misspelt[0])
	}
	return err
}

// Notes returns what the operator should know, once the Set has been used.
func (s *Set) Notes() []string {
	notes := slices.Clone(s.misspelt[:min(len(s.misspelt), mostListed)])
	if more := len(s.misspelt) - mostListed; more > 0 {
		notes = append(notes, fmt.Sprintf("and %d more unknown security keys", more))
	}
	notes = append(notes, s.notes...)
	if len(s.strays) > 0 {
		notes = append(notes, "passed over, as no setting of a Kafka client: "+some(s.strays))
	}
	if unrelated := slices.Concat(s.prefixes(), s.unrelated); len(unrelated) > 0 {
		notes = append(notes, NotUsed+": "+some(unrelated))
	}
	return notes
}

// NotUsed is the note on keys that Headway has no use for.
const NotUsed = "not used by Headway"

// Harmless is whether a note only lists keys that have nothing to do with security.
func Harmless(note string) bool {
	keys, unused := strings.CutSuffix(note, ": "+NotUsed)
	return strings.HasPrefix(note, NotUsed) || unused && !slices.ContainsFunc(strings.Fields(keys), securityKey.MatchString)
}

const mostListed = 12

// some lists the first few of many names.
func some(names []string) string {
	if len(names) > mostListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:mostListed], ", "), len(names)-mostListed)
	}
	return strings.Join(names, ", ")
}

// Digest adds the settings that were used to a hash, in a form that does not depend on their layout.
func (s *Set) Digest(h hash.Hash) {
	for _, key := range slices.Sorted(maps.Keys(s.values)) {
		if v := s.values[key]; v.used {
			fmt.Fprintf(h, "%q=%q\n", key, v.Text)
		}
	}
}
