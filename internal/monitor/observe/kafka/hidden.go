package kafka

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/kafkaconn/acl"
	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// longestBlindWait is the most time between two tries of a right that a verdict waits for.
const longestBlindWait = time.Minute

// blindSpot is what the brokers may be leaving out of their answers in silence.
type blindSpot struct {
	// problem is nil when nothing is hidden.
	problem  *report.Problem
	answered bool
	refusal  refusal
	// visible is how much was to be seen at the last try.
	visible int
}

// update tries the rights again, and reports whether a denial has ended. A right
// that is held is tried in each round. A denial is a line in the broker's audit
// log, so it is tried ever more rarely, but at once when more comes into sight.
func (b *blindSpot) update(visible int, try func() (*report.Problem, error)) (regained bool) {
	grew := visible > b.visible
	if b.visible = visible; b.refusal.stands() && !grew {
		return false
	}
	problem, err := try()
	switch {
	case err != nil && (b.answered || cluster.Unsupported(err)): // The last answer stands.
	case err != nil:
		b.problem = cluster.ReadProblem("this principal's rights", err)
	case problem != nil:
		b.problem, b.answered = problem, true
		b.refusal.renew(longestBlindWait)
	default:
		regained = b.answered && b.problem != nil
		*b = blindSpot{answered: true, visible: visible}
	}
	return regained
}

// findBlindSpots learns whether the listing and the commits just read can be
// taken for whole. It reports whether a right has come back, perhaps since they were read.
func (o *Observer) findBlindSpots(ctx context.Context, listed listing, groups []*group) (regained bool) {
	readable, commits := 0, 0
	for _, g := range groups {
		if g.Problem == nil {
			readable++
		}
		for _, positions := range snapshot.ByTopic(g.Positions) {
			if positions[0].Committed.Known() {
				commits++
			}
		}
	}
	if len(o.config.Groups) == 0 {
		regained = o.hiddenGroups.update(len(listed.groups)+readable, func() (*report.Problem, error) { return o.tryGroups(ctx) })
	}
	tryTopics := func() (*report.Problem, error) { return o.tryTopics(ctx) }
	if slices.ContainsFunc(groups, o.topicsUntold) && o.hiddenTopics.update(commits, tryTopics) {
		regained, o.offsetsTopicRefusal = true, refusal{}
	}
	return regained
}

// topicsUntold reports whether only its commits say which topics a group reads.
// Settled members name theirs, and those are asked for by name. What they named
// holds through a rebalance.
func (o *Observer) topicsUntold(g *group) bool {
	told := g.subscribed != nil || g.Rebalancing && o.groups[g.Name].topicsTold
	return g.Problem == nil && !g.foreign() && !told
}

// tryGroups accepts either of two rights, and tries first the one that was last held.
func (o *Observer) tryGroups(ctx context.Context) (*report.Problem, error) {
	if o.listsEveryGroup {
		if err := o.tryCluster(ctx); err != nil || o.listsEveryGroup {
			return nil, err
		}
	}
	rights, err := acl.OnGroups(ctx, o.cluster, o.config.GroupScope.Samples())
	if err != nil {
		return nil, err
	}
	denied := o.config.GroupScope.Denied(rights)
	if denied == nil {
		return nil, nil
	}
	if err := o.tryCluster(ctx); err != nil || o.listsEveryGroup {
		return nil, err
	}
	return groupsMayBeHidden(*denied), nil
}

// tryCluster tries Describe on the cluster. With it every group is listed, and each that is denied says so itself.
func (o *Observer) tryCluster(ctx context.Context) error {
	rights, err := acl.OnCluster(ctx, o.cluster)
	if err == nil {
		o.listsEveryGroup = rights.MayDescribe()
	}
	return err
}

func (o *Observer) tryTopics(ctx context.Context) (*report.Problem, error) {
	aclsDue := !o.aclsRefusal.stands()
	onCluster, rights, err := acl.OnTopics(ctx, o.cluster, o.config.TopicScope.Samples(), aclsDue)
	if err != nil {
		return nil, err
	}
	if denied := o.config.TopicScope.Denied(rights); denied != nil {
		return topicsMayBeHidden(*denied), nil
	}
	if aclsDue {
		o.readExceptions(ctx, onCluster)
	}
	if o.exceptions == nil {
		return nil, nil
	}
	_, rights, err = acl.OnTopics(ctx, o.cluster, o.exceptions.Samples(), false)
	if denied := o.exceptions.Denied(rights); denied != nil {
		problem := topicsMayBeHidden(*denied)
		problem.Fix = "Remove the ACL that denies it. If that is on purpose, leave those topics out with --exclude-topic."
		return problem, nil
	}
	return nil, err
}

// readExceptions finds the watched topics that an ACL denies to somebody.
// Such an ACL outranks a wider grant, and shows only with Describe on the cluster.
func (o *Observer) readExceptions(ctx context.Context, onCluster acl.Rights) {
	if !onCluster.MayDescribe() { // Asked even so, a broker would log a stack trace.
		o.aclsRefusal.refuse("")
		return
	}
	request := kmsg.NewPtrDescribeACLsRequest()
	request.ResourceType, request.ResourcePatternType = kmsg.ACLResourceTypeTopic, kmsg.ACLResourcePatternTypeAny
	request.Operation, request.PermissionType = kmsg.ACLOperationAny, kmsg.ACLPermissionTypeDeny
	response, err := cluster.AskAny[*kmsg.DescribeACLsResponse](ctx, o.cluster, cluster.Extras, request)
	if err != nil || response.ErrorCode != 0 {
		o.aclsRefusal.refuse("")
		return
	}
	o.aclsRefusal, o.exceptions = refusal{held: true}, nil
	hides := func(entry kmsg.DescribeACLsResponseResourceACL) bool {
		return entry.Operation == kmsg.ACLOperationDescribe || entry.Operation == kmsg.ACLOperationAll
	}
	var found acl.Scope
	for _, r := range response.Resources {
		switch prefixed := r.ResourcePatternType == kmsg.ACLResourcePatternTypePrefixed; {
		case !slices.ContainsFunc(r.ACLs, hides):
		case prefixed && o.config.WantTopic(r.ResourceName+acl.AnyName):
			found.Prefixes, o.exceptions = append(found.Prefixes, r.ResourceName), &found
		case !prefixed && r.ResourceName != "*" && o.config.WantTopic(r.ResourceName):
			found.Names, o.exceptions = append(found.Names, r.ResourceName), &found
		}
	}
	slices.Sort(found.Names) // The problem's words must not change from round to round.
	slices.Sort(found.Prefixes)
}

// CommitsMayBeHidden reports whether the last round found a group that may have
// commits on topics which this principal may not describe.
func (o *Observer) CommitsMayBeHidden() bool { return o.commitsMayBeHidden }
