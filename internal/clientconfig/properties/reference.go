package properties

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const maxReferences = 16 // In one value.

// The config providers that come with Kafka. Strimzi's have the same last names.
const (
	envProvider    = "EnvVarConfigProvider"
	fileProvider   = "FileConfigProvider"
	folderProvider = "DirectoryConfigProvider"
)

var (
	usualProviders = map[string]string{"env": envProvider, "file": fileProvider, "dir": folderProvider}
	reference      = regexp.MustCompile(`\$\{([\w.-]{1,64}):([^{}]*)\}`)
	drive          = regexp.MustCompile(`^[A-Za-z]:[\\/]`)
)

// Class returns the last part of the Java class name in the setting.
func (v *Value) Class() string { return LastName(v.Bare()) }

// LastName returns a Java class's name without its package.
func LastName(class string) string { return class[strings.LastIndexByte(class, '.')+1:] }

func (s *Set) declareProviders() {
	providers := map[string]string{}
	for _, alias := range s.Get("config.providers").List() {
		if class := s.Get("config.providers." + strings.ToLower(alias) + ".class").Class(); class != "" {
			providers[alias] = class
		}
	}
	s.providers = providers
}

// expand follows references as Kafka does: once, and only for declared providers.
func (s *Set) expand(v *Value) (err error) {
	if s.providers == nil {
		return nil
	}
	count := 0
	v.Text = trim(reference.ReplaceAllStringFunc(v.Text, func(whole string) string {
		alias, target, _ := strings.Cut(whole[2:len(whole)-1], ":")
		class, declared := s.providers[alias]
		count++
		if count > maxReferences {
			err = v.Errorf("more than the limit of %d references", maxReferences)
		}
		if usual, ok := usualProviders[alias]; ok && !declared && err == nil {
			v.Note(fmt.Sprintf("${%s:...} stays as it is, as in Kafka, without config.providers=%[1]s and "+
				"config.providers.%[1]s.class=org.apache.kafka.common.config.provider.%s", alias, usual))
		}
		if !declared || err != nil {
			return whole
		}
		var text string
		text, err = s.follow(v, class, target)
		return text
	}))
	return err
}

var variableName = regexp.MustCompile(`^[\w.-]{1,128}$`)

func (s *Set) follow(v *Value, class, target string) (string, error) {
	volume := drive.FindString(target)
	path, key, hasKey := strings.Cut(target[len(volume):], ":")
	path = volume + path
	switch class {
	case envProvider:
		name := strings.TrimPrefix(target, ":")
		if !variableName.MatchString(name) {
			return "", v.Errorf("a reference to a variable is ${env:NAME}, with no default")
		}
		if text := s.inputs.Env(name); text != "" {
			return text, nil
		}
		return "", v.Errorf("the environment variable %s is not set", name)
	case folderProvider:
		path, hasKey = filepath.Join(path, key), false
	case fileProvider:
	default:
		return "", v.Errorf("it refers to a config provider that is Java code: Headway has Kafka's %s, %s and %s",
			envProvider, fileProvider, folderProvider)
	}
	file := v.With(path)
	text, err := file.FileText()
	if err != nil || !hasKey {
		return strings.TrimRight(text, "\n"), err
	}
	properties, err := parseJava(text, file.Path())
	if err != nil {
		return "", v.Errorf("%w", err)
	}
	for _, p := range slices.Backward(properties) {
		if p.Key == key {
			return p.Value, nil
		}
	}
	return "", v.Errorf("%s has no key %q", file.Path(), key)
}
