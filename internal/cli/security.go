package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/headway/headway/internal/clientconfig"
	"github.com/headway/headway/internal/config"
	"github.com/headway/headway/internal/names"
)

// The ways to give a Kafka client's settings.
const (
	javaFlag  = "command-config"
	kcatFlag  = "kcat-config"
	clientKey = "client"
)

// security is a cluster's client settings. They come whole from one place: a merge
// could pair one cluster's password with another's brokers.
type security struct {
	javaFile, kcatFile string
	// mapping is the YAML file's client, beside is the bootstrap-server that stands
	// next to the settings there, and section is the level of both.
	mapping config.Setting
	beside  []string
	section level

	// Client is set by load, and origin names what it was read from.
	clientconfig.Client
	origin string
}

func (s *security) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.javaFile, javaFlag, "", "Java client properties `file`, for TLS\nand SASL")
	flags.StringVarP(&s.kcatFile, kcatFlag, "F", "", "or a kcat `file`")
	_ = cobra.MarkFlagFilename(flags, javaFlag)
	_ = cobra.MarkFlagFilename(flags, kcatFlag)
}

func (s *security) secured() bool { return s.origin != "" && s.Protocol != "PLAINTEXT" }

func (s *source) securityLevel() level {
	return max(s.security.section, levelOf(s.flags, javaFlag), levelOf(s.flags, kcatFlag))
}

// takeSection applies a section of the YAML file, after those that win over it.
func (s *source) takeSection(section config.Section, at level, ignored ...string) error {
	settled := s.securityLevel() > unset
	if settled {
		ignored = append(ignored, javaFlag, kcatFlag)
	}
	if err := applySection(s.flags, section, at, ignored...); err != nil {
		return err
	}
	mapping := section.Get(clientKey)
	if !settled && (mapping.Given() || s.flags.Changed(javaFlag) || s.flags.Changed(kcatFlag)) {
		s.security.mapping, s.security.beside, s.security.section = mapping, section.Get("bootstrap-server").Values, at
	}
	return nil
}

// loadSecurity reads the settings of the highest level.
func (s *source) loadSecurity() error {
	sec, at := &s.security, s.securityLevel()
	var origins []string
	load := func() (*clientconfig.Client, error) { return clientconfig.FromProperties(nil) }
	if at > unset && levelOf(s.flags, javaFlag) == at && sec.javaFile != "" {
		origins = append(origins, origin(s.flags, javaFlag))
		load = func() (*clientconfig.Client, error) { return loadFile(origins[0], sec.javaFile, clientconfig.LoadJava) }
	} else {
		sec.javaFile = ""
	}
	if at > unset && levelOf(s.flags, kcatFlag) == at && sec.kcatFile != "" {
		origins = append(origins, origin(s.flags, kcatFlag))
		load = func() (*clientconfig.Client, error) { return loadFile(origins[0], sec.kcatFile, clientconfig.LoadKcat) }
	} else {
		sec.kcatFile = ""
	}
	if sec.mapping.Given() {
		origins = append(origins, fmt.Sprintf("%s (%s)", sec.mapping.Key, sec.mapping.Place))
		load = func() (*clientconfig.Client, error) { return loadMapping(sec.mapping) }
	}
	if len(origins) > 1 {
		return fmt.Errorf("%s and %s each give the client's settings, which are never merged: keep one", origins[0], origins[1])
	}
	client, err := load()
	if err != nil {
		return err
	}
	sec.Client, sec.origin = *client, strings.Join(origins, "")
	return nil
}

func loadFile(origin, path string, load func(string) (*clientconfig.Client, error)) (client *clientconfig.Client, err error) {
	if path, err = expandHome(path); err == nil {
		client, err = load(path)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", origin, err)
	}
	return client, nil
}

func loadMapping(mapping config.Setting) (*clientconfig.Client, error) {
	settings, err := mapping.Dotted()
	if err != nil {
		return nil, err
	}
	var properties []clientconfig.Property
	for _, s := range settings {
		if !s.Given() && strings.EqualFold(s.Key, "ssl.endpoint.identification.algorithm") { // As a template leaves it, with a variable unset.
			return nil, fmt.Errorf("%s: %s has no value: write https, or none to stop checking host names", s.Place, s.Key)
		}
		if s.Given() || strings.Contains(s.Key, ".") { // Otherwise it is a heading whose keys are commented out.
			place := s.Place
			properties = append(properties, clientconfig.Property{
				Key: s.Key, Value: strings.Join(s.Values, ","), Place: place.String(), Dir: filepath.Dir(place.Path),
			})
		}
	}
	return clientconfig.FromProperties(properties)
}

