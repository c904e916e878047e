package setting

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/headway/headway/internal/names"
)

// Value is a setting in a Set. One that is absent has no Place and no Text.
type Value struct {
	Key, Text, Place string

	dir      string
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

// File returns the content of the file that the setting names.
func (v *Value) File() ([]byte, error) {
	data, _, err := v.find()
	return data, err
}

// Folder returns the contents of the readable files in the folder that the
// setting names, and whether it names one.
func (v *Value) Folder() (files [][]byte, ok bool) {
	_, path, err := v.find()
	if !errors.Is(err, errFolder) {
		return nil, false
	}
	for _, path := range v.set.inputs.Folder(path) {
		if data, err := v.set.inputs.File(path); err == nil {
			files = append(files, data)
		}
	}
	return files, true
}

// find tries the text as typed, and then what it may have been meant as. A relative path leads from the working
// directory, as it does for Java, or from the settings' own file. To choose between two could be to log in as someone else.
func (v *Value) find() (data []byte, path string, err error) {
	if strings.Contains(v.Text, "-----BEGIN") {
		return nil, "", v.Errorf("it holds PEM text, but must name a file: the keys for inline PEM are in docs/security.md")
	}
	for _, typed := range []string{v.Text, asUTF8(strings.TrimPrefix(v.Bare(), "file:"))} {
		path = expandHome(typed)
		data, err = v.set.inputs.File(path)
		if !filepath.IsAbs(path) && v.dir != "" {
			beside := filepath.Join(v.dir, typed)
			other, otherErr := v.set.inputs.File(beside)
			switch {
			case absent(otherErr):
			case absent(err):
				data, path, err = other, beside, otherErr
			case !sameFile(path, beside) && (err != nil || otherErr != nil || !bytes.Equal(data, other)):
				return nil, "", v.Errorf("%s may mean %s, in the working directory, or %s, beside the settings, and they differ: "+
					"write the whole path, or run from another directory", v.Path(), printable(absolute(path)), printable(absolute(beside)))
			}
		}
		if err == nil {
			return data, path, nil
		}
		if !absent(err) {
			break
		}
	}
	return nil, path, v.Errorf("cannot read %s: %w", v.Path(), err)
}

// absent includes a path that leads through a file, as if that were a folder.
func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return absolute(a) == absolute(b) || (firstErr == nil && secondErr == nil && os.SameFile(first, second))
}

// Path returns the text for a message, unless it looks as if more than a path had run into it.
func (v *Value) Path() string {
	const longest = 256
	if len(v.Text) > longest || strings.ContainsAny(v.Text, "=\n") {
		return "the file (its name seems to run into another setting)"
	}
	return printable(v.Bare())
}

func printable(path string) string { return names.Printable(strings.ToValidUTF8(path, "?")) }

func expandHome(path string) string {
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return path
}
