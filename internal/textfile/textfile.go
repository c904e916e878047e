// Package textfile reads the small files in which users keep settings and secrets.
//
// Its errors name the cause, but hold neither the content nor the path, since a
// secret may have been typed in the path's place. Callers say which file it was.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the size of the largest file that is read.
const MaxBytes = 1 << 20

// ErrFolder is the error for a path that names a folder.
var ErrFolder = errors.New("it is a folder")

var (
	errTooLarge = errors.New("it is larger than the limit of 1 MiB")
	errNotText  = errors.New("it is not text: save it as UTF-8, or as UTF-16 with a byte-order mark")
)

// Read returns a file's text. It is [ReadBytes] and then [Decode].
func Read(path string) (string, error) {
	data, err := ReadBytes(path)
	if err != nil {
		return "", err
	}
	return Decode(data)
}

// ReadBytes returns the content of a file or a pipe, whose path may start with ~/.
func ReadBytes(path string) ([]byte, error) {
	path, err := ExpandHome(path)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path) //nolint:gosec // The user names the file.
	if err != nil {
		return nil, withoutPath(err)
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return nil, ErrFolder
	}
	data, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	if err != nil {
		return nil, withoutPath(err)
	}
	if len(data) > MaxBytes {
		return nil, errTooLarge
	}
	return data, nil
}

// Decode reads UTF-8, or the encoding that a byte-order mark names, and drops the mark.
func Decode(data []byte) (string, error) { return decode(data, transform.Nop) }

// DecodeLatin1 is [Decode] for a format whose unmarked files are ISO 8859-1, as Java's properties are.
func DecodeLatin1(data []byte) (string, error) { return decode(data, charmap.ISO8859_1.NewDecoder()) }

// DecodeASCII is for a format whose own words are ASCII, such as PEM. Other bytes, as in a comment, stay as they are.
func DecodeASCII(data []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return string(text), err
}

func decode(data []byte, unmarked transform.Transformer) (string, error) {
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(unmarked), encoding.UTF8Validator), data)
	switch {
	case bytes.ContainsRune(text, 0):
		return "", errNotText
	case err != nil:
		return "", fmt.Errorf("line %d is not UTF-8: save the file as UTF-8", bytes.Count(text, []byte("\n"))+1)
	case !utf8.Valid(data) && bytes.ContainsRune(text, utf8.RuneError):
		return "", errNotText // The decoder of UTF-16 does not fail on damage, but puts this in its place.
	}
	return string(text), nil
}

// ExpandHome replaces the tilde that a shell leaves in --flag=~/file, and that no shell sees in a file.
func ExpandHome(path string) (string, error) {
	rest, found := strings.CutPrefix(filepath.ToSlash(path), "~/")
	if !found {
		return path, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("~ has no meaning: %w", err)
	}
	return filepath.Join(home, rest), nil
}

func withoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}
