// Package setting names the runtime's settings for whoever reads a message: as Go
// fields for a programmer, and as flags for someone who runs the relay.
//
// The choice is made while a message is written, so the topics and errors that it quotes stay as they are.
package setting

import (
	"fmt"
	"slices"
	"strings"
)

// Reader is whom a message is for.
type Reader uint8

const (
	// Library is the author of a Go program.
	Library Reader = iota
	// Relay is someone who runs headway relay.
	Relay
)

// Name is what each reader calls a setting, or anything else that they know by different words.
type Name struct{ Library, Relay string }

// String is the library's name.
func (n Name) String() string { return n.Library }

// Short leaves out the field's type, for a message that has already named it: SessionTimeout for Source.SessionTimeout.
func (n Name) Short() Name {
	_, n.Library, _ = strings.Cut(n.Library, ".")
	return n
}

// ReaderOf returns whom the messages about a source are for. Only the relay's source has a Reader method.
func ReaderOf(source any) Reader {
	if s, ok := source.(interface{ Reader() Reader }); ok {
		return s.Reader()
	}
	return Library
}

// Name returns the reader's name for a setting.
func (r Reader) Name(n Name) string { return r.Choose(n.Library, n.Relay) }

// Choose returns the wording that is meant for the reader.
func (r Reader) Choose(library, relay string) string {
	if r == Relay {
		return relay
	}
	return library
}

// Sprintf is fmt.Sprintf, with each Name among args in the reader's words.
func (r Reader) Sprintf(format string, args ...any) string {
	args = r.named(args)
	return fmt.Sprintf(format, args...)
}

// Errorf is fmt.Errorf, with each Name among args in the reader's words.
func (r Reader) Errorf(format string, args ...any) error {
	args = r.named(args)
	return fmt.Errorf(format, args...)
}

// Wrap begins an error with the name of its Go package, which would mean nothing to a relay's user.
func (r Reader) Wrap(pkg string, err error) error {
	if r == Relay {
		return err
	}
	return fmt.Errorf("%s: %w", pkg, err)
}

func (r Reader) named(args []any) []any {
	args = slices.Clone(args)
	for i, arg := range args {
		if name, isName := arg.(Name); isName {
			args[i] = r.Name(name)
		}
	}
	return args
}
