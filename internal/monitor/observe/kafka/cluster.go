package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/monitor/report"
)

const clientID = "headway"

const (
	dialTimeout    = 4 * time.Second
	requestTimeout = 5 * time.Second
	// connectTimeout covers all of a round's attempts to reach the cluster.
	connectTimeout = 7 * time.Second
	// stragglerWait is how long a broker may take beyond the first that answered.
	stragglerWait = 2 * time.Second
	// recoveryWait is how long a round waits to see whether a failed broker is back.
	recoveryWait = 200 * time.Millisecond
	// retryWait lets a leader or a coordinator finish moving.
	retryWait = 200 * time.Millisecond
)

// A lane is one of the connections to a broker. A broker answers in order on
// each connection, so requests that may be slow are kept out of each other's way.
type lane int

const (
	coreLane   lane = iota // Groups, commits and ends.
	extrasLane             // Settings and log folders.
	probeLane              // Searches by time, and fetches.
	remoteLane             // The same on tiered topics.
	lanes
)

var laneTimeouts = [lanes]time.Duration{requestTimeout, 3 * time.Second, requestTimeout, 2 * time.Second}

type broker struct {
	id      int32
	address string
	links   [lanes]*link
	// listOffsetsVersion is the one that it last spoke.
	listOffsetsVersion int16
}

func (b *broker) core() *link { return b.links[coreLane] }

// cluster knows the brokers and which of them answer. Every link is a seed of
// the one client: the client then never picks a broker by itself, and so never
// waits on one that we know to be dead.
type cluster struct {
	client    *kgo.Client
	logins    *logins
	bootstrap []string
	seeds     []*link
	brokers   []*broker // Ordered by ID.
	// dark says that not even a bootstrap address answered in the last round.
	dark bool
	// metadataVersion is that of the last greeting.
	metadataVersion int16
	// id is the cluster's own, as of the last greeting that gave one.
	id        string
	greetings sync.WaitGroup
}

func newCluster(bootstrap []string, options []kgo.Opt) (*cluster, error) {
	if len(bootstrap) == 0 {
		return nil, errors.New("no bootstrap server is given")
	}
	defaults := []kgo.Opt{
		kgo.ClientID(clientID),
		kgo.DialTimeout(dialTimeout),
		kgo.RequestTimeoutOverhead(requestTimeout + time.Second),
		kgo.ConnIdleTimeout(2 * time.Minute),
		kgo.DisableClientMetrics(),
	}
	client, logins, err := newClient(slices.Concat(defaults, options, []kgo.Opt{kgo.SeedBrokers(bootstrap...)}))
	if err != nil {
		return nil, fmt.Errorf("set up the Kafka client: %w", err)
	}
	c := &cluster{client: client, logins: logins, bootstrap: slices.Clone(bootstrap)}
	c.attach(nil)
	return c, nil
}

// Reach returns the reason why no broker can be connected to, or nil.
func Reach(ctx context.Context, bootstrap []string, options []kgo.Opt) *report.Problem {
	c, err := newCluster(bootstrap, options)
	if err != nil {
		return failed("the cluster's list of brokers", err)
	}
	defer c.close()
	return c.connect(ctx)
}

func (c *cluster) close() {
	c.client.Close()
	c.greetings.Wait()
}

// connect finds out which brokers exist and answer. It returns a problem when none does.
func (c *cluster) connect(ctx context.Context) *report.Problem {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout+2*c.logins.allowance()) // To a seed, and then to the brokers.
	defer cancel()

	metadata := c.greet(ctx, c.coreLinks(), stragglerWait)
	if metadata == nil {
		if metadata = c.greet(ctx, c.seeds, 0); metadata == nil {
			c.dark = true
			return bootstrapProblem(c.seeds)
		}
		if c.dark { // The brokers' failures date from the outage.
			c.brokers = nil
		}
	}
	c.dark = false
	c.metadataVersion = metadata.Version
	if metadata.ClusterID != nil {
		c.id = *metadata.ClusterID
	}

	changed, err := c.adopt(metadata.Brokers)
	if err != nil {
		return failed("the cluster's list of brokers", err)
	}
	if changed {
		c.greet(ctx, c.coreLinks(), stragglerWait)
	}
	if len(c.reachable()) == 0 {
		return advertisedProblem(c.brokers[0])
	}
	return nil
}

