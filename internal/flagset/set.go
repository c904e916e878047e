// Package flagset declares flags with their traits, and fills them from the command line, the environment and a file.
// A flag is declared once: its variable and its key follow from its name.
package flagset

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Set is the flags of a command. The first place to give a flag wins, so places are read from the highest Level down.
type Set struct{ flags *pflag.FlagSet }

// New returns a Set that belongs to no command.
func New() *Set { return inOrder(pflag.NewFlagSet("", pflag.ContinueOnError)) }

// For returns the flags of a command, whose help will list them in the order of their declaration.
func For(command *cobra.Command) *Set { return inOrder(command.Flags()) }

// Of returns a view of flags that exist already. What is known of a flag is kept with it, so all views agree.
func Of(flags *pflag.FlagSet) *Set { return &Set{flags} }

func inOrder(flags *pflag.FlagSet) *Set {
	flags.SortFlags = false
	return Of(flags)
}

func (s *Set) declare(name string, traits []Trait) *Flag {
	flag := s.flags.Lookup(name)
	declared := Describe(flag)
	for _, trait := range traits {
		declared.traits |= trait
	}
	flag.Value = declared
	flag.Hidden = declared.Has(Hidden)
	return declared
}

// Var declares a flag with one of this package's values, or any other. As in pflag, a `quoted` word of the usage names the value.
func (s *Set) Var(value pflag.Value, name, usage string, traits ...Trait) *Flag {
	s.flags.Var(value, name, usage)
	return s.declare(name, traits)
}

// Func declares a flag whose text goes to a function.
func (s *Set) Func(name, usage string, set func(string) error, traits ...Trait) *Flag {
	s.flags.Func(name, usage, set)
	return s.declare(name, traits)
}

// IntVar declares a whole number that may be 0 or less. See also Count.
func (s *Set) IntVar(into *int, name string, initial int, usage string, traits ...Trait) *Flag {
	s.flags.IntVar(into, name, initial, usage)
	return s.declare(name, traits)
}

// BoolVar declares a switch.
func (s *Set) BoolVar(into *bool, name string, initial bool, usage string, traits ...Trait) *Flag {
	return s.BoolVarP(into, name, "", initial, usage, traits...)
}

// BoolVarP is BoolVar with a one-letter form.
func (s *Set) BoolVarP(into *bool, name, letter string, initial bool, usage string, traits ...Trait) *Flag {
	s.flags.BoolVarP(into, name, letter, initial, usage)
	return s.declare(name, traits)
}

// StringVar declares a flag that takes any text.
func (s *Set) StringVar(into *string, name, initial, usage string, traits ...Trait) *Flag {
	return s.StringVarP(into, name, "", initial, usage, traits...)
}

// StringVarP is StringVar with a one-letter form.
func (s *Set) StringVarP(into *string, name, letter, initial, usage string, traits ...Trait) *Flag {
	s.flags.StringVarP(into, name, letter, initial, usage)
	return s.declare(name, traits)
}

// ListVar declares a Repeatable flag that takes any text.
func (s *Set) ListVar(into *[]string, name, usage string, traits ...Trait) *Flag {
	return s.ListVarP(into, name, "", usage, traits...)
}

// ListVarP is ListVar with a one-letter form.
func (s *Set) ListVarP(into *[]string, name, letter, usage string, traits ...Trait) *Flag {
	s.flags.StringArrayVarP(into, name, letter, nil, usage)
	s.flags.Lookup(name).DefValue = "" // Otherwise the help says "default []".
	return s.declare(name, append(traits, Repeatable))
}

// Parse reads a command line, for a Set that belongs to no command.
func (s *Set) Parse(args []string) error { return s.flags.Parse(args) }

// HasDashes reports whether the command line had a --, after which arguments are taken as they are.
func (s *Set) HasDashes() bool { return s.flags.ArgsLenAtDash() >= 0 }

// Lookup returns nil if there is no such flag.
func (s *Set) Lookup(name string) *Flag {
	if flag := s.flags.Lookup(name); flag != nil {
		return Describe(flag)
	}
	return nil
}

// All returns the flags in the order of the help.
func (s *Set) All() (all []*Flag) {
	s.flags.VisitAll(func(flag *pflag.Flag) { all = append(all, Describe(flag)) })
	return all
}

// With returns the flags that have any of some traits.
func (s *Set) With(traits Trait) []*Flag {
	return slices.DeleteFunc(s.All(), func(flag *Flag) bool { return !flag.Has(traits) })
}

// Hide leaves flags that other code has declared out of this command's help.
func (s *Set) Hide(hidden func(*Flag) bool) {
	s.flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = flag.Hidden || hidden(Describe(flag)) })
}

// Origin is where a flag was given. One that the command does not have counts as not given.
func (s *Set) Origin(name string) Origin {
	if flag := s.Lookup(name); flag != nil {
		return flag.origin
	}
	return Origin{Name: "--" + name}
}

// Given reports whether a flag was given anywhere.
func (s *Set) Given(name string) bool { return s.Origin(name).Given() }

// Origins returns the origins as a value that outlives the Set.
func (s *Set) Origins() Origins {
	origins := Origins{}
	for _, flag := range s.All() {
		if flag.origin.Given() {
			origins[flag.Name] = flag.origin
		}
	}
	return origins
}

// CheckNeeds refuses a flag that was given without one that it needs.
func (s *Set) CheckNeeds() error {
	for _, flag := range s.All() {
		for _, needed := range flag.needs {
			if flag.origin.Given() && !s.Given(needed) {
				return fmt.Errorf("%s needs --%s", flag.origin, needed)
			}
		}
	}
	return nil
}
