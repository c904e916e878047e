package flagset

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/headway/headway/internal/config"
)

type values struct {
	window  time.Duration
	file    string
	topics  []string
	execute bool
}

func declared() (*Set, *values) {
	flags, v := New(), new(values)
	flags.Var(Duration(&v.window), "window", "")
	flags.StringVar(&v.file, "file", "", "", Path).Needs("topic")
	flags.ListVar(&v.topics, "topic", "")
	flags.BoolVar(&v.execute, "execute", false, "", NoVariable, NoKey)
	return flags, v
}

func section(key string, texts ...string) config.Section {
	place := config.Place{Path: "etc/headway.yaml", Line: 3}
	return config.Section{Settings: []config.Setting{{Place: place, Key: key, Values: texts}}}
}

func variables(name, text string) func(string) string {
	return func(asked string) string { return map[string]string{name: text}[asked] }
}

func TestTheHighestLevelWinsAndIsNamed(t *testing.T) {
	for _, c := range []struct{ args, variable, entry, top, want string }{
		{"--window 1s", "2s", "3s", "4s", "1s --window"},
		{"", "2s", "3s", "4s", "2s HEADWAY_WINDOW"},
		{"", " ", "3s", "4s", "3s window (etc/headway.yaml:3)"},
		{"", "", "", "4s", "4s Window (etc/headway.yaml:3)"},
		{"", "", "", "", "0s --window"},
	} {
		flags, v := declared()
		err := errors.Join(
			flags.Parse(strings.Fields(c.args)),
			flags.ReadEnvironment(variables("HEADWAY_WINDOW", c.variable)),
			flags.ReadSection(section("window", c.entry), FileEntry),
			flags.ReadSection(section("Window", c.top), FileTop),
		)
		if got := fmt.Sprint(v.window, " ", flags.Origins().Of("window")); got != c.want || err != nil {
			t.Errorf("%+v: %s, %v", c, got, err)
		}
	}
}

func TestTraitsDecideHowAFlagIsRead(t *testing.T) {
	flags, v := declared()
	err := errors.Join(
		flags.ReadEnvironment(variables("HEADWAY_EXECUTE", "true")),
		flags.ReadSection(section("execute", "true"), FileTop),
		flags.ReadSection(section("file", "secret"), FileTop),
	)
	if err != nil || v.execute || v.file != filepath.Join("etc", "secret") {
		t.Errorf("%+v, %v", v, err)
	}
	if got := strings.Join(flags.Keys(), " "); got != "window file topic" {
		t.Errorf("the keys are %s", got)
	}
	if err := flags.ReadSection(section("window", "1s", "2s"), FileTop); err == nil {
		t.Error("a list was taken for a flag that is not repeatable")
	}
	if flags.CheckNeeds() == nil {
		t.Error("--file was taken without --topic")
	}
	if err := errors.Join(flags.ReadSection(section("topic", "a", "b"), FileTop), flags.CheckNeeds()); err != nil || len(v.topics) != 2 {
		t.Errorf("%q, %v", v.topics, err)
	}
}

func TestAnotherSetCanBeGivenWhatWasNotFromTheFile(t *testing.T) {
	first, _ := declared()
	next, v := declared()
	err := errors.Join(
		first.Parse([]string{"--topic", "a,b", "--topic", "c", "--execute"}),
		first.ReadEnvironment(variables("HEADWAY_WINDOW", "2 hours")),
		first.ReadSection(section("file", "old"), FileTop),
		next.Apply(first.Settings(Environment)...),
	)
	if got, want := fmt.Sprintf("%s %q %q %t", v.window, v.file, v.topics, v.execute), `2h0m0s "" ["a,b" "c"] true`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if err != nil || next.Origin("window") != first.Origin("window") {
		t.Errorf("the window is from %+v: %v", next.Origin("window"), err)
	}
}
