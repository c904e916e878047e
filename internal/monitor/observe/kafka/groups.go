package kafka

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/headway/headway/internal/backoff"
	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

const (
	// retryWait lets a leader or a coordinator finish moving.
	retryWait = 200 * time.Millisecond
	// pipelineDepth is how many single-group requests an old broker gets at once.
	pipelineDepth = 16
	// consumerProtocol is the protocol type of classic groups that consume.
	consumerProtocol = "consumer"
)

// group is a group while it is being read.
type group struct {
	snapshot.Group
	named       bool
	coordinator *cluster.Broker
	protocol    string
	err         error // Behind Problem.

	// absent says that no describe call knows the group. It may have commits even so.
	absent   bool
	assigned []assignment
	// subscribed is nil unless the members are settled and all their topics known.
	subscribed map[string]bool
	// filtered says that the topic filter took positions away.
	filtered bool
	// only, when set, are the commits to ask for.
	only []topicPartitions
}

type assignment struct {
	topic      string
	topicID    [16]byte
	partitions []int32
	owner      string
}

func (g *group) fail(err error) { g.err, g.Problem = err, groupProblem(g.Name, err) }

// missing reports whether the coordinator has no trace of the group.
func (g *group) missing() bool {
	return g.Problem == nil && g.absent && len(g.Positions) == 0 && !g.filtered
}

// coordinatesOnly reports whether the group only coordinates, as Connect workers do.
func (g *group) coordinatesOnly() bool {
	return g.Kind == report.Classic && g.protocol != "" && g.protocol != consumerProtocol
}

// listing is what the brokers say when asked for all their groups.
type listing struct {
	groups   map[string]*group
	problems []report.Problem
	// failures are the problems by broker.
	failures map[*cluster.Broker]*report.Problem
}

// readGroups returns the groups for the snapshot, with their commits, and gives it
// the problems that belong to none of them.
func (o *Observer) readGroups(ctx context.Context, snap *snapshot.Snapshot) []*group {
	listed, groups := o.listAndInspect(ctx)
	if o.checkVisibility(ctx, listed, groups) {
		listed, groups = o.listAndInspect(ctx)
	}
	if len(o.config.Groups) == 0 { // Otherwise a failed listing hides nothing.
		snap.Problems = listed.problems
		if o.hiddenGroups.problem != nil {
			snap.Problems = addProblem(snap.Problems, o.hiddenGroups.problem)
		}
	}

	// A cluster that never had a group has no coordinators yet.
	unused := sync.OnceValue(func() bool {
		return len(listed.groups)+len(listed.problems) == 0 && !coordinatorsAreDown(o.readLayout(ctx, []string{offsetsTopic}))
	})
	return lists.Filter(groups, func(g *group) bool {
		_, known := o.groups[g.Name]
		if known && g.missing() { // A coordinator that cannot list its groups does not prove a deletion.
			g.Problem = listed.failures[g.coordinator]
		}
		empty := len(g.Positions)+len(g.Subscribed) == 0
		switch {
		case g.missing() || !known && errors.Is(g.err, kerr.CoordinatorNotAvailable) && unused():
			if g.named {
				snap.Problems = append(snap.Problems, *groupNotFound(g.Name, slices.Collect(maps.Keys(listed.groups))))
			}
			return false
		case !g.named && empty && (g.filtered && !o.mayHideCommits(g) || g.coordinatesOnly() && (g.Problem == nil || !known)):
			return false
		case g.Problem != nil:
			g.Group = snapshot.Group{Name: g.Name, Kind: g.Kind, Problem: g.Problem}
		}
		return true
	})
}

func (o *Observer) mayHideCommits(g *group) bool {
	return o.hiddenTopics.problem != nil && o.topicsUnnamed(g)
}

