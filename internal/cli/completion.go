package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/headway/headway/internal/flagset"
)

// addCompletions answers a shell's Tab key. It offers no groups or topics, since
// a key press must not wait for a broker, or log in to one.
func (a *app) addCompletions(root *cobra.Command) {
	if len(a.Args) < 2 {
		return
	}
	switch a.Args[1] {
	case cobra.ShellCompRequestCmd, cobra.ShellCompNoDescRequestCmd:
		// Only now, since cobra keeps these in a global map, and only a completion reads them.
		root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
		completeFlags(root)
	case "completion":
		// Left alone, cobra answers a misspelt shell with its help, which `source <(...)` would run.
		root.SetOut(a.Stdout)
		root.InitDefaultCompletionCmd()
		if command, _, err := root.Find(a.Args[1:2]); err == nil {
			command.RunE = func(*cobra.Command, []string) error { return errors.New("name a shell: bash, zsh, fish or powershell") }
			command.Args = cobra.ArbitraryArgs
		}
	}
}

func completeFlags(command *cobra.Command) {
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		placeholder, usage := pflag.UnquoteUsage(flag)
		flag.Usage = strings.Join(strings.Fields(usage), " ") // A shell would show only the first line.

		var complete cobra.CompletionFunc
		if declared := flagset.Describe(flag); declared.Choices() != nil {
			complete = cobra.FixedCompletions(declared.Choices(), cobra.ShellCompDirectiveNoFileComp)
		} else if declared.Has(flagset.Path) || strings.EqualFold(placeholder, "file") {
			complete = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
		}
		if complete != nil {
			_ = command.RegisterFlagCompletionFunc(flag.Name, complete) // The flag exists, and is visited once.
		}
	})
	for _, child := range command.Commands() {
		completeFlags(child)
	}
}
