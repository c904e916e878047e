// Package config reads a YAML file into settings that know their line. Values
// stay as they were typed, so that they are parsed exactly as flags are.
package config

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/headway/headway/internal/textfile"
)

// The limits of a file. Values are counted after aliases are expanded.
const (
	maxDepth  = 8
	maxValues = 200_000
	maxText   = 8 * textfile.MaxBytes
	// maxDotted is for the keys under one setting.
	maxDotted = 500
)

// Place is where something was written.
type Place struct {
	Path string
	Line int
}

func (p Place) String() string { return fmt.Sprintf("%s:%d", p.Path, p.Line) }

// Section is a mapping.
type Section struct {
	Place
	Settings []Setting
}

// Setting is a key with its values, or with the sections under it. It has neither
// when it was left empty.
type Setting struct {
	Place
	// Key is as it was typed. See also Name.
	Key      string
	Values   []string
	Sections []Section
}

var wordBreak = regexp.MustCompile(`([a-z0-9])([A-Z])`)

// Name is the key as a flag spells it: reaction_time and reactionTime are reaction-time.
func (s Setting) Name() string {
	return strings.ToLower(strings.ReplaceAll(wordBreak.ReplaceAllString(strings.TrimSpace(s.Key), "$1-$2"), "_", "-"))
}

// Given reports whether the setting has values or sections, if only an empty one.
func (s Setting) Given() bool { return len(s.Values)+len(s.Sections) > 0 }

// Flattened returns the setting with each pair under it as a value, "key: value".
func (s Setting) Flattened() Setting {
	flat := Setting{Place: s.Place, Key: s.Key, Values: slices.Clone(s.Values)}
	for _, section := range s.Sections {
		for _, pair := range section.Settings {
			flat.Values = append(flat.Values, pair.Key+": "+strings.Join(pair.Values, ", "))
		}
	}
	return flat
}

// Get returns the setting of a name, which is empty if there is none.
func (s Section) Get(name string) Setting {
	if i := slices.IndexFunc(s.Settings, func(s Setting) bool { return s.Name() == name }); i >= 0 {
		return s.Settings[i]
	}
	return Setting{Place: s.Place, Key: name}
}

// Read returns the top section of a file.
func Read(path string) (Section, error) {
	text, err := readText(path)
	if err != nil {
		return Section{}, err
	}
	return parse(path, text)
}

// ReadForeign is Read for a format of others, in which keys that are spelt differently, such as users' names, are different.
func ReadForeign(path string) (Section, error) {
	text, err := readText(path)
	if err != nil {
		return Section{}, err
	}
	return (&reader{path: path, identity: func(s Setting) string { return s.Key }}).parse(text)
}

// readText is textfile.Read with the path in its errors.
func readText(path string) (string, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

func parse(path, text string) (Section, error) {
	return (&reader{path: path, identity: Setting.Name}).parse(text)
}

func (r *reader) parse(text string) (Section, error) {
	top := Section{Place: Place{r.path, 1}}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return top, nil
		} else if err != nil {
			return Section{}, syntaxError(r.path, err)
		}
		root := document.Content[0]
		if isEmpty(root) {
			continue
		}
		if top.Settings != nil {
			return Section{}, fmt.Errorf("%s: a second document begins: remove the --- and join the two", r.place(root))
		}
		var err error
		top, err = r.section(root, 1)
		if err != nil {
			return Section{}, err
		}
	}
}

var anchorName = regexp.MustCompile(`unknown anchor .*`)

func syntaxError(path string, err error) error {
	// What YAML takes for an anchor may be a password.
	message := anchorName.ReplaceAllString(strings.TrimPrefix(err.Error(), "yaml: "), "a value begins with *")
	return fmt.Errorf("%s: %s (indent with plain spaces, and put single quotes around a value that begins with a sign such as * or [, "+
		"or holds ${)", path, message)
}

type reader struct {
	path   string
	values int
	text   int
	// identity is the same for keys that repeat each other.
	identity func(Setting) string
}

func (r *reader) place(node *yaml.Node) Place { return Place{r.path, node.Line} }

func isEmpty(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

// enter counts a node against the limits, and follows it if it is an alias.
func (r *reader) enter(node *yaml.Node, depth int) (*yaml.Node, error) {
	r.values++
	if r.values > maxValues || depth > maxDepth {
		return nil, fmt.Errorf("%s: the file is past the limit of %d levels or %d values", r.place(node), maxDepth, maxValues)
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	r.text += len(node.Value)
	if r.text > maxText {
		return nil, fmt.Errorf("%s: with its aliases written out, the file is past the limit of 8 MiB", r.place(node))
	}
	if !strings.HasPrefix(node.ShortTag(), "!!") {
		//nolint:revive,staticcheck // The sign is the subject.
		return nil, fmt.Errorf("%s: put single quotes around a value that begins with !", r.place(node))
	}
	return node, nil
}

func (r *reader) section(node *yaml.Node, depth int) (Section, error) {
	section := Section{Place: r.place(node)}
	if node.Kind != yaml.MappingNode {
		return section, fmt.Errorf("%s: write settings as `key: value`, with a space after the colon", section.Place)
	}
	var inherited []Setting
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		setting := Setting{Place: r.place(pair[0]), Key: pair[0].Value}
		if err := r.fill(&setting, pair[1], depth); err != nil {
			return section, err
		}
		if pair[0].Tag == "!!merge" {
			for _, merged := range setting.Sections {
				inherited = append(inherited, merged.Settings...)
			}
			continue
		}
		if line, repeated := lines[r.identity(setting)]; repeated {
			return section, fmt.Errorf("%s: %q is already set on line %d: keep one", setting.Place, setting.Key, line)
		}
		lines[r.identity(setting)] = setting.Line
		section.Settings = append(section.Settings, setting)
	}
	for _, setting := range inherited {
		if _, overridden := lines[r.identity(setting)]; !overridden {
			lines[r.identity(setting)] = setting.Line
			section.Settings = append(section.Settings, setting)
		}
	}
	return section, nil
}

func (r *reader) fill(setting *Setting, node *yaml.Node, depth int) error {
	node, err := r.enter(node, depth)
	switch {
	case err != nil || isEmpty(node):
	case node.Kind == yaml.ScalarNode:
		setting.Values = append(setting.Values, strings.TrimRight(node.Value, "\n"))
	case node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			if err := r.fill(setting, item, depth+1); err != nil {
				return err
			}
		}
	default:
		var section Section
		section, err = r.section(node, depth+1)
		setting.Sections = append(setting.Sections, section)
	}
	return err
}
