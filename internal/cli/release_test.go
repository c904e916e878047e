package cli

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

const releaseSamples = "internal/cli/testdata/release/"

func TestTheCommandsOfReleasedManualsStillParse(t *testing.T) {
	t.Parallel()
	for _, line := range captures(`(?m)^([^#\n].*)`, readText(t, releaseSamples+"commands.txt")) {
		variables, arguments, _ := strings.Cut(line, "headway ")
		variable, value, _ := strings.Cut(strings.TrimSpace(variables), "=")
		var args []string
		for _, word := range captures(`('[^']*'|\S+)`, arguments) {
			args = append(args, strings.Trim(word, "'"))
		}

		unread, parsed := variable != "", false
		getenv := func(name string) string {
			if name != variable {
				return ""
			}
			unread = false
			return value
		}
		root := (&app{Process: Process{Getenv: getenv}, color: colorAuto}).rootCommand()
		command, _, _ := root.Find(args)
		command.RunE = func(*cobra.Command, []string) error {
			parsed = true
			return nil
		}
		root.SetArgs(args)
		if err := root.Execute(); err != nil || !parsed || unread {
			t.Errorf("%s: %v (parsed: %t, its variable unread: %t)", line, err, parsed, unread)
		}
	}
}

func TestTheYAMLOfReleasesStillLoads(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	files, _ := filepath.Glob(repository + releaseSamples + "*.yaml")
	if len(files) == 0 {
		t.Fatal("there are no samples")
	}
	for _, file := range files {
		name := filepath.Base(file)
		sample := readText(t, releaseSamples+name)
		// The samples name hosts, ports and files that are not the test's to use.
		for _, swap := range [][2]string{
			{`SERVER|[\w.-]+:(909[23]|15672|3000)`, server.Listener.Addr().String()},
			{`listen: .*`, "listen: 127.0.0.1:0"},
			{`eu\.properties`, save(t, "eu.properties", "security.protocol=SSL")},
			{`/run/secrets/[\w-]+`, save(t, "secret", "example")},
		} {
			sample = regexp.MustCompile(swap[0]).ReplaceAllLiteralString(sample, swap[1])
		}

		interrupted, interrupt := context.WithCancel(t.Context())
		interrupt() // The command stops as soon as it has read its file.
		command, _, _ := strings.Cut(name, "-")
		var said strings.Builder
		code := Run(interrupted, Process{
			Args:   []string{"headway", command, "--config", save(t, name, "%s", sample)},
			Getenv: func(string) string { return "" }, Stdout: io.Discard, Stderr: &said,
		})
		if code != exitDone {
			t.Errorf("%s exits with %d: %s", name, code, said.String())
		}
	}
}
