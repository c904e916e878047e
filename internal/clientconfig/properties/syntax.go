package properties

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
)

const (
	maxProperties = 1000
	blanks        = " \t\f"
)

var errTooMany = fmt.Errorf("more than the limit of %d settings", maxProperties)

// withNewlines ends each line with \n, whichever system wrote it.
func withNewlines(text string) string {
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
}

// trim leaves the spaces outside ASCII, as both dialects do.
func trim(text string) string { return strings.TrimFunc(text, func(r rune) bool { return r <= ' ' }) }

func place(path string, index int) string { return path + ":" + strconv.Itoa(index+1) }

// parseKcat reads lines as kcat does: a value is literal, but for \: and \=.
func parseKcat(text, path string) ([]Property, error) {
	var properties []Property
	unescape := strings.NewReplacer(`\:`, ":", `\=`, "=")
	for i, line := range strings.Split(text, "\n") {
		line = trim(line)
		if line == "" || line[0] == '#' {
			continue
		}
		key, value, ok := strings.Cut(unescape.Replace(line), "=")
		key = strings.TrimSpace(key)
		if !ok || key == "" || strings.ContainsAny(key, blanks+":") {
			return nil, fmt.Errorf("%s: this line is not key=value", place(path, i))
		}
		if len(properties) == maxProperties {
			return nil, fmt.Errorf("%s: %w", path, errTooMany)
		}
		properties = append(properties, Property{Key: key, Value: trim(value), Place: place(path, i), source: line})
	}
	return properties, nil
}

var (
	javaKey     = regexp.MustCompile(`^((?:\\.|[^\\=: \t\f])*)[ \t\f]*[=:]?[ \t\f]*`)
	javaEscape  = regexp.MustCompile(`(?:\\u[0-9a-fA-F]{4})+|\\.?`)
	windowsPath = regexp.MustCompile(`^[A-Za-z]:\\[^\\]`)
)

// parseJava reads lines as java.util.Properties does. Go's libraries for the
// format lose line numbers, and quote values in their errors.
func parseJava(text, path string) ([]Property, error) {
	var properties []Property
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		if line := strings.TrimLeft(lines[i], blanks); line == "" || line[0] == '#' || line[0] == '!' {
			continue
		}
		if len(properties) == maxProperties {
			return nil, fmt.Errorf("%s: %w", path, errTooMany)
		}
		line, more := logicalLine(lines[i:])
		property, err := javaProperty(line)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", place(path, i), err)
		}
		if n := runOn(lines[i : i+more+1]); n >= 0 && !strings.HasSuffix(strings.ToLower(property.Key), "jaas.config") {
			return nil, fmt.Errorf("%s: it runs into the next setting: remove the backslash at the end of its line", place(path, i+n))
		}
		property.Place = place(path, i)
		property.source = strings.Join(lines[i:i+more+1], "\n")
		properties = append(properties, property)
		i += more
	}
	return properties, nil
}

// logicalLine joins the first line with those that continue it, and counts those.
func logicalLine(lines []string) (joined string, more int) {
	var whole strings.Builder
	for ; ; more++ {
		line := strings.TrimLeft(lines[more], blanks)
		last := more == len(lines)-1
		// Java stops at a backslash that blanks follow, and then fails on the next
		// line, unless that is a setting of its own.
		if trimmed := strings.TrimRight(line, blanks); !last && continues(trimmed) && !startsSetting(lines[more+1]) {
			line = trimmed
		}
		if !continues(line) {
			return whole.String() + line, more
		}
		whole.WriteString(line[:len(line)-1])
		if last {
			return whole.String(), more
		}
	}
}

// runOn returns the first of some joined lines that swallows a setting, or -1. A
// message about the value would show that setting, which may be a secret.
func runOn(lines []string) int {
	for i, next := range lines[1:] {
		before := strings.TrimRight(lines[i], blanks+`\`)
		awaitsValue := strings.HasSuffix(before, ",") || strings.HasSuffix(before, "=") // A host's name can look like a key.
		if !awaitsValue && familiar(javaKey.FindStringSubmatch(strings.TrimLeft(next, blanks))[1]) {
			return i
		}
	}
	return -1
}

func continues(line string) bool { return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 }

func startsSetting(line string) bool {
	return strings.HasPrefix(line, "#") || familiar(javaKey.FindStringSubmatch(line)[1])
}

func javaProperty(line string) (Property, error) {
	match := javaKey.FindStringSubmatch(line)
	key, err := unescapeJava(match[1])
	if err != nil {
		return Property{}, err
	}
	value := line[len(match[0]):]
	// Unescaped, C:\certs\trust.jks would name no file.
	if !strings.HasSuffix(key, ".location") || !windowsPath.MatchString(value) {
		value, err = unescapeJava(value)
	}
	return Property{Key: key, Value: trim(value)}, err
}

func unescapeJava(text string) (plain string, err error) {
	plain = javaEscape.ReplaceAllStringFunc(text, func(escape string) string {
		if escape == `\u` {
			err = errors.New(`\u needs four hexadecimal digits: write a backslash as \\`)
		}
		if digits, ok := strings.CutPrefix(escape, `\u`); ok {
			var units []uint16
			for four := range strings.SplitSeq(digits, `\u`) {
				unit, _ := strconv.ParseUint(four, 16, 16)
				units = append(units, uint16(unit))
			}
			return string(utf16.Decode(units))
		}
		if i := strings.Index("fnrt", escape[1:]); len(escape) == 2 && i >= 0 {
			return "\f\n\r\t"[i : i+1]
		}
		return escape[1:]
	})
	return plain, err
}
