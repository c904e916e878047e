package setting

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// Dialect is the syntax of a file.
type Dialect int

// The dialects.
const (
	Java Dialect = iota
	Kcat
)

var dialectHints = map[Dialect]string{
	Java: "Java's, so give the file with --command-config (in Go, clientfile.Load)",
	Kcat: "kcat's, so give the file with --kcat-config (in Go, clientfile.LoadKcat)",
}

// ReadFile reads the settings in a file.
func ReadFile(in *Inputs, path string, dialect Dialect) (*Set, error) {
	data, err := in.File(expandHome(path))
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", printable(path), err)
	}
	properties, dialect, err := parse(data, printable(path), dialect)
	if err != nil {
		return nil, err
	}
	for i := range properties {
		properties[i].Dir = filepath.Dir(expandHome(path))
	}
	set := newSet(in)
	set.addAll(properties)
	if err := set.checkPrefixed(); err != nil {
		return nil, err
	}
	if len(set.values) == 0 && len(set.unrelated) == 0 && len(properties) > 0 {
		return nil, set.Explain(fmt.Errorf("%s has no setting of a Kafka client: it should hold lines such as security.protocol=SASL_SSL", printable(path)))
	}
	for _, p := range properties {
		// Passing over this one would mean no TLS and no login at all.
		if _, slip := nearest(p.Key, []string{"security.protocol"}); slip && !set.Has("security.protocol") && p.Value != "" {
			return nil, errors.New(unknown(p))
		}
	}
	if len(properties) == 0 {
		set.notes = append(set.notes, printable(path)+" is empty, which means no TLS and no SASL")
	}
	set.noteSurprises(dialect)
	set.declareProviders()
	return set, nil
}

// parse reads a file in the dialect asked for. A file whose keys belong to the
// other is fine as long as there is only one way to understand it.
func parse(data []byte, path string, asked Dialect) ([]Property, Dialect, error) {
	text := Text(data)
	if strings.ContainsRune(text, 0) {
		return nil, asked, fmt.Errorf("%s is not text: give the properties file, saved as UTF-8, or as UTF-16 with a byte-order mark", path)
	}
	// Kafka's tools read ISO 8859-1, and a password must come out as it does for them.
	java, javaErr := parseJava(decode(data, charmap.ISO8859_1), path)
	kcat, kcatErr := parseKcat(text, path)
	switch {
	case asked == Java && kcatErr == nil && dialectOf(kcat, Java) == Kcat:
		return kcat, Kcat, sameReading(kcat, java, Kcat)
	case asked == Java:
		return java, Java, javaErr
	case javaErr != nil || dialectOf(java, Kcat) == Kcat:
		return kcat, Kcat, kcatErr
	case kcatErr != nil || slices.ContainsFunc(kcat, func(p Property) bool { return continues(p.Value) }):
		return java, Java, javaErr
	}
	return kcat, Kcat, sameReading(kcat, java, Java)
}

// dialectOf goes by the keys that only one dialect has.
func dialectOf(properties []Property, otherwise Dialect) Dialect {
	has := func(keys []string) bool {
		return slices.ContainsFunc(properties, func(p Property) bool { return slices.Contains(keys, strings.ToLower(p.Key)) })
	}
	switch java, kcat := has(javaKeys), has(kcatKeys); {
	case java && !kcat:
		return Java
	case kcat && !java:
		return Kcat
	}
	return otherwise
}

func sameReading(kcat, java []Property, likely Dialect) error {
	for _, p := range kcat {
		if key := canonical(p.Key); known(key) && !slices.Contains(java, p) {
			return fmt.Errorf("%s: %s: Java and kcat would read this line differently; the keys are %s", p.Place, key, dialectHints[likely])
		}
	}
	return nil
}

var (
	credentialKey = regexp.MustCompile(`\.(username|password|secret)$`)
	decorated     = regexp.MustCompile(`^".*"$|^'.*'$|\s#`)
)

// noteSurprises warns of values that are read as the dialect reads them, though they may not be meant so.
func (s *Set) noteSurprises(dialect Dialect) {
	for _, v := range s.sorted() {
		if credentialKey.MatchString(v.Key) && decorated.MatchString(v.Text) {
			v.Note("quotes and # are part of a value, as they are to Java and kcat")
		}
		if dialect == Java && asUTF8(v.Text) != v.Text && !strings.HasSuffix(v.Key, ".location") {
			v.Note(`its letters outside ASCII are read as ISO 8859-1, as Kafka's tools read them; if the login fails, write them as \uXXXX`)
		}
	}
}

// asUTF8 undoes the reading of UTF-8 as ISO 8859-1.
func asUTF8(text string) string {
	original, err := charmap.ISO8859_1.NewEncoder().String(text)
	if err != nil || !utf8.ValidString(original) {
		return text
	}
	return original
}
