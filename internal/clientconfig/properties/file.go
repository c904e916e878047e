package properties

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"

	"github.com/headway/headway/internal/textfile"
)

// ReadFile reads the settings in a file.
func ReadFile(in *Inputs, path string, dialect Dialect) (*Set, error) {
	shown := printable(path)
	path, err := textfile.ExpandHome(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", shown, err)
	}
	data, err := in.File(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", shown, err)
	}
	properties, err := parse(data, shown, dialect)
	if err != nil {
		return nil, err
	}
	for i := range properties {
		properties[i].Dir = filepath.Dir(path)
	}
	set := newSet(in)
	set.addAll(properties)
	if err := set.checkPrefixed(); err != nil {
		return nil, err
	}
	if len(set.values) == 0 && len(set.unrelated) == 0 && len(properties) > 0 {
		err := fmt.Errorf("%s has no setting of a Kafka client: it should hold lines such as security.protocol=SASL_SSL", shown)
		return nil, set.Explain(err)
	}
	for _, p := range properties {
		// Passing over this one would mean no TLS and no login at all.
		if _, misspelt := nearest(p.Key, []string{"security.protocol"}); misspelt && !set.Has("security.protocol") && p.Value != "" {
			return nil, errors.New(unknown(p))
		}
	}
	if len(properties) == 0 {
		set.notes = append(set.notes, shown+" is empty, which means no TLS and no SASL")
	}
	set.noteSurprises()
	set.declareProviders()
	return set, nil
}

var (
	credentialKey = regexp.MustCompile(`\.(username|password|secret)$`)
	decorated     = regexp.MustCompile(`^".*"$|^'.*'$|\s#`)
)

// Remarks on values that are read as their dialect reads them, though they may not be meant so.
const (
	literalRemark = "quotes and # are part of a value, as they are to Java and kcat"
	latin1Remark  = `its letters outside ASCII are read as ISO 8859-1, as Kafka's tools read them; ` +
		`if they are not that, write them as \uXXXX`
)

func (s *Set) noteSurprises() {
	for _, v := range s.sorted() {
		if credentialKey.MatchString(v.Key) && decorated.MatchString(v.Text) {
			v.Note(literalRemark)
		}
		if v.latin1 {
			v.Note(latin1Remark)
		}
	}
}
