package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/headway/headway/internal/monitor/alert"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/metrics"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/serve"
)

const (
	defaultListen       = "127.0.0.1:9480"
	defaultProbes       = 100
	compatKafkaExporter = "kafka_exporter"
)

// serveSettings are read afresh on each reload.
type serveSettings struct {
	source              source
	listen, webConfig   string
	externalURL, prefix string
	detail              metrics.Detail
	compat              string
	alerts              alert.Config
}

func (a *app) serveCommand() *cobra.Command {
	settings := &serveSettings{source: source{getenv: a.Getenv}}
	command := &cobra.Command{
		Use:   "serve [GROUP...]",
		Short: "Run the dashboard, API, metrics and alerts",
		Long: `Watch every group of one or more clusters, and serve a dashboard, an API and
Prometheus metrics. Send alerts to Alertmanager or to a webhook such as Slack's.

Every flag is also a key of the --config file, which adds several clusters and
objectives per group. SIGHUP reloads it; a bad file changes nothing.`,
		Example: `  headway serve -b kafka:9092
  headway serve -b kafka:9092 --listen :9480 --compat kafka_exporter
  headway serve --config headway.yaml --alertmanager http://alertmanager:9093`,
		RunE: func(c *cobra.Command, args []string) error {
			if err := settings.resolve(args); err != nil {
				return err
			}
			return a.runServer(c.Context(), settings)
		},
	}
	settings.addFlags(command.Flags())
	return command
}

// addServingFlags adds the flags that each cluster of serve can have its own of.
func (s *source) addServingFlags(flags *pflag.FlagSet) {
	s.serving, s.interval, s.settings.Window = true, 10*time.Second, assess.DefaultWindow
	s.addFlags(flags)
	flags.IntVar(&s.maxProbes, "max-probes", defaultProbes, "most `requests` a round to date\ncommits")
}

func (s *serveSettings) addFlags(flags *pflag.FlagSet) {
	s.detail = metrics.Partition
	s.source.addServingFlags(flags)
	flags.StringVar(&s.listen, "listen", defaultListen, "`ADDR` to serve on; :PORT for every\ninterface")
	flags.StringVar(&s.externalURL, "external-url", "", "the `URL` at which people reach it, for\nlinks; its path is a prefix")
	flags.StringVar(&s.webConfig, "web-config", "", "Prometheus web configuration `file`, for\nTLS and passwords")
	_ = cobra.MarkFlagFilename(flags, "web-config")
	flags.Var(choice(&s.detail, metrics.Group, metrics.Topic, metrics.Partition), "metrics-detail", "finest `level`: group, topic or\npartition")
	flags.Var(choice(&s.compat, compatKafkaExporter), "compat", "add this `tool`'s metrics: kafka_exporter")
	s.alerts.Receivers = alert.ReceiversByKind()
	for i, receivers := range s.alerts.Receivers {
		flags.StringArrayVar(&s.alerts.Receivers[i].URLs, receivers.Kind.Name, nil, receivers.Kind.Usage)
	}
}

// rereadServeSettings reads the same command line again, with the file as it is now.
func (a *app) rereadServeSettings() (*serveSettings, error) {
	root := new(app).rootCommand()
	_, args, err := root.Find(a.Args[1:])
	if err != nil {
		return nil, err
	}
	settings, flags := &serveSettings{source: source{getenv: a.Getenv}}, pflag.NewFlagSet("serve", pflag.ContinueOnError)
	settings.addFlags(flags)
	flags.AddFlagSet(root.PersistentFlags())
	if err := cmp.Or(flags.Parse(args), readEnvironment(flags, a.Getenv)); err != nil {
		return nil, err
	}
	return settings, settings.resolve(flags.Args())
}

func (s *serveSettings) resolve(args []string) error {
	if err := s.source.resolve(args); err != nil {
		return err
	}
	flags := s.source.flags
	for _, cluster := range s.source.each() {
		if cluster.maxProbes < 1 {
			return fmt.Errorf("%s must be 1 or more", origin(cluster.flags, "max-probes"))
		}
		if err := cluster.fitPace(); err != nil {
			return err
		}
	}
	for _, receivers := range s.alerts.Receivers {
		name := receivers.Kind.Name
		for _, receiver := range receivers.URLs {
			if strings.Contains(strings.ReplaceAll(receiver, " ", ""), ",http") {
				return fmt.Errorf("%s holds several URLs: repeat the flag, or write a list in the file", origin(flags, name))
			}
			if err := alert.CheckURL(receiver); err != nil {
				return fmt.Errorf("%s: %w", origin(flags, name), err)
			}
		}
	}
	if err := serve.CheckWebConfig(s.webConfig); err != nil {
		return fmt.Errorf("%s: %w", origin(flags, "web-config"), err)
	}
	if err := s.readExternalURL(); err != nil {
		return fmt.Errorf("%s: %w", origin(flags, "external-url"), err)
	}
	return nil
}

func (s *serveSettings) readExternalURL() error {
	if s.externalURL = strings.TrimRight(strings.TrimSpace(s.externalURL), "/"); s.externalURL == "" {
		return nil
	}
	parsed, err := url.Parse(s.externalURL)
	if err != nil || !slices.Contains([]string{"http", "https"}, parsed.Scheme) || parsed.Host == "" || parsed.User != nil || strings.ContainsAny(s.externalURL, "?#") {
		return errors.New("write a URL with no password or query, such as https://ops.example.com/headway")
	}
	s.prefix = parsed.Path
	return nil
}

func (s *serveSettings) clusters(log *slog.Logger) (clusters []serve.Cluster) {
	idle := &idleRuleLog{source: &s.source, log: log, seen: map[string]bool{}}
	for _, c := range s.source.each() {
		config := c.observerConfig(true)
		config.Inventory = s.compat == compatKafkaExporter
		clusters = append(clusters, serve.Cluster{
			Name: c.name(), Interval: c.interval, Settings: c.settings,
			Identity: fmt.Sprintf("%q %v", [][]string{
				c.brokers, c.named, c.groups.include.each(), c.groups.exclude.each(), c.topics.include.each(), c.topics.exclude.each(),
			}, []any{config.DescribeOnly, config.ReadCommitted, config.MaxProbes, config.Inventory, c.rabbit.identity(), c.security.Identity}),
			Open:       func() (serve.Observer, error) { return c.observe(config) },
			AfterRound: func(r *report.Report) { idle.afterRound(c.name(), r) },
		})
	}
	return clusters
}
