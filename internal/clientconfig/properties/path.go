package properties

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/headway/headway/internal/names"
	"github.com/headway/headway/internal/textfile"
)

// File returns the content of the file that the setting names.
func (v *Value) File() ([]byte, error) {
	data, _, err := v.find()
	return data, err
}

// FileText returns the text of the file that the setting names, with each line ended by \n.
func (v *Value) FileText() (string, error) { return v.decodeFile(textfile.Decode) }

// FileASCII is FileText for a format in which only comments go beyond ASCII, in any encoding.
func (v *Value) FileASCII() (string, error) { return v.decodeFile(textfile.DecodeASCII) }

func (v *Value) decodeFile(decode func([]byte) (string, error)) (string, error) {
	data, err := v.File()
	if err != nil {
		return "", err
	}
	text, err := decode(data)
	if err != nil {
		return "", v.unreadable(err)
	}
	return withNewlines(text), nil
}

// Folder returns the contents of the readable files in the folder that the
// setting names, and whether it names one.
func (v *Value) Folder() (files [][]byte, ok bool) {
	_, path, err := v.find()
	if !errors.Is(err, textfile.ErrFolder) {
		return nil, false
	}
	for _, path := range v.set.inputs.Folder(path) {
		if data, err := v.set.inputs.File(path); err == nil {
			files = append(files, data)
		}
	}
	return files, true
}

// find reads the file. A relative path leads from the working directory, as it does for Java, or from the
// settings' own file. To choose between two could be to log in as someone else.
func (v *Value) find() (data []byte, path string, err error) {
	if strings.Contains(v.Text, "-----BEGIN") {
		return nil, "", v.Errorf("it holds PEM text, but must name a file: the keys for inline PEM are in docs/security.md")
	}
	path, err = textfile.ExpandHome(strings.TrimPrefix(v.Text, "file:")) // Java takes a URL for a keytab or a JAAS file.
	if err != nil {
		return nil, "", v.unreadable(err)
	}
	data, err = v.set.inputs.File(path)
	if !filepath.IsAbs(path) && v.dir != "" {
		beside := filepath.Join(v.dir, path)
		other, otherErr := v.set.inputs.File(beside)
		switch {
		case absent(otherErr):
		case absent(err):
			path = beside
			data, err = other, otherErr
		case !sameFile(path, beside) && (err != nil || otherErr != nil || !bytes.Equal(data, other)):
			return nil, "", v.Errorf("%s may mean %s, in the working directory, or %s, beside the settings, and they differ: "+
				"write the whole path, or run from another directory", v.Path(), printable(absolute(path)), printable(absolute(beside)))
		}
	}
	if err != nil {
		return nil, path, v.unreadable(err)
	}
	return data, path, nil
}

// unreadable words the failure to read the file, with the reason why its name may not be the one that was meant.
func (v *Value) unreadable(err error) error {
	switch {
	case absent(err) && v.Text != v.Bare():
		return v.Errorf("cannot read %s: %w (%s)", v.Path(), err, literalRemark)
	case absent(err) && v.latin1:
		return v.Errorf("cannot read %s: %w (%s)", v.Path(), err, latin1Remark)
	}
	return v.Errorf("cannot read %s: %w", v.Path(), err)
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
