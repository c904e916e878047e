package properties

import (
	"fmt"
	"regexp"
	"strings"
)

// Value is a setting in a Set. One that is absent has no Place and no Text.
type Value struct {
	Key, Text, Place string

	dir      string
	latin1   bool // As in Property.
	set      *Set
	order    int
	used     bool
	replaces bool // Whether it has been noted that the key has several values.
}

// With returns the setting with another text, such as a part of its own.
func (v *Value) With(text string) *Value {
	other := *v
	other.Text = text
	return &other
}

func (v *Value) label() string {
	if v.Place == "" {
		return v.Key
	}
	return v.Place + ": " + v.Key
}

// Errorf returns an error that starts with the setting's place and key.
func (v *Value) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", v.label(), fmt.Errorf(format, args...))
}

// Note leaves a remark on the setting for the operator.
func (v *Value) Note(remark string) { v.set.notes = append(v.set.notes, v.label()+": "+remark) }

// NoteAll leaves one remark on any number of settings.
func NoteAll(values []*Value, remark string) {
	if len(values) == 0 {
		return
	}
	all := *values[0]
	for _, v := range values[1:] {
		all.Key += ", " + v.Key
	}
	all.Note(remark)
}

var trailingComment = regexp.MustCompile(`\s+#.*$`)

// Bare returns the text without a comment after it or quotes around it. It is
// for settings in which neither can be meant, which rules out secrets.
func (v *Value) Bare() string {
	return strings.TrimSpace(strings.Trim(trailingComment.ReplaceAllString(v.Text, ""), `"'`))
}

// List splits the text at commas and spaces.
func (v *Value) List() []string {
	return strings.Fields(strings.ReplaceAll(v.Bare(), ",", " "))
}

// Choice returns the choice that the text names in any letter case, and the first if there is no text.
func (v *Value) Choice(choices ...string) (string, error) {
	typed := strings.ReplaceAll(v.Bare(), "-", "_")
	for _, choice := range choices {
		if typed == "" || strings.EqualFold(typed, strings.ReplaceAll(choice, "-", "_")) {
			return choice, nil
		}
	}
	return "", v.Errorf("it must be one of %s", strings.Join(choices, ", "))
}

// Bool reads true or false.
func (v *Value) Bool(otherwise bool) (bool, error) {
	switch strings.ToLower(v.Bare()) {
	case "":
		return otherwise, nil
	case "true", "t", "1", "yes", "on":
		return true, nil
	case "false", "f", "0", "no", "off":
		return false, nil
	}
	return false, v.Errorf("it must be true or false")
}
