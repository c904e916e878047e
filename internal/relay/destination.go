package relay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/consume/failure"
)

// mostFailing bounds the records whose last failure a destination remembers.
const mostFailing = 10_000

// A destination is where one route leads.
type destination struct {
	*targets
	successes atomic.Uint64

	failingMu sync.Mutex
	// failing has the number of successes at each record's last failure.
	failing map[place]uint64
	// ownSuccesses take the place of successes for each tenant that has failed.
	ownSuccesses map[tenant]uint64
}

// destinations are by topic. That of the empty name takes the topics that have no route.
type destinations map[string]*destination

func newDestinations(config *Config) (destinations, error) {
	typed := map[string][]string{}
	maps.Copy(typed, config.Routes)
	if len(config.Targets) > 0 || len(typed) == 0 {
		typed[""] = config.Targets
	}
	all := destinations{}
	for _, topic := range slices.Sorted(maps.Keys(typed)) {
		targets, err := newTargets(typed[topic], config.Connections)
		switch {
		case err != nil && topic != "":
			return nil, fmt.Errorf("the route of %s: %w", topic, err)
		case err != nil:
			return nil, err
		}
		all[topic] = &destination{targets: targets, failing: map[place]uint64{}, ownSuccesses: map[tenant]uint64{}}
	}
	return all, nil
}

// of is nil for a topic that has nowhere to go.
func (ds destinations) of(topic string) *destination {
	if d := ds[topic]; d != nil {
		return d
	}
	return ds[""]
}

func (ds destinations) secrets() (secrets []string) {
	for _, d := range ds {
		secrets = append(secrets, d.secrets()...)
	}
	return secrets
}

// probe returns why each destination that takes no connection does not.
func (ds destinations) probe(ctx context.Context) (failures []error) {
	for _, d := range ds {
		if err := d.probe(ctx); err != nil {
			failures = append(failures, err)
		}
	}
	return failures
}

// weigh keeps an unknown failure from counting against a record unless its tenant has had a success on its route since
// its last one. The runtime would take any route's success for proof, and so dead-letter what a broken service was sent.
func (ds destinations) weigh(record *headway.Record, who tenant, err error) error {
	d := ds.of(record.Topic)
	if len(ds) == 1 || d == nil {
		return err
	}
	if err == nil {
		d.successes.Add(1)
		if record.Attempt == 1 && who == noTenant {
			return nil
		}
	}
	at := place{record.Topic, record.Partition, record.Offset}
	d.failingMu.Lock()
	defer d.failingMu.Unlock()
	if _, failed := d.ownSuccesses[who]; failed && err == nil {
		d.ownSuccesses[who]++
	}
	before, known := d.failing[at]
	delete(d.failing, at)
	if err == nil || failure.Classify(err).Kind != failure.Unknown {
		return err
	}
	if max(len(d.failing), len(d.ownSuccesses)) >= mostFailing { // Nobody tells us of those that were dead-lettered.
		clear(d.failing)
		clear(d.ownSuccesses)
	}
	now := d.successes.Load()
	if who != noTenant {
		now = d.ownSuccesses[who]
		d.ownSuccesses[who] = now
	}
	d.failing[at] = now
	if now > before && (known || record.Attempt == 1) {
		return err
	}
	return notCounted(err)
}

func notCounted(err error) error {
	return &failure.Error{Failure: failure.Failure{Kind: failure.Unknown, NotCounted: true}, Err: err}
}

var errNoRoute = errors.New("the record's topic has no --route, and there is no --to")
