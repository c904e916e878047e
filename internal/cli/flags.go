package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/headway/headway/internal/names"
)

// These annotate a flag whose value came from its variable, or from --config, with its origin.
const (
	fromEnvironment = "headway_from_environment"
	fromEntry       = "headway_from_entry"
	fromTop         = "headway_from_top"
)

// level is where something was set. A higher one wins.
type level int

const (
	unset level = iota
	fileTop
	fileEntry
	environment
	commandLine
)

var annotations = map[level]string{fileTop: fromTop, fileEntry: fromEntry, environment: fromEnvironment}

func levelOf(flags *pflag.FlagSet, name string) level {
	if !flags.Changed(name) {
		return unset
	}
	for at, annotation := range annotations {
		if flags.Lookup(name).Annotations[annotation] != nil {
			return at
		}
	}
	return commandLine
}

func variableFor(flag string) string {
	return "HEADWAY_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// readEnvironment fills in the flags that the command line left alone.
func readEnvironment(flags *pflag.FlagSet, getenv func(string) string) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := variableFor(flag.Name)
		value := strings.TrimSpace(getenv(variable))
		// HEADWAY_VERSION is more likely a line of someone's Dockerfile than a request,
		// and a forgotten HEADWAY_EXECUTE would turn every preview into the real thing.
		if err != nil || value == "" || flag.Changed || slices.Contains([]string{"help", "version", "execute"}, flag.Name) {
			return
		}
		if flag.Value.Type() == "bool" {
			value = spellBool(value)
		}
		if invalid := flag.Value.Set(value); invalid != nil {
			err = invalidValue(variable, value, invalid)
			return
		}
		flag.Changed = true
		err = flags.SetAnnotation(flag.Name, fromEnvironment, []string{variable})
	})
	return err
}

func spellBool(typed string) string {
	switch strings.ToLower(typed) {
	case "yes", "y", "on":
		return "true"
	case "no", "n", "off":
		return "false"
	default:
		return typed
	}
}

// origin names a flag as the user set it, for an error message.
func origin(flags *pflag.FlagSet, name string) string {
	if where := flags.Lookup(name).Annotations[annotations[levelOf(flags, name)]]; where != nil {
		return where[0]
	}
	return "--" + name
}

// typed reports whether a flag was set, and not by --config.
func typed(flags *pflag.FlagSet, name string) bool {
	return levelOf(flags, name) >= environment
}

// expandHome replaces the tilde that the shell leaves in --flag=~/file.
func expandHome(path string) (string, error) {
	rest, found := strings.CutPrefix(path, "~/")
	if !found {
		return path, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, rest), err
}

// quotePath writes a path for any program, whether or not that expands a tilde.
func quotePath(path string) string {
	if expanded, err := expandHome(path); err == nil {
		path = expanded
	}
	return names.ShellQuote(path)
}

// webAddress finds what may be a webhook's secret, or hold a password.
var webAddress = regexp.MustCompile(`(?i)\b(https?|amqps?)://[^\s"]+`)

func withoutURLs(text string) string { return webAddress.ReplaceAllString(text, "$1://...") }

func invalidValue(origin, value string, cause error) error {
	if number, found := errors.AsType[*strconv.NumError](cause); found {
		cause = errors.New(cmp.Or(map[string]string{"ParseBool": "write true or false", "ParseFloat": "write a number, such as 0.5"}[number.Func], "write a whole number"))
	}
	return fmt.Errorf("%s=%q: %w", origin, withoutURLs(value), cause)
}

func rewordFlagError(_ *cobra.Command, err error) error {
	if invalid, found := errors.AsType[*pflag.InvalidValueError](err); found {
		return invalidValue("--"+invalid.GetFlag().Name, invalid.GetValue(), invalid.Unwrap())
	}
	if unknown, found := errors.AsType[*pflag.NotExistError](err); found && len(unknown.GetSpecifiedShortnames()) > 1 {
		return fmt.Errorf("%s (a long flag takes two dashes, and a group whose name starts with a dash goes after --)", withoutURLs(err.Error()))
	}
	if unknown, found := errors.AsType[*pflag.NotExistError](err); found && unknown.GetSpecifiedName() == "group" {
		return fmt.Errorf("%w (name groups as arguments: headway lag billing)", err)
	}
	return err
}
