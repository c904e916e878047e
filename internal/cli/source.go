package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/config"
	kafkacluster "github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/names"
)

const (
	defaultCluster = "default"
	// shortestInterval keeps a slip of the finger from flooding a cluster.
	shortestInterval = 100 * time.Millisecond
)

var clusterName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN ._-]*$`)

// source is what to watch and how to judge it, as the command line says.
type source struct {
	flags *pflag.FlagSet

	// configFile is --config, and cluster the name of this one.
	configFile, cluster string
	// clusters are set when the file names several, and then only they are connected to.
	clusters []*source
	// entry and top are the parts of the file that apply to this cluster.
	entry, top config.Section
	// listed is what the file alone says of each of its clusters, and chosen is how many of them are in use.
	listed []*source
	chosen int
	// serving lets the file set the pace, which would make lag and explain crawl.
	serving   bool
	maxProbes int
	rules     []*groupRule

	getenv   func(string) string
	rabbit   rabbitSource
	security security
	// brokersFromClient says that the brokers are those of the client's settings.
	brokersFromClient bool

	bootstrap      []string // As typed.
	brokers        []string
	named          []string // Raw group names.
	groups, topics filter
	describeOnly   bool
	interval       time.Duration
	settings       assess.Settings
}

// addVerdictFlags adds the flags of every command that runs the monitor. The
// source's interval and window are their defaults.
func (s *source) addVerdictFlags(flags *pflag.FlagSet) {
	s.flags = flags
	s.settings.Objective, s.settings.ReactionTime = assess.DefaultObjective, assess.DefaultReactionTime
	flags.SortFlags = false
	flags.Var(duration(&s.settings.Window), "window", "span behind a verdict")
	flags.Var(duration(&s.interval), "interval", "time between measurements")
	flags.Var(duration(&s.settings.Objective), "objective", "time lag to stay under")
	flags.Var(duration(&s.settings.ReactionTime), "reaction-time", "how far ahead to warn")
	flags.BoolVar(&s.describeOnly, "describe-only", false, "never fetch records")
}

// addConnectionFlags adds the flags of every command that talks to the user's cluster.
func (s *source) addConnectionFlags(flags *pflag.FlagSet) {
	s.flags = flags
	flags.SortFlags = false
	flags.StringArrayVarP(&s.bootstrap, "bootstrap-server", "b", nil, "`brokers` as HOST:PORT,HOST:PORT\n(default localhost:"+defaultPort+")")
	s.security.addFlags(flags)
	flags.StringVar(&s.configFile, "config", "", "YAML `file` of settings")
	flags.StringVar(&s.cluster, "cluster", "", "the cluster of this `name` in --config")
	// Hidden from the commands that have it only to say that they are for Kafka.
	flags.StringVar(&s.rabbit.url, "rabbitmq", "", "watch RabbitMQ's queues, through the\nmanagement API at this `URL`")
	flags.Lookup("rabbitmq").Hidden = true
}

// addFlags adds the flags of a command that watches the user's cluster.
func (s *source) addFlags(flags *pflag.FlagSet) {
	s.addConnectionFlags(flags)
	s.rabbit.addFlags(flags)
	s.addVerdictFlags(flags)
	flags.Var(choice(&s.settings.Isolation, assess.ReadCommitted, assess.ReadUncommitted), "isolation-level",
		"consumers' `level`: read_committed or\nread_uncommitted")
	flags.Var(&s.groups.include, "include-group", "only these groups: a whole-name regular\nexpression or glob; repeatable")
	flags.Var(&s.groups.exclude, "exclude-group", "leave these groups out")
	s.addTopicFlags(flags)
	addScalingFlags(flags, &s.settings.Scaling)
}

func (s *source) addTopicFlags(flags *pflag.FlagSet) {
	flags.Var(&s.topics.include, "include-topic", "only these topics")
	flags.Var(&s.topics.exclude, "exclude-topic", "leave these topics out")
}

// resolve checks the flags and reads the group arguments.
func (s *source) resolve(args []string) error {
	if err := s.readConfig(); err != nil {
		return err
	}
	for _, cluster := range s.each() {
		if err := cluster.resolveOne(args); err != nil {
			return err
		}
		if s.clusters != nil && !cluster.namesBroker() {
			return fmt.Errorf("cluster %s has no bootstrap-server, and %s has no bootstrap.servers", cluster.cluster, cluster.security.origin)
		}
		if err := cmp.Or(cluster.checkName(), cluster.checkLoginVariable()); err != nil {
			return err
		}
	}
	s.named = s.each()[0].named
	return nil
}

// resolveOnly is resolve for a command that works on one cluster.
func (s *source) resolveOnly(args []string) error {
	if err := s.resolve(args); err != nil || s.clusters == nil {
		return err
	}
	return fmt.Errorf("%s has several clusters: choose one, as in --cluster %s", s.configFile, names.ShellQuote(s.clusters[0].cluster))
}

func (s *source) each() []*source {
	if s.clusters == nil {
		return []*source{s}
	}
	return s.clusters
}

func (s *source) name() string { return cmp.Or(s.cluster, defaultCluster) }

func (s *source) resolveOne(args []string) error {
	if s.cluster != "" && !clusterName.MatchString(s.cluster) {
		return fmt.Errorf("%q cannot name a cluster: use letters, digits, spaces, dots, dashes and underscores", s.cluster)
	}
	if err := cmp.Or(checkScaling(s.flags, s.settings.Scaling), s.resolveRabbit()); err != nil {
		return err
	}
	if !s.watchesQueues() {
		if err := s.resolveBrokers(); err != nil {
			return err
		}
	}
	for _, arg := range args {
		if strings.HasSuffix(strings.Join(s.bootstrap, ","), ",") && strings.Contains(arg, ":") && s.flags.ArgsLenAtDash() < 0 {
			return fmt.Errorf("the shell split the list of brokers at a space, leaving %q as a group: quote the list", arg)
		}
		if webAddress.MatchString(arg) && s.flags.ArgsLenAtDash() < 0 {
			return errors.New("a URL was given as a group: repeat its flag before each URL, or put a group of such a name after --")
		}
		raw := names.Unescape(arg)
		if !s.groups.wants(raw) {
			return fmt.Errorf("group %q is named, but --include-group or --exclude-group leaves it out", arg)
		}
		if !slices.Contains(s.named, raw) {
			s.named = append(s.named, raw)
		}
	}
	return nil
}

// checkPace refuses an interval that cannot fill the window, or is too short.
func (s *source) checkPace() error {
	switch {
	case s.interval < shortestInterval:
		return fmt.Errorf("%s is too short: use %s or more", origin(s.flags, "interval"), shortestInterval)
	case s.interval > s.settings.Window:
		return fmt.Errorf("%s (%s) is longer than %s (%s): a rate needs two measurements",
			origin(s.flags, "interval"), duration(&s.interval), origin(s.flags, "window"), duration(&s.settings.Window))
	default:
		return nil
	}
}

// fitPace moves whichever of the interval and the window was left at its default
// out of the other's way, for a command that keeps watching.
func (s *source) fitPace() error {
	const fewestRounds = 5
	if !s.flags.Changed("window") {
		s.settings.Window = max(s.settings.Window, fewestRounds*s.interval)
	} else if !s.flags.Changed("interval") {
		s.interval = max(min(s.interval, s.settings.Window/fewestRounds), shortestInterval)
	}
	return s.checkPace()
}

// connect returns a client, for a command that reads records or writes.
func (s *source) connect(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat([]kgo.Opt{kgo.SeedBrokers(s.brokers...), kgo.ClientID("headway")}, s.security.Options, opts)...)
}

// reach says why no broker can be connected to, in the monitor's words, or returns nil.
func (s *source) reach(ctx context.Context) error {
	if problem := kafkacluster.Reach(ctx, s.brokers, s.security.Options); problem != nil && ctx.Err() == nil {
		return unfinishedError{problemError(*problem)}
	}
	return nil
}

// connection is the words with which another command reaches the same clusters.
func (s *source) connection() (words []string) {
	if s.watchesQueues() {
		words = s.rabbitConnection()
	} else {
		if !s.brokersFromClient && (s.configFile == "" || typed(s.flags, "bootstrap-server")) {
			words = append(words, "-b", names.ShellQuote(strings.Join(s.brokers, ",")))
		}
		words = append(words, s.securityWords()...)
	}
	for _, name := range []string{"config", "cluster"} {
		// RabbitMQ's variable may hold a password, so it is not repeated, and a name that was given beside it stays there.
		besideURL := name == "cluster" && s.watchesQueues() && levelOf(s.flags, "rabbitmq") == environment && len(s.listed) == 0
		if s.flags.Changed(name) && !besideURL {
			words = append(words, "--"+name, names.ShellQuote(s.flags.Lookup(name).Value.String()))
		}
	}
	return words
}
