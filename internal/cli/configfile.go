package cli

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/headway/headway/internal/config"
	"github.com/headway/headway/internal/monitor/assess"
)

// The keys of the file are the flags' names. A command takes those that it has,
// so that one file serves them all.

const mostClusters = 1000

// keysOf lists the flags that a file may set, and some more keys.
func keysOf(flags *pflag.FlagSet, more ...string) []string {
	flags.VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"config", "cluster", "json", "color", "help"}, flag.Name) {
			more = append(more, flag.Name)
		}
	})
	return more
}

// applySection fills in the flags that are not set yet, but for some.
func applySection(flags *pflag.FlagSet, section config.Section, at level, except ...string) error {
	for _, setting := range section.Settings {
		flag := flags.Lookup(setting.Name())
		if flag == nil || flag.Changed || slices.Contains(except, flag.Name) {
			continue
		}
		where := fmt.Sprintf("%s (%s)", setting.Key, setting.Place)
		repeatable := slices.Contains([]string{"stringArray", "pattern"}, flag.Value.Type())
		if flag.Name == "header" { // YAML reads "Name: value" as a mapping.
			setting = setting.Flattened()
		}
		switch {
		case len(setting.Sections) > 0:
			return fmt.Errorf("%s takes a value, not keys: if the value holds a colon and a space, put it in quotes", where)
		case len(setting.Values) > 1 && !repeatable:
			return fmt.Errorf("%s takes one value, not a list", where)
		}
		for _, value := range setting.Values {
			if value = strings.TrimSpace(value); value == "" {
				continue
			}
			if flag.Value.Type() == "bool" {
				value = spellBool(value)
			}
			if _, isPath := flag.Annotations[cobra.BashCompFilenameExt]; isPath && !filepath.IsAbs(value) && !strings.HasPrefix(value, "~/") {
				value = filepath.Join(filepath.Dir(setting.Path), value)
			}
			if err := flag.Value.Set(value); err != nil {
				return invalidValue(where, value, err)
			}
			flag.Changed = true
			_ = flags.SetAnnotation(flag.Name, annotations[at], []string{where}) // The flag exists.
		}
	}
	return nil
}

func sectionsUnder(section config.Section, key, example string) ([]config.Section, error) {
	setting := section.Get(key)
	if len(setting.Values) > 0 {
		return nil, fmt.Errorf("%s: %s takes a list of entries such as `- %s`", setting.Place, setting.Key, example)
	}
	return setting.Sections, nil
}

func (s *source) readTop() (config.Section, error) {
	top, err := config.Read(s.configFile)
	switch {
	case err != nil && filepath.Ext(s.configFile) == ".properties":
		err = fmt.Errorf("%w; Kafka's client properties go with --%s", err, javaFlag)
	case err == nil && len(top.Settings) == 0: // As a failed template leaves it, or a write that has only begun.
		err = fmt.Errorf("%s holds no settings", s.configFile)
	}
	return top, err
}

// readConfig applies --config. The command line and the environment win over a
// cluster's own entry, and that over the top of the file.
func (s *source) readConfig() error {
	if s.configFile == "" {
		return nil
	}
	top, err := s.readTop()
	if err != nil {
		return err
	}
	if err := top.Allow(keysOf(new(app).serveCommand().Flags(), "clusters", "groups", clientKey)); err != nil {
		return err
	}
	entries, err := s.chooseClusters(top)
	if err != nil {
		return err
	}
	if err := checkPatternsFit(top, entries); err != nil {
		return err
	}
	s.chosen = len(entries)
	if len(entries) == 1 {
		return s.apply(entries[0], top)
	}
	for _, name := range []string{"bootstrap-server", "rabbitmq"} {
		if len(entries) > 1 && s.flags.Changed(name) {
			return fmt.Errorf("%s names brokers, but %s has several clusters: drop it, or choose one with --cluster", origin(s.flags, name), s.configFile)
		}
	}
	for _, entry := range entries {
		cluster := s.copyForCluster()
		if err := cluster.apply(entry, top); err != nil {
			return err
		}
		if !cluster.namesBroker() && cluster.securityLevel() != fileEntry {
			return fmt.Errorf("%s: cluster %s has no bootstrap-server or rabbitmq", entry.Place, cluster.cluster)
		}
		s.clusters = append(s.clusters, cluster)
	}
	return s.apply(config.Section{}, top)
}

func nameOf(entry config.Section) string { return strings.Join(entry.Get("name").Values, ",") }