// resolveBrokers chooses between bootstrap-server and the list in the client's settings.
func (s *source) resolveBrokers() (err error) {
	if err := s.loadSecurity(); err != nil {
		return err
	}
	sec, at := &s.security, levelOf(s.flags, "bootstrap-server")
	// An entry's brokers are what its name stands for, so they never give way.
	if s.brokersFromClient = len(sec.Brokers) > 0 && at != fileEntry && at < s.securityLevel(); s.brokersFromClient {
		if s.brokers, err = parseBrokers(strings.Join(sec.Brokers, ",")); err != nil {
			return fmt.Errorf("%s: bootstrap.servers: %w", sec.origin, err)
		}
		return nil
	}
	typed := "localhost"
	if len(s.bootstrap) > 0 {
		typed = strings.Join(s.bootstrap, ",")
	}
	s.brokers, err = parseBrokers(typed)
	if err = cmp.Or(err, checkSchemes(typed, sec.Protocol)); err != nil {
		return fmt.Errorf("%s: %w", origin(s.flags, "bootstrap-server"), err)
	}
	return s.checkPairing(at)
}

// checkPairing refuses to log in at other brokers than the settings were given with.
func (s *source) checkPairing(brokersAt level) error {
	sec := &s.security
	if s.securityLevel() == brokersAt || !sec.secured() {
		return nil
	}
	own, _ := parseBrokers(strings.Join(s.brokersOfSecurity(), ",")) // Settings that were given with no brokers are for any.
	if len(own) == 0 || overlap(own, s.brokers) {
		return nil
	}
	return fmt.Errorf("%s is for %s, but %s names %s, which may be another cluster: "+
		"drop one, or give the brokers and the client's settings in the same place",
		sec.origin, own[0], origin(s.flags, "bootstrap-server"), s.brokers[0])
}

// brokersOfSecurity returns the brokers that the client's settings were given with, though others may outrank them.
func (s *source) brokersOfSecurity() []string {
	sec := &s.security
	beside := sec.beside
	if s.securityLevel() == environment {
		beside = s.variablesAlone().bootstrap
	}
	switch {
	case len(beside) > 0:
		return beside
	case len(sec.Brokers) > 0 || s.securityLevel() != environment:
		return sec.Brokers
	}
	inFile, _ := s.addressesInFile() // What is replaced need not load.
	return inFile
}

// checkSecurityIsShared keeps a login meant for one cluster from going to the others of a file.
func (s *source) checkSecurityIsShared(chosen, listed int) error {
	for _, name := range []string{javaFlag, kcatFlag} {
		switch at := levelOf(s.flags, name); {
		case at == commandLine && chosen > 1:
			return fmt.Errorf("--%s is for one cluster, but %s has several: choose one with --cluster, or set %[1]s in the file", name, s.configFile)
		case at == environment && at == s.securityLevel() && listed > 1:
			return fmt.Errorf("%s is for one cluster, but %s has several: unset it, and set %s in the file", origin(s.flags, name), s.configFile, name)
		}
	}
	return nil
}

// securityWords repeats the file of settings, if another command would not find it by itself.
func (s *source) securityWords() []string {
	switch sec := &s.security; {
	case sec.javaFile != "" && typed(s.flags, javaFlag):
		return []string{"--" + javaFlag, quotePath(sec.javaFile)}
	case sec.kcatFile != "" && typed(s.flags, kcatFlag):
		return []string{"-F", quotePath(sec.kcatFile)}
	default:
		return nil
	}
}

// kafkaToolWords is how one of Kafka's own tools, which read only Java's properties, reaches the cluster.
func (s *source) kafkaToolWords() string {
	words := "--bootstrap-server " + names.ShellQuote(strings.Join(s.brokers, ","))
	if s.security.secured() {
		// The placeholder is no likely name: a client.properties that lies about may be another cluster's.
		words += " --command-config " + quotePath(cmp.Or(s.security.javaFile, "PROPERTIES_FILE"))
	}
	return words
}

// clientNotes lists what the clusters' settings have to remark, each thing once.
func (s *source) clientNotes() (notes []string) {
	for _, cluster := range s.each() {
		for _, note := range cluster.security.Notes {
			if !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
	}
	return notes
}

func (a *app) tellClientNotes(s *source) {
	page := a.screen(a.Stderr).Page()
	for _, note := range s.clientNotes() {
		page.Warning(note)
	}
	a.log(page.String())
}
