package kafka

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/headway/headway/internal/kafkaconn/acl"
	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/spelling"
)

func denied(operation, resource, name string) *report.Problem {
	return cluster.NewProblem(report.Denied, fmt.Sprintf("Grant this principal the %s ACL on %s %s.", operation, resource, name),
		"not authorised to %s %s %s", strings.ToLower(operation), resource, name)
}

func groupProblem(name string, err error) *report.Problem {
	switch {
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		return denied("Describe", "group", name)
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return cluster.NewProblem(report.Denied, "Grant this principal the Describe ACL on every topic that the group reads.",
			"not authorised to describe a topic of group %s, so the broker hides the whole group", name)
	case errors.Is(err, kerr.CoordinatorNotAvailable):
		return cluster.NewProblem(report.Unreachable, "Bring back the brokers that hold the group's partition of "+offsetsTopic+".",
			"group %s has no coordinator", name)
	}
	return cluster.ReadProblem("group "+name, err)
}

func topicProblem(name string, err error) *report.Problem {
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return denied("Describe", "topic", name)
	}
	return cluster.ReadProblem("the offsets of topic "+name, err)
}

func noLeader(topic string) *report.Problem {
	return cluster.NewProblem(report.NoLeader, "Bring back a broker that holds an in-sync replica.",
		"topic %s has partitions with no leader", topic)
}

func listingDenied() *report.Problem {
	return cluster.NewProblem(report.Denied, "Grant this principal the Describe ACL on the cluster, or name the groups to watch.",
		"not authorised to list the groups")
}

func groupsMayBeHidden(denied acl.Scope) *report.Problem {
	groups := denied.Words("group")
	return cluster.NewProblem(report.Denied,
		"Grant this principal the Describe ACL on "+groups+". "+
			"If it is limited on purpose, name its groups, as arguments or with --include-group.",
		"the list of groups may be partial: not authorised to describe %s, and the brokers leave such groups out in silence", groups)
}

func topicsMayBeHidden(denied acl.Scope) *report.Problem {
	topics := denied.Words("topic")
	return cluster.NewProblem(report.Denied,
		"Grant this principal the Describe ACL on "+topics+". If it is limited on purpose, name its topics with --include-topic.",
		"a group with no settled members may have more lag than is shown: not authorised to describe %s, "+
			"and the brokers leave out commits there in silence", topics)
}

func groupNotFound(name string, existing []string) *report.Problem {
	fix := "Check the name and the cluster; `headway lag` lists every group. " +
		"A consumer that has not joined a group and has no committed offsets cannot be measured."
	if near, ok := spelling.Suggest(name, existing); ok {
		fix = fmt.Sprintf("Did you mean %s?", near)
	}
	return cluster.NewProblem(report.NotFound, fix, "group %s does not exist", name)
}