// publishGroups puts the groups into the snapshot, and remembers them.
func (o *Observer) publishGroups(snap *snapshot.Snapshot, groups []*group) {
	o.commitsMayBeHidden = false
	snap.Groups = slices.Grow(snap.Groups, len(groups))
	for _, g := range groups {
		if o.mayHideCommits(g) {
			g.Gaps = addProblem(g.Gaps, o.hiddenTopics.problem)
			o.commitsMayBeHidden = true
		}
		g.Named = g.named
		snap.Groups = append(snap.Groups, g.Group)
	}
	o.rememberGroups(groups)
}

// listAndInspect lists the groups, and reads those that are watched.
func (o *Observer) listAndInspect(ctx context.Context) (listing, []*group) {
	listed := o.listGroups(ctx)
	groups := o.watchedGroups(listed)
	o.inspect(ctx, groups)

	// A coordinator that is moving or loading is usually ready a moment later.
	// One that has just taken over can even deny all knowledge of a group.
	var again []*group
	for _, g := range groups {
		if _, known := o.groups[g.Name]; kerr.IsRetriable(g.err) || known && g.missing() {
			*g = group{Group: snapshot.Group{Name: g.Name, Kind: g.Kind}, named: g.named, protocol: g.protocol}
			again = append(again, g)
		}
	}
	if len(again) > 0 {
		backoff.Sleep(ctx, retryWait)
		o.inspect(ctx, again)
	}
	return listed, groups
}

// listGroups asks every broker, since each lists only the groups that it coordinates.
func (o *Observer) listGroups(ctx context.Context) listing {
	brokers := o.cluster.Brokers()
	responses := make([]*kmsg.ListGroupsResponse, len(brokers))
	errs := make([]error, len(brokers))
	var all sync.WaitGroup
	for i, b := range brokers {
		all.Go(func() {
			responses[i], errs[i] = cluster.Ask[*kmsg.ListGroupsResponse](ctx, b.Core(), kmsg.NewPtrListGroupsRequest())
		})
	}
	all.Wait()

	result := listing{groups: map[string]*group{}, failures: map[*cluster.Broker]*report.Problem{}}
	fail := func(b *cluster.Broker, problem *report.Problem) {
		result.problems = addProblem(result.problems, problem)
		result.failures[b] = problem
	}
	for i, b := range brokers {
		if errs[i] != nil {
			fail(b, cluster.RequestProblem(b, "the list of groups", errs[i]))
			continue
		}
		if err := kerr.ErrorForCode(responses[i].ErrorCode); errors.Is(err, kerr.ClusterAuthorizationFailed) {
			result.problems = addProblem(result.problems, listingDenied())
		} else if err != nil {
			fail(b, cluster.ReadProblem("the list of groups", err))
		}
		for _, listed := range responses[i].Groups {
			kind := cmp.Or(report.Kind(strings.ToLower(listed.GroupType)), report.Classic)
			result.groups[listed.Group] = &group{
				Group: snapshot.Group{Name: listed.Group, Kind: kind}, coordinator: b, protocol: listed.ProtocolType,
			}
		}
	}
	return result
}

// watchedGroups returns the groups to read, in order of name. Named and
// remembered ones are among them even when no broker lists them.
func (o *Observer) watchedGroups(listed listing) []*group {
	wanted := slices.Clone(o.config.Groups)
	named := len(wanted) > 0
	if !named {
		wanted = slices.AppendSeq(slices.Collect(maps.Keys(listed.groups)), maps.Keys(o.groups))
	}
	slices.Sort(wanted)
	var groups []*group
	for _, name := range slices.Compact(wanted) {
		if !o.config.WantGroup(name) {
			continue
		}
		g := listed.groups[name]
		if g == nil {
			g = &group{Group: snapshot.Group{Name: name, Kind: cmp.Or(o.groups[name].kind, report.Classic)}}
		}
		g.named = named
		groups = append(groups, g)
	}
	return groups
}

