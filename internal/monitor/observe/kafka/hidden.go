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

// longestRightsWait is the most time between two tries of a right that a verdict waits for.
const longestRightsWait = time.Minute

// visibility says whether the brokers may be leaving groups, or topics, out of their answers in silence.
type visibility struct {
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
func (v *visibility) update(visible int, try func() (*report.Problem, error)) (regained bool) {
	grew := visible > v.visible
	v.visible = visible
	if v.refusal.active() && !grew {
		return false
	}
	problem, err := try()
	switch {
	case err != nil && (v.answered || cluster.Unsupported(err)): // Keep the last answer.
	case err != nil:
		v.problem = cluster.ReadProblem("this principal's rights", err)
	case problem != nil:
		v.problem, v.answered = problem, true
		v.refusal.renew(longestRightsWait)
	default:
		regained = v.answered && v.problem != nil
		*v = visibility{answered: true, visible: visible}
	}
	return regained
}

// checkVisibility learns whether the listing and the commits just read can be
// taken for whole. It reports whether a right has come back, perhaps since they were read.
func (o *Observer) checkVisibility(ctx context.Context, listed listing, groups []*group) (regained bool) {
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
	if slices.ContainsFunc(groups, o.topicsUnnamed) && o.hiddenTopics.update(commits, tryTopics) {
		regained = true
		o.offsetsTopicRefusal = refusal{}
	}
	return regained
}

// topicsUnnamed reports whether only its commits say which topics a group reads.
// Settled members name theirs, and those are asked for by name. What they named
// holds through a rebalance.
func (o *Observer) topicsUnnamed(g *group) bool {
	named := g.subscribed != nil || g.Rebalancing && o.groups[g.Name].topicsNamed
	return g.Problem == nil && !g.coordinatesOnly() && !named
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
	aclsDue := !o.aclsRefusal.active()
	onCluster, rights, err := acl.OnTopics(ctx, o.cluster, o.config.TopicScope.Samples(), aclsDue)
	if err != nil {
		return nil, err
	}
	if denied := o.config.TopicScope.Denied(rights); denied != nil {
		return topicsMayBeHidden(*denied), nil
	}
	if aclsDue {
		o.readDenyACLs(ctx, onCluster)
	}
	if o.deniedByACL == nil {
		return nil, nil
	}
	_, rights, err = acl.OnTopics(ctx, o.cluster, o.deniedByACL.Samples(), false)
	if denied := o.deniedByACL.Denied(rights); denied != nil {
		problem := topicsMayBeHidden(*denied)
		problem.Fix = "Remove the ACL that denies it. If that is on purpose, leave those topics out with --exclude-topic."
		return problem, nil
	}
	return nil, err
}

// readDenyACLs finds the watched topics that an ACL denies to somebody.
// Such an ACL outranks a wider grant, and shows only with Describe on the cluster.
func (o *Observer) readDenyACLs(ctx context.Context, onCluster acl.Rights) {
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
	o.aclsRefusal = refusal{wasAllowed: true}
	o.deniedByACL = nil
	hides := func(entry kmsg.DescribeACLsResponseResourceACL) bool {
		return entry.Operation == kmsg.ACLOperationDescribe || entry.Operation == kmsg.ACLOperationAll
	}
	var found acl.Scope
	for _, r := range response.Resources {
		switch prefixed := r.ResourcePatternType == kmsg.ACLResourcePatternTypePrefixed; {
		case !slices.ContainsFunc(r.ACLs, hides):
		case prefixed && o.config.WantTopic(r.ResourceName+acl.AnyName):
			found.Prefixes = append(found.Prefixes, r.ResourceName)
		case !prefixed && r.ResourceName != "*" && o.config.WantTopic(r.ResourceName):
			found.Names = append(found.Names, r.ResourceName)
		}
	}
	slices.Sort(found.Names) // The problem's words must not change from round to round.
	slices.Sort(found.Prefixes)
	if len(found.Names)+len(found.Prefixes) > 0 {
		o.deniedByACL = &found
	}
}

// CommitsMayBeHidden reports whether the last round found a group that may have
// commits on topics which this principal may not describe.
func (o *Observer) CommitsMayBeHidden() bool { return o.commitsMayBeHidden }
