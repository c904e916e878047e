package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/headway/headway/internal/flagset"
	"github.com/headway/headway/internal/monitor/alert"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/metrics"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/serve"
	"github.com/headway/headway/internal/store"
	"github.com/headway/headway/internal/target"
)

const (
	defaultListen       = "127.0.0.1:9480"
	compatKafkaExporter = "kafka_exporter"
	compatBurrow        = "burrow"
)

// serveSettings are read afresh on each reload.
type serveSettings struct {
	targetFlags
	listen, webConfig   string
	externalURL, prefix string
	detail              metrics.Detail
	compat              []string
	alerts              alert.Config
	allowSilences       bool
	// receivers are those of alerts with their references filled in. The flags keep them as typed, for a reload.
	receivers  []alert.Receivers
	storeValue string
	store      store.Config
	getenv     func(string) string
}

func (a *app) serveCommand() *cobra.Command {
	var settings *serveSettings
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
		RunE: func(c *cobra.Command, args []string) error { return a.runServer(c.Context(), settings, args) },
	}
	settings = a.declareServe(flagset.For(command))
	return command
}

// serveKeys are the flags that a file may set. Every command but the relay allows those of serve, so that one file serves them all.
func serveKeys() []string { return new(app).declareServe(flagset.New()).flags.Keys() }

func (a *app) declareServe(flags *flagset.Set) *serveSettings {
	s := &serveSettings{detail: metrics.Partition, store: store.Config{Retention: store.DefaultRetention}, getenv: a.Getenv}
	s.targetFlags = a.declareTarget(flags, target.Command{
		Kafka: true, RabbitMQ: true, Groups: true, Topics: true, Serves: true, Window: assess.DefaultWindow, Interval: 10 * time.Second,
	})
	flags.StringVar(&s.listen, "listen", defaultListen, "`ADDR` to serve on; :PORT for every\ninterface")
	flags.StringVar(&s.externalURL, "external-url", "", "the `URL` at which people reach it, for\nlinks; its path is a prefix")
	flags.StringVar(&s.webConfig, "web-config", "", "Prometheus web configuration `file`, for\nTLS and passwords", flagset.Path)
	flags.BoolVar(&s.allowSilences, "allow-silences", false, "let the API and the dashboard add and\nend silences")
	flags.Var(flagset.Choice(&s.detail, metrics.Group, metrics.Topic, metrics.Partition), "metrics-detail",
		"finest `level`: group, topic or\npartition")
	flags.Var(flagset.Several(&s.compat, compatKafkaExporter, compatBurrow), "compat",
		"also answer as this `tool`:\nkafka_exporter or burrow; repeatable", flagset.Repeatable)
	flags.StringVar(&s.storeValue, "store", "",
		"`file` that keeps history and incidents,\na postgres:// URL that copies share, or\nmemory (default: in the state folder)",
		flagset.Path, flagset.OrOther)
	flags.Var(flagset.Duration(&s.store.Retention), "retention", "how long the past is kept")
	s.alerts.Receivers = alert.ReceiversByKind()
	for i, receivers := range s.alerts.Receivers {
		flags.ListVar(&s.alerts.Receivers[i].URLs, receivers.Kind.Name, receivers.Kind.Usage)
	}
	return s
}

func (a *app) runServer(ctx context.Context, first *serveSettings, args []string) error {
	input := first.input(args)
	if err := first.resolve(input); err != nil {
		return err
	}
	var hangups <-chan os.Signal
	if a.Hangups != nil {
		hangups = a.Hangups()
	}
	listener, err := listenOn(ctx, first.flags, first.listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	log := a.logger()
	server, err := serve.Start(ctx, listener, first.serverConfig(log), log)
	if err != nil {
		return err
	}
	err = server.Run(ctx, hangups, func() (serve.Config, error) {
		next, err := a.reread(first, input)
		if err != nil {
			return serve.Config{}, err
		}
		return next.serverConfig(log), nil
	})
	if err != nil {
		return unfinishedError{err}
	}
	return nil
}

// reread resolves the same flags and variables again, with the file as it is now.
func (a *app) reread(first *serveSettings, input target.Input) (*serveSettings, error) {
	next := a.declareServe(flagset.New())
	if err := next.flags.Apply(first.flags.Settings(flagset.Environment)...); err != nil {
		return nil, err
	}
	if err := next.resolve(input); err != nil {
		return nil, err
	}
	return next, next.target.CheckReload(first.target)
}

func (s *serveSettings) resolve(input target.Input) (err error) {
	s.target, err = s.resolver.Resolve(input)
	if err != nil {
		return err
	}
	if err := s.target.PaceForWatching(); err != nil {
		return err
	}
	s.alerts.Owners = s.target.Webhooks
	flags := s.flags
	for _, receivers := range s.alerts.Receivers {
		name := receivers.Kind.Name
		resolved := alert.Receivers{Kind: receivers.Kind, URLs: make([]string, len(receivers.URLs))}
		s.receivers = append(s.receivers, resolved)
		for i, typed := range receivers.URLs {
			if strings.Contains(strings.ReplaceAll(typed, " ", ""), ",http") {
				return fmt.Errorf("%s holds several URLs: repeat the flag, or write a list in the file", flags.Origin(name))
			}
			if resolved.URLs[i], err = s.resolver.ReceiverURL(typed); err != nil {
				return fmt.Errorf("%s: %w", flags.Origin(name), err)
			}
		}
	}
	if err := serve.CheckWebConfig(s.webConfig); err != nil {
		return fmt.Errorf("%s: %w", flags.Origin("web-config"), err)
	}
	if s.store.Place, err = store.Locate(s.storeValue, s.getenv); err != nil {
		return fmt.Errorf("%s: %w", flags.Origin("store"), err)
	}
	s.externalURL, s.prefix, err = serve.ParseExternalURL(s.externalURL)
	if err != nil {
		return fmt.Errorf("%s: %w", flags.Origin("external-url"), err)
	}
	return nil
}

func (s *serveSettings) serverConfig(log *slog.Logger) serve.Config {
	kafkaExporter := slices.Contains(s.compat, compatKafkaExporter)
	server := serve.Config{
		Listen: s.listen, WebConfig: s.webConfig, ExternalURL: s.externalURL, Prefix: s.prefix, Store: s.store,
		Metrics:  metrics.Options{Detail: s.detail, KafkaExporter: kafkaExporter, Version: version()},
		Alerts:   s.alerts,
		Warnings: s.target.Warnings(),
	}
	server.AllowSilences = s.allowSilences
	server.Alerts.Receivers = s.receivers
	server.Burrow.Enabled = slices.Contains(s.compat, compatBurrow)
	warnOfUnusedRules := s.target.WarnOfUnusedRules(log)
	for _, cluster := range s.target.Clusters {
		cluster.RecallPast = true
		cluster.Inventory = kafkaExporter || server.Burrow.Enabled
		if _, isKafka := cluster.Broker.(target.Kafka); isKafka {
			server.Burrow.Clusters = append(server.Burrow.Clusters, cluster.Name)
		}
		server.Clusters = append(server.Clusters, serve.Cluster{
			Name: cluster.Name, Interval: cluster.Interval, Settings: cluster.Settings, Source: cluster.Query,
			Address:    strings.Join(slices.Sorted(slices.Values(cluster.Broker.Addresses())), ","),
			AfterRound: func(r *report.Report) { warnOfUnusedRules(cluster.Name, r) },
		})
	}
	return server
}
