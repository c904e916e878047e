package properties

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/headway/headway/internal/textfile"
)

// Dialect is the syntax of a file.
type Dialect int

// The dialects.
const (
	Java Dialect = iota
	Kcat
)

var dialects = map[Dialect]struct {
	owner, flag string
	// ownKeys are those that the other dialect does not have.
	ownKeys []string
	decode  func([]byte) (string, error)
	parse   func(text, path string) ([]Property, error)
}{
	// Kafka's tools read ISO 8859-1, and a password must come out as it does for them.
	Java: {"Java's", "--command-config (in Go, clientfile.Load)", javaKeys, textfile.DecodeLatin1, parseJava},
	Kcat: {"kcat's", "--kcat-config (in Go, clientfile.LoadKcat)", kcatKeys, textfile.Decode, parseKcat},
}

func (d Dialect) other() Dialect {
	if d == Java {
		return Kcat
	}
	return Java
}

// parse reads a file in the dialect that was asked for. A key of the other
// dialect is accepted only on a line that has the same value in both.
func parse(data []byte, path string, dialect Dialect) ([]Property, error) {
	asked, other := dialects[dialect], dialects[dialect.other()]
	text, err := asked.decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	properties, err := asked.parse(withNewlines(text), path)
	if err != nil {
		return nil, fmt.Errorf("%w; if the file is %s, give it with %s", err, other.owner, other.flag)
	}
	otherText, _ := other.decode(data) // What cannot be decoded is not the same text.
	for i := range properties {
		p := &properties[i]
		dependsOnEncoding := otherText != text && !isASCII(p.source)
		p.latin1 = dependsOnEncoding && dialect == Java
		key := strings.ToLower(p.Key)
		if slices.Contains(other.ownKeys, key) && (dependsOnEncoding || readsOtherwise(*p, dialect.other())) {
			return nil, fmt.Errorf("%s: %s: Java and kcat would read this line differently; the key is %s, so give the file with %s",
				p.Place, key, other.owner, other.flag)
		}
	}
	return properties, nil
}

// readsOtherwise reports whether a dialect takes a property's first line for another value. A line that it refuses has none.
func readsOtherwise(p Property, dialect Dialect) bool {
	line, _, _ := strings.Cut(p.source, "\n")
	reading, err := dialects[dialect].parse(line, "")
	return err == nil && len(reading) == 1 && reading[0].Value != p.Value
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}