// inspect describes the groups and reads their commits, at their coordinators.
func (o *Observer) inspect(ctx context.Context, groups []*group) {
	o.findCoordinators(ctx, lists.Filter(groups, func(g *group) bool { return g.coordinator == nil }))
	work := map[*cluster.Broker][]*group{}
	for _, g := range groups {
		if g.Problem == nil {
			work[g.coordinator] = append(work[g.coordinator], g)
		}
	}
	inParallel(work, func(b *cluster.Broker, groups []*group) {
		for batch := range slices.Chunk(groups, cluster.GroupsPerRequest) {
			describe(ctx, b, batch)
			readCommits(ctx, b, batch)
			o.readVanished(ctx, b, batch)
		}
		for _, g := range groups {
			g.joinPositions(o.config.WantTopic)
		}
	})
}

func (o *Observer) findCoordinators(ctx context.Context, groups []*group) {
	const firstBatchVersion = 4
	batchOrEach(groups, func(groups []*group) bool {
		request := kmsg.NewPtrFindCoordinatorRequest()
		request.CoordinatorKey, request.CoordinatorKeys = groups[0].Name, namesOf(groups)
		response, err := cluster.AskAny[*kmsg.FindCoordinatorResponse](ctx, o.cluster, cluster.Core, request)
		if err != nil {
			for _, g := range groups {
				g.fail(err)
			}
			return true
		}
		batched := response.Version >= firstBatchVersion
		if !batched {
			groups = groups[:1]
			response.Coordinators = []kmsg.FindCoordinatorResponseCoordinator{
				{Key: groups[0].Name, NodeID: response.NodeID, ErrorCode: response.ErrorCode},
			}
		}
		eachAnswer(groups, response.Coordinators,
			func(c *kmsg.FindCoordinatorResponseCoordinator) (string, int16) { return c.Key, c.ErrorCode },
			func(g *group, c *kmsg.FindCoordinatorResponseCoordinator) {
				g.coordinator = o.cluster.Broker(c.NodeID)
				if g.coordinator == nil {
					g.fail(kerr.CoordinatorNotAvailable)
				}
			})
		return batched
	})
}

// batchOrEach calls request for all the groups. If that reports that the broker
// is too old for batches and answered only for the first, the rest go singly.
func batchOrEach(groups []*group, request func([]*group) (batched bool)) {
	if len(groups) == 0 || request(groups) {
		return
	}
	var rest errgroup.Group
	rest.SetLimit(pipelineDepth)
	for single := range slices.Chunk(groups[1:], 1) {
		rest.Go(func() error { request(single); return nil })
	}
	_ = rest.Wait() // Failures are recorded in the groups.
}

// eachAnswer hands each group its part of a response. A group whose part is an
// error, or is missing, fails.
func eachAnswer[A any](groups []*group, answers []A, head func(*A) (name string, code int16), use func(*group, *A)) {
	byName := make(map[string]*A, len(answers))
	for i := range answers {
		name, _ := head(&answers[i])
		byName[name] = &answers[i]
	}
	for _, g := range groups {
		answer := byName[g.Name]
		if answer == nil {
			g.fail(cluster.ErrUnanswered)
			continue
		}
		switch _, code := head(answer); code {
		case 0:
			use(g, answer)
		case kerr.GroupIDNotFound.Code:
			g.absent = true
		default:
			g.fail(kerr.ErrorForCode(code))
		}
	}
}

// failAll records that a request about the groups got no answer from b.
func failAll(groups []*group, b *cluster.Broker, err error) {
	for _, g := range groups {
		g.err, g.Problem = err, cluster.RequestProblem(b, "group "+g.Name, err)
	}
}

func namesOf(groups []*group) []string {
	names := make([]string, len(groups))
	for i, g := range groups {
		names[i] = g.Name
	}
	return names
}

// addProblem appends a problem that is not there yet.
func addProblem(problems []report.Problem, problem *report.Problem) []report.Problem {
	if slices.Contains(problems, *problem) {
		return problems
	}
	return append(problems, *problem)
}
