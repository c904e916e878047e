package cli

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/headway/headway/internal/flagset"
)

var updateReference = flag.Bool("update", false, "rewrite docs/commands.md")

func TestReferenceIsCurrent(t *testing.T) {
	want := reference(tree())
	if *updateReference {
		if err := os.WriteFile(repository+"docs/commands.md", []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if readText(t, "docs/commands.md") != want {
		t.Error("docs/commands.md is stale: run make docs")
	}
}

const referenceIntro = `<!-- Written by make docs, from the commands themselves. Do not edit. -->

# Commands

[Configuration](configuration.md) says how values are written, and which of a flag, a variable and a file wins.
[Output](output.md) has the exit codes and the JSON.

`

// commandsUnder lists the commands that people see, each before its own. It
// leaves out completion's one for each shell, whose help is cobra's.
func commandsUnder(parent *cobra.Command) (all []*cobra.Command) {
	for _, command := range parent.Commands() {
		if command.IsAvailableCommand() && parent.Name() != "completion" {
			all = append(append(all, command), commandsUnder(command)...)
		}
	}
	return all
}

func reference(root *cobra.Command) string {
	var index, sections strings.Builder
	for _, command := range commandsUnder(root) {
		path := command.CommandPath()
		fmt.Fprintf(&index, "| [`%s`](#%s) | %s |\n", path, anchorOf(path), command.Short)
		fmt.Fprintf(&sections, "\n## %s\n\n```text\n%s\n```\n", path, synopsis(command))
		if command.Example != "" {
			fmt.Fprintf(&sections, "\n```sh%s\n```\n", strings.ReplaceAll("\n"+command.Example, "\n  ", "\n"))
		}
		if command.Name() == "completion" {
			command = command.Commands()[0]
		}
		sections.WriteString(flagTable(command.LocalFlags()))
	}
	return referenceIntro + "| Command | Job |\n|---|---|\n" + index.String() +
		"\n`headway --version` prints the version. Every command takes `--help`, and these:\n" +
		flagTable(root.PersistentFlags()) + sections.String()
}

func synopsis(command *cobra.Command) string {
	use := strings.TrimSuffix(command.UseLine(), " [flags]")
	separator := " "
	for _, child := range command.Commands() {
		use, separator = use+separator+child.Name(), "|"
	}
	return use + "\n\n" + strings.TrimSpace(cmp.Or(command.Long, command.Short+"."))
}

func flagTable(flags *pflag.FlagSet) string {
	var rows strings.Builder
	flags.VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			rows.WriteString(flagRow(f))
		}
	})
	if rows.Len() == 0 {
		return ""
	}
	return "\n| Flag | Meaning | Default | Variable |\n|---|---|---|---|\n" + rows.String()
}

var (
	// helpDefault is how help ends a flag's line, whether pflag wrote that or the flag's usage did.
	helpDefault    = regexp.MustCompile(` ?\(default:? "?([^()"]*)"?\)$`)
	markdownEscape = strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`, "$", `\$`)
)

func flagRow(f *pflag.Flag) string {
	oneLine := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	alone := pflag.NewFlagSet("", pflag.ContinueOnError)
	alone.AddFlag(f)

	placeholder, usage := pflag.UnquoteUsage(f)
	spelling := oneLine("--" + f.Name + " " + placeholder)
	if f.Shorthand != "" {
		spelling = "-" + f.Shorthand + ", " + spelling
	}
	var fallback, variable string
	if match := helpDefault.FindStringSubmatch(oneLine(alone.FlagUsages())); match != nil {
		fallback = match[1]
	}
	_ = flagset.Of(alone).ReadEnvironment(func(read string) string { // Nothing is set, so nothing is refused.
		variable = "`" + read + "`"
		return ""
	})
	meaning := markdownEscape.Replace(helpDefault.ReplaceAllString(oneLine(usage), ""))
	return fmt.Sprintf("| `%s` | %s | %s | %s |\n", spelling, meaning, fallback, variable)
}
