package flagset

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/headway/headway/internal/names"
)

// Flag is a declared flag. It stands between pflag and the flag's parser, to note what was given and where.
type Flag struct {
	pflag.Value
	Name string

	traits Trait
	needs  []string
	// initial is the value before anything was given.
	initial string
	origin  Origin
	texts   []string
}

// Set is how pflag hands over a value from the command line.
func (f *Flag) Set(text string) error { return f.set(text, Origin{CommandLine, "--" + f.Name}) }

func (f *Flag) set(text string, origin Origin) error {
	if err := f.Value.Set(text); err != nil {
		return err
	}
	f.origin = origin
	f.texts = append(f.texts, text)
	return nil
}

// Has reports whether the flag has any of some traits.
func (f *Flag) Has(traits Trait) bool { return f.traits&traits != 0 }

// Needs declares the flags without which this one would be ignored. See Set.CheckNeeds.
func (f *Flag) Needs(others ...string) { f.needs = others }

// Origin is where the flag was given.
func (f *Flag) Origin() Origin { return f.origin }

// AtDefault reports whether the flag has its default value, even if that was given, as in --peek=false.
func (f *Flag) AtDefault() bool { return f.String() == f.initial }

// Describe returns the Flag behind one of pflag's. One that cobra declared has no traits.
func Describe(flag *pflag.Flag) *Flag {
	if declared, ok := flag.Value.(*Flag); ok {
		return declared
	}
	described := &Flag{Value: flag.Value, Name: flag.Name, initial: flag.DefValue, origin: Origin{Name: "--" + flag.Name}}
	if flag.Changed {
		described.origin.Level = CommandLine
	}
	if flag.Annotations[cobra.FlagSetByCobraAnnotation] != nil {
		// These are --help and --version. HEADWAY_VERSION is more likely a line of someone's Dockerfile than a request.
		described.traits = NoVariable | NoKey
	}
	return described
}

// Args writes the flag with its value for a shell.
func (f *Flag) Args() (args []string) {
	switch {
	case f.Has(Repeatable):
		for _, text := range f.texts {
			args = append(args, "--"+f.Name+"="+names.ShellQuote(text))
		}
	case f.Type() != "bool":
		args = []string{"--" + f.Name, names.ShellQuote(f.String())}
	case !f.AtDefault():
		args = []string{"--" + f.Name}
	}
	return args
}
