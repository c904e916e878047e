package target

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/headway/headway/internal/clientconfig"
	"github.com/headway/headway/internal/config"
	"github.com/headway/headway/internal/flagset"
	"github.com/headway/headway/internal/textfile"
)

// clientSettings are the ways to give a Kafka client's settings. Those come whole from one place: a merge could pair one cluster's
// password with another's brokers.
type clientSettings struct {
	javaFile, kcatFile string
	// mapping is the YAML file's key client.
	mapping config.Setting
	// section is the part of the file that gave the settings, in any of the three ways, and brokersBeside is its bootstrap-server.
	section       flagset.Level
	brokersBeside []string
}

// client is the settings that were loaded.
type client struct {
	clientconfig.Client
	origin flagset.Origin
	// At most one is set: the file that they are from.
	javaFile, kcatFile string
}

func (c client) secured() bool { return c.origin.Given() && c.Protocol != "PLAINTEXT" }

// clientLevel is the highest level that gives the client's settings.
func (s *settings) clientLevel() flagset.Level {
	return max(s.client.section, s.level(javaFlag), s.level(kcatFlag))
}

// clientSource is one place that gives the client's settings.
type clientSource struct {
	origin             flagset.Origin
	javaFile, kcatFile string
}

// clientSources returns the places of the highest level.
func (s *settings) clientSources() (sources []clientSource) {
	level := s.clientLevel()
	if s.level(javaFlag) == level && s.client.javaFile != "" {
		sources = append(sources, clientSource{origin: s.origin(javaFlag), javaFile: s.client.javaFile})
	}
	if s.level(kcatFlag) == level && s.client.kcatFile != "" {
		sources = append(sources, clientSource{origin: s.origin(kcatFlag), kcatFile: s.client.kcatFile})
	}
	if s.client.mapping.Given() {
		sources = append(sources, clientSource{origin: flagset.KeyOrigin(s.client.mapping, level)})
	}
	return sources
}

// clientOrigin is where the client's settings were given, and zero if they were not.
func (s *settings) clientOrigin() flagset.Origin {
	if sources := s.clientSources(); len(sources) > 0 {
		return sources[0].origin
	}
	return flagset.Origin{}
}

func (s *settings) loadClient() (client, error) {
	var source clientSource
	switch sources := s.clientSources(); {
	case len(sources) > 1:
		return client{}, fmt.Errorf("%s and %s each give the client's settings, which are never merged: keep one",
			sources[0].origin, sources[1].origin)
	case len(sources) == 1:
		source = sources[0]
	}

	var loaded *clientconfig.Client
	var err error
	switch {
	case source.javaFile != "":
		loaded, err = loadFile(source.origin, source.javaFile, clientconfig.LoadJava)
	case source.kcatFile != "":
		loaded, err = loadFile(source.origin, source.kcatFile, clientconfig.LoadKcat)
	default:
		loaded, err = loadMapping(s.client.mapping) // With no keys, that gives the defaults.
	}
	if err != nil {
		return client{}, err
	}
	return client{Client: *loaded, origin: source.origin, javaFile: source.javaFile, kcatFile: source.kcatFile}, nil
}

func loadFile(origin flagset.Origin, path string, load func(string) (*clientconfig.Client, error)) (*clientconfig.Client, error) {
	path, err := textfile.ExpandHome(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", origin, err)
	}
	loaded, err := load(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", origin, err)
	}
	return loaded, nil
}

func loadMapping(mapping config.Setting) (*clientconfig.Client, error) {
	entries, err := mapping.Dotted()
	if err != nil {
		return nil, err
	}
	var properties []clientconfig.Property
	for _, entry := range entries {
		// A template leaves it so when a variable is unset. In Java's files, an empty value turns the check off.
		if !entry.Given() && strings.EqualFold(entry.Key, "ssl.endpoint.identification.algorithm") {
			return nil, fmt.Errorf("%s: %s has no value: write https, or none to stop checking host names", entry.Place, entry.Key)
		}
		if entry.Given() || strings.Contains(entry.Key, ".") { // Otherwise it is a heading whose keys are commented out.
			place := entry.Place
			properties = append(properties, clientconfig.Property{
				Key: entry.Key, Value: strings.Join(entry.Values, ","), Place: place.String(), Dir: filepath.Dir(place.Path),
			})
		}
	}
	return clientconfig.FromProperties(properties)
}
