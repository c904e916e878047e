package setting

import (
	"errors"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestOnlyNamesDifferBetweenReaders(t *testing.T) {
	for reader, want := range map[Reader]string{
		Library: `raise Source.SessionTimeout for "Source.SessionTimeout": EOF`,
		Relay:   `raise --session-timeout for "Source.SessionTimeout": EOF`,
	} {
		if got := reader.Sprintf("raise %s for %q: %v", SessionTimeout, "Source.SessionTimeout", io.EOF); got != want {
			t.Errorf("Sprintf gives %q, want %q", got, want)
		}
		err := reader.Errorf("raise %s for %q: %w", SessionTimeout, "Source.SessionTimeout", io.EOF)
		if err.Error() != want || !errors.Is(err, io.EOF) {
			t.Errorf("Errorf gives %q, want %q wrapping io.EOF", err, want)
		}
	}
}

func TestEveryFlagIsTheRelays(t *testing.T) {
	reference, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	names, err := os.ReadFile("names.go")
	if err != nil {
		t.Fatal(err)
	}
	_, relay, _ := strings.Cut(string(reference), "\n## headway relay\n")
	relay, _, _ = strings.Cut(relay, "\n## ")
	words := []string{string(names)}
	for _, m := range relayMessages(t) {
		if m.relayOnly {
			words = append(words, m.text)
		}
	}
	flags := regexp.MustCompile(`--[a-z-]+`).FindAllString(strings.Join(words, " "), -1)
	if len(flags) == 0 {
		t.Fatal("no flag was found")
	}
	for _, flag := range flags {
		if !regexp.MustCompile(flag + `[^a-z-]`).MatchString(relay) {
			t.Errorf("relay has no %s", flag)
		}
	}
}
