package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/headway/headway/internal/deadletter/dlq"
	"github.com/headway/headway/internal/monitor"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/observe/kafka"
	"github.com/headway/headway/internal/monitor/observe/rabbitmq"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/names"
	"github.com/headway/headway/internal/serve"
)

// session is a monitor for each cluster of a source.
type session struct {
	source    *source
	observers []filteredObserver
	monitors  []*monitor.Monitor
}

// wantsGroup leaves out the groups that only hold a replay's progress, and would
// pass for dead consumers, unless they are asked for.
func (s *source) wantsGroup(raw string) bool {
	askedFor := len(s.named)+len(s.groups.include) > 0
	return s.wantsName(raw) && (askedFor || !strings.HasPrefix(raw, dlq.GroupPrefix))
}

// wantsName filters groups and queues. It also tries the entries under groups, so that each knows whether it is of any use.
func (s *source) wantsName(raw string) bool {
	if !s.groups.wants(raw) {
		return false
	}
	for _, rule := range s.rules {
		rule.match.match(raw)
	}
	return true
}

// observerConfig is for one cluster. A command that goes on watching recalls the
// past, to tell when input changed.
func (s *source) observerConfig(recallPast bool) kafka.Config {
	return kafka.Config{
		Cluster:       s.name(),
		Brokers:       s.brokers,
		ClientOptions: s.security.Options,
		Groups:        s.named,
		WantGroup:     s.wantsGroup,
		WantTopic:     s.topics.predicate(),
		GroupScope:    s.groups.scope(),
		TopicScope:    s.topics.scope(),
		DescribeOnly:  s.describeOnly,
		RecallPast:    recallPast,
		ReadCommitted: s.settings.Isolation == assess.ReadCommitted,
		MaxProbes:     s.maxProbes,
	}
}

func (s *source) queuesConfig() rabbitmq.Config {
	config := rabbitmq.Config{Cluster: s.name(), Address: s.rabbit.address, Queues: s.named, Want: s.wantsName}
	if scope := s.groups.scope(); len(scope.Prefixes) == 0 {
		config.Spelt = scope.Names
	}
	return config
}

func (s *source) open(recallPast bool) (*session, error) {
	opened := &session{source: s}
	for _, cluster := range s.each() {
		observer, err := cluster.observe(cluster.observerConfig(recallPast))
		if err != nil {
			opened.Close()
			return nil, err
		}
		settings := cluster.settings
		settings.Window = s.settings.Window // One pace for all.
		opened.observers = append(opened.observers, observer)
		opened.monitors = append(opened.monitors, monitor.New(observer, settings))
	}
	return opened, nil
}

func (s *session) Close() {
	for _, observer := range s.observers {
		observer.Close()
	}
}

// round returns nil if ctx ended first: a round that was cut short would blame
// the cluster for it.
func (s *session) round(ctx context.Context) *report.Report {
	clusters, reports := make([]string, len(s.monitors)), make([]*report.Report, len(s.monitors))
	var rounds sync.WaitGroup
	for i, m := range s.monitors {
		clusters[i] = s.observers[i].source.name()
		rounds.Go(func() { reports[i] = m.Round(ctx) })
	}
	if rounds.Wait(); ctx.Err() != nil {
		return nil
	}
	merged := report.Merge(clusters, reports)
	missing := func(raw string) bool {
		return !slices.ContainsFunc(merged.Groups, func(g report.Group) bool { return g.Name == names.Escape(raw) })
	}
	if len(reports) > 1 && len(merged.Groups) > 0 && !slices.ContainsFunc(s.source.named, missing) {
		// What was asked for need not be in every cluster.
		merged.Problems = slices.DeleteFunc(merged.Problems, func(p report.Problem) bool { return p.Kind == report.NotFound })
	}
	return merged
}

func (s *session) peek(ctx context.Context, r *report.Report) {
	for _, observer := range s.observers {
		if records, isKafka := observer.Observer.(*kafka.Observer); isKafka {
			monitor.AddPeeks(ctx, r, records)
		}
	}
}

// labelled puts the cluster before each name, for a terminal that shows several.
func (s *source) labelled(r *report.Report) *report.Report {
	if s.clusters == nil {
		return r
	}
	shown := *r
	shown.Groups = slices.Clone(r.Groups)
	for i := range shown.Groups {
		shown.Groups[i].Name = r.Groups[i].Cluster + ":" + r.Groups[i].Name
	}
	return &shown
}

// filteredObserver keeps a mistyped filter from passing for a healthy cluster.
type filteredObserver struct {
	serve.Observer
	source *source
}

func (s *source) observe(config kafka.Config) (filteredObserver, error) {
	if s.watchesQueues() {
		return filteredObserver{rabbitmq.New(s.queuesConfig()), s}, nil
	}
	observer, err := kafka.New(config)
	return filteredObserver{observer, s}, err
}

func (o filteredObserver) Observe(ctx context.Context) *snapshot.Snapshot {
	snap := o.Observer.Observe(ctx)
	snap.Problems = append(snap.Problems, o.source.filterProblems(snap)...)
	return snap
}

func (s *source) filterProblems(snap *snapshot.Snapshot) (problems []report.Problem) {
	empty := len(snap.Groups)+len(snap.Queues) == 0
	if empty && len(snap.Problems) > 0 {
		return nil // There were no names to match.
	}
	for _, kind := range []struct {
		noun string
		*filter
	}{{"group", &s.groups}, {"topic", &s.topics}} {
		for _, typed := range kind.include.unmatched() {
			problems = append(problems, report.Problem{
				Kind:    report.NotFound,
				Message: fmt.Sprintf("%s %s matches no %s in use", origin(s.flags, "include-"+kind.noun), names.ShellQuote(typed), kind.noun),
				Fix:     "A pattern must match a whole name, as 'shop-*' or 'shop-.*' does. For several patterns, repeat the flag.",
			})
		}
		if len(problems) > 0 {
			return problems // With no groups, the topics were never tried.
		}
	}
	if empty && (s.groups.predicate() != nil || s.topics.predicate() != nil) {
		return []report.Problem{{Kind: report.NotFound, Message: "the filters leave no group to measure", Fix: "Loosen the --include and --exclude flags."}}
	}
	return nil
}