// chooseClusters checks every entry, and returns those that --cluster allows.
func (s *source) chooseClusters(top config.Section) (chosen []config.Section, err error) {
	entries, err := sectionsUnder(top, "clusters", "name: prod")
	if err != nil {
		return nil, err
	}
	if len(entries) > mostClusters {
		return nil, fmt.Errorf("%s: this is past the limit of %d clusters", entries[mostClusters].Place, mostClusters)
	}
	var all []string
	keys := keysOf(new(source).copyForCluster().flags, "name", "groups", clientKey)
	for _, entry := range entries {
		if len(entry.Settings) > 0 && len(entry.Settings[0].Sections) > 0 && nameOf(entry) == "" && len(entries) == 1 {
			return nil, fmt.Errorf("%s: clusters takes a list of entries such as `- name: %s`", entry.Place, entry.Settings[0].Key)
		}
		if err := entry.Allow(keys); err != nil {
			return nil, err
		}
		name := cmp.Or(nameOf(entry), defaultCluster)
		if slices.Contains(all, name) || (len(entries) > 1 && nameOf(entry) == "") {
			return nil, fmt.Errorf("%s: give each cluster a name of its own", entry.Place)
		}
		s.listed = append(s.listed, fileAlone(entry, top))
		if all = append(all, name); s.cluster == "" || s.cluster == name {
			chosen = append(chosen, entry)
		}
	}
	if len(chosen) == 0 && len(all) > 0 {
		return nil, fmt.Errorf("%s has no cluster %q, only %s", s.configFile, s.cluster, strings.Join(all, ", "))
	}
	return chosen, s.checkSecurityIsShared(len(chosen), len(all))
}

// copyForCluster returns a source with flags of its own, set as they are so far.
func (s *source) copyForCluster() *source {
	cluster, flags := new(source), pflag.NewFlagSet("cluster", pflag.ContinueOnError)
	cluster.addServingFlags(flags)
	*cluster = *s
	cluster.flags, cluster.clusters = flags, nil
	if s.flags != nil {
		s.flags.VisitAll(func(given *pflag.Flag) {
			if flag := flags.Lookup(given.Name); flag != nil {
				flag.Changed, flag.Hidden, flag.Annotations = given.Changed, given.Hidden, maps.Clone(given.Annotations)
			}
		})
	}
	return cluster
}

func (s *source) apply(entry, top config.Section) error {
	s.cluster, s.entry, s.top = cmp.Or(nameOf(entry), s.cluster), entry, top
	var ignored []string
	if !s.serving {
		ignored = []string{"interval", "window", "max-probes"}
	}
	if err := cmp.Or(s.takeSection(entry, fileEntry, ignored...), s.readRules(entry), s.takeSection(top, fileTop, ignored...), s.readRules(top)); err != nil {
		return err
	}
	if rules := s.rules; len(rules) > 0 {
		s.settings.ForGroup = func(raw string) assess.GroupSettings { return settingsFor(rules, raw) }
	}
	return nil
}

// groupRule is an entry under groups.
type groupRule struct {
	place config.Place
	match patterns
	assess.GroupSettings
}

func (s *source) readRules(section config.Section) error {
	entries, err := sectionsUnder(section, "groups", "match: billing-*")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		rule, flags := &groupRule{place: entry.Place}, pflag.NewFlagSet("group", pflag.ContinueOnError)
		flags.Var(&rule.match, "match", "")
		flags.Var(duration(&rule.Objective), "objective", "")
		flags.Var(duration(&rule.ReactionTime), "reaction-time", "")
		addScalingFlags(flags, &rule.Scaling)
		if err := cmp.Or(entry.Allow(keysOf(flags)), applySection(flags, entry, fileEntry), checkScaling(flags, rule.Scaling)); err != nil {
			return err
		}
		if len(rule.match) == 0 {
			return fmt.Errorf("%s: say which groups this is for, as in `match: billing-*`", entry.Place)
		}
		if rule.GroupSettings == (assess.GroupSettings{}) {
			return fmt.Errorf("%s: this entry sets nothing for its groups: add a setting such as `objective: 30s`", entry.Place)
		}
		s.rules = append(s.rules, rule)
	}
	return nil
}

// settingsFor takes each setting from the first matching rule that has it.
func settingsFor(rules []*groupRule, raw string) (settings assess.GroupSettings) {
	for _, rule := range rules {
		if rule.match.match(raw) {
			settings = settings.Or(rule.GroupSettings)
		}
	}
	return settings
}