// greet greets the links that are due, all at once, and returns the first
// answer. Links that are believed to work get grace beyond that answer; those
// known to fail get only a moment. Late greetings finish in the background.
func (c *cluster) greet(ctx context.Context, links []*link, grace time.Duration) *kmsg.MetadataResponse {
	type reply struct {
		metadata *kmsg.MetadataResponse
		trusted  bool
	}
	replies := make(chan reply, len(links))
	pending := map[bool]int{} // By whether the link is trusted.
	for _, l := range links {
		if due, trusted := l.beginGreeting(); due {
			pending[trusted]++
			c.greetings.Go(func() { replies <- reply{l.greet(c.client.Context(), trusted), trusted} })
		}
		defer l.giveUpWaiting()
	}

	var first *kmsg.MetadataResponse
	var graceOver <-chan time.Time
	momentOver := time.After(recoveryWait)
	for pending[true] > 0 || pending[false] > 0 {
		select {
		case r := <-replies:
			pending[r.trusted]--
			if first == nil && r.metadata != nil {
				first, graceOver = r.metadata, time.After(grace)
			}
		case <-momentOver:
			pending[false] = 0
		case <-graceOver:
			return first
		case <-ctx.Done():
			return first
		}
	}
	return first
}

// adopt takes over a list of brokers and reports whether it is a new one.
func (c *cluster) adopt(listed []kmsg.MetadataResponseBroker) (bool, error) {
	brokers := make([]*broker, len(listed))
	for i, b := range listed {
		brokers[i] = &broker{id: b.NodeID, address: net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))}
	}
	slices.SortFunc(brokers, func(a, b *broker) int { return cmp.Compare(a.id, b.id) })
	if slices.EqualFunc(brokers, c.brokers, func(a, b *broker) bool { return a.id == b.id && a.address == b.address }) {
		return false, nil
	}
	addresses := slices.Clone(c.bootstrap)
	for _, b := range brokers {
		addresses = append(addresses, slices.Repeat([]string{b.address}, int(lanes))...)
	}
	if err := c.client.UpdateSeedBrokers(addresses...); err != nil {
		return false, err
	}
	c.attach(brokers)
	return true, nil
}

// attach makes a link of each of the client's seeds, in the order that adopt
// gave them. A broker that has not moved keeps its health.
func (c *cluster) attach(brokers []*broker) {
	handles := c.client.SeedBrokers()
	next := func(address string, use lane) *link {
		l := &link{address: address, handle: handles[0], logins: c.logins, timeout: laneTimeouts[use], greeted: use == coreLane}
		handles = handles[1:]
		return l
	}
	c.seeds = nil
	for _, address := range c.bootstrap {
		c.seeds = append(c.seeds, next(address, coreLane))
	}
	for _, b := range brokers {
		old := c.broker(b.id)
		for use := range lanes {
			b.links[use] = next(b.address, use)
			if old != nil && old.address == b.address {
				b.links[use].health = old.links[use].state()
			}
		}
	}
	c.brokers = brokers
}

// broker returns nil for an ID that the cluster did not list.
func (c *cluster) broker(id int32) *broker {
	i, found := slices.BinarySearchFunc(c.brokers, id, func(b *broker, id int32) int { return cmp.Compare(b.id, id) })
	if !found {
		return nil
	}
	return c.brokers[i]
}

func (c *cluster) coreLinks() []*link {
	links := make([]*link, len(c.brokers))
	for i, b := range c.brokers {
		links[i] = b.core()
	}
	return links
}

func (c *cluster) reachable() []*broker {
	return slices.DeleteFunc(slices.Clone(c.brokers), func(b *broker) bool { return b.core().failure() != nil })
}

// askAny sends a request that any broker can answer, to a second one if need be.
func askAny[R kmsg.Response](ctx context.Context, c *cluster, use lane, request kmsg.Request) (R, error) {
	var response R
	err := errSilent
	candidates := slices.DeleteFunc(c.reachable(), func(b *broker) bool { return b.links[use].failure() != nil })
	for _, b := range candidates[:min(2, len(candidates))] {
		if response, err = ask[R](ctx, b.links[use], request); err == nil {
			break
		}
	}
	return response, err
}

// inParallel does each key's work at the same time and waits for all of it.
func inParallel[K comparable, V any](work map[K]V, do func(K, V)) {
	var all sync.WaitGroup
	for key, value := range work {
		all.Go(func() { do(key, value) })
	}
	all.Wait()
}
