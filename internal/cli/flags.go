package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/headway/headway/internal/flagset"
	"github.com/headway/headway/internal/target"
)

// executeTraits are those of --execute. A forgotten HEADWAY_EXECUTE would turn every preview into the real thing.
const executeTraits = flagset.NoVariable | flagset.NoKey

// targetFlags are the flags of a command that works on clusters, and what they resolve to.
type targetFlags struct {
	flags    *flagset.Set
	resolver *target.Resolver
	// target is set by resolveTarget.
	target *target.Target
}

func (a *app) declareTarget(flags *flagset.Set, takes target.Command) targetFlags {
	return targetFlags{flags: flags, resolver: target.Declare(flags, takes, a.Getenv)}
}

func (f *targetFlags) input(groups []string) target.Input {
	return target.Input{Groups: groups, Literal: f.flags.HasDashes(), FileKeys: serveKeys()}
}

func (f *targetFlags) resolveTarget(groups []string) (err error) {
	f.target, err = f.resolver.Resolve(f.input(groups))
	return err
}

// resolveCluster is resolveTarget for a command that works on one cluster.
func (f *targetFlags) resolveCluster(groups []string) (err error) {
	f.target, err = f.resolver.ResolveOne(f.input(groups))
	return err
}

// cluster is the one that resolveCluster found.
func (f *targetFlags) cluster() *target.Cluster { return &f.target.Clusters[0] }

// reach says why no broker of the one Kafka cluster can be connected to, in the monitor's words, or returns nil.
func (f *targetFlags) reach(ctx context.Context) error {
	if problem := f.cluster().Kafka().Reach(ctx); problem != nil && ctx.Err() == nil {
		return unfinishedError{problemError(*problem)}
	}
	return nil
}

func rewordFlagError(_ *cobra.Command, err error) error {
	if invalid, found := errors.AsType[*pflag.InvalidValueError](err); found {
		origin := flagset.Origin{Level: flagset.CommandLine, Name: "--" + invalid.GetFlag().Name}
		return flagset.InvalidValue(origin, invalid.GetValue(), invalid.Unwrap())
	}
	unknown, found := errors.AsType[*pflag.NotExistError](err)
	switch {
	case found && len(unknown.GetSpecifiedShortnames()) > 1:
		return fmt.Errorf("%s (a long flag takes two dashes, and a group whose name starts with a dash goes after --)",
			flagset.WithoutURLs(err.Error()))
	case found && unknown.GetSpecifiedName() == "group":
		return fmt.Errorf("%w (name groups as arguments: headway lag billing)", err)
	default:
		return err
	}
}
