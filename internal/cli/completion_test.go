package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestCompletionOffersChoicesAndFilesOnlyWhereTheyFit(t *testing.T) {
	const files, noFiles = ":0", ":4" // Cobra's directives to the shell.
	for typed, want := range map[string]string{
		"se":                      "serve " + noFiles,
		"lag ":                    noFiles,
		"dlq show ":               noFiles,
		"lag -b ":                 noFiles,
		"lag --objective ":        noFiles,
		"lag --format ":           "table kafka " + noFiles,
		"dlq list --color ":       "auto always never " + noFiles,
		"serve --metrics-detail=": "group topic partition " + noFiles,
		"lag --config ":           files,
		"relay --web-config ":     files,
		"skip g --save-file ":     files,
	} {
		offered := headway(t, strings.Split(cobra.ShellCompNoDescRequestCmd+" "+typed, " ")...).exits(t, exitDone).stdout
		if got := strings.Join(strings.Fields(offered), " "); got != want {
			t.Errorf("after %q the shell gets %q, want %q", typed, got, want)
		}
	}
}

func TestCompletionDescribesAFlagInFull(t *testing.T) {
	mentions(t, headway(t, cobra.ShellCompRequestCmd, "serve", "--metrics-d").exits(t, exitDone).stdout, "level: group, topic or partition")
}

func TestCompletionPrintsAScriptOrNothing(t *testing.T) {
	mentions(t, headway(t, "completion", "bash").exits(t, exitDone).stdout, "complete -o")
	misspelt := headway(t, "completion", "bsh").exits(t, exitUsage)
	if misspelt.stdout != "" || !strings.Contains(misspelt.stderr, "bash, zsh") {
		t.Errorf("a misspelt shell gives %+v", misspelt)
	}
}
