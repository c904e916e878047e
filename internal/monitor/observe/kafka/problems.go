package kafka

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/agnivade/levenshtein"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/names"
)

var (
	errNoBrokers  = errors.New("it lists no brokers")
	errController = errors.New("it serves no metadata, so it is a KRaft controller and not a broker")
	errUnanswered = errors.New("the broker left it out of its answer")
)

// newProblem escapes the message, whose arguments are raw names and errors.
func newProblem(kind report.ProblemKind, fix, format string, args ...any) *report.Problem {
	return &report.Problem{Kind: kind, Message: names.Escape(fmt.Sprintf(format, args...)), Fix: names.Escape(fix)}
}

// bootstrapProblem speaks of the address whose failure says the most: a refused
// login outranks a dead host.
func bootstrapProblem(seeds []*link) *report.Problem {
	telling, best := seeds[0], -1
	for _, seed := range seeds {
		err, rank := seed.failure(), 0
		if _, _, login := diagnoseLogin(err); login {
			rank = 2
		} else if err != nil && !errors.Is(err, errSilent) && !errors.Is(err, syscall.ECONNREFUSED) {
			rank = 1
		}
		if rank > best {
			telling, best = seed, rank
		}
	}
	kind, cause, fix := diagnose(lastError(telling))
	if others := len(seeds) - 1; others > 0 {
		cause += fmt.Sprintf(" (%s failed too)", human.Plural(others, "other bootstrap server"))
	}
	return newProblem(kind, fix, "cannot connect to %s: %s", telling.address, cause)
}

// lastError is the failure of a link that was of no use in this round, although
// a greeting in the background may have mended it since.
func lastError(l *link) error {
	if err := l.failure(); err != nil {
		return err
	}
	return errSilent
}

func advertisedProblem(b *broker) *report.Problem {
	kind, cause, fix := diagnoseBroker(lastError(b.core()),
		"Run Headway where that address can be reached, or bootstrap from a listener whose advertised.listeners entry works from here.")
	return newProblem(kind, fix,
		"the bootstrap server answers, but broker %d advertises %s, which cannot be reached: %s", b.id, b.address, cause)
}

// brokerProblem is the same for everything that one broker's failure hides, so
// that a report can say it once.
func brokerProblem(b *broker, err error) *report.Problem {
	kind, cause, fix := diagnoseBroker(err, "Check that the broker is running and that its advertised address can be reached from here.")
	return newProblem(kind, fix+" Until then its partitions and groups are not measured.",
		"cannot reach broker %d at %s: %s", b.id, b.address, cause)
}

// diagnoseBroker is for an address that the user did not type, so that only a
// failed login or certificate keeps its own fix.
func diagnoseBroker(err error, otherwise string) (kind report.ProblemKind, cause, fix string) {
	if kind, cause, fix = diagnose(err); kind != report.Denied && !strings.Contains(cause, "certificate") {
		fix = otherwise
	}
	return kind, cause, fix
}

// requestProblem is for a request about subject that got no answer from b.
func requestProblem(b *broker, subject string, err error) *report.Problem {
	if unsupported(err) {
		return failed(subject, err)
	}
	return brokerProblem(b, err)
}

// failed is for an error that has no more particular advice.
func failed(subject string, err error) *report.Problem {
	if unsupported(err) {
		return newProblem(report.Unsupported, "Upgrade the broker, or leave this out with a filter.",
			"cannot read %s: the broker lacks the API for it", subject)
	}
	if refused, ok := errors.AsType[*kerr.Error](err); ok {
		return newProblem(report.Failed, "Try again. If it persists, look in the broker's log.",
			"cannot read %s: the broker answered %s", subject, refused.Message)
	}
	kind, cause, fix := diagnose(err)
	return newProblem(kind, fix, "cannot read %s from the broker: %s", subject, cause)
}

func denied(operation, resource, name string) *report.Problem {
	return newProblem(report.Denied, fmt.Sprintf("Grant this principal the %s ACL on %s %s.", operation, resource, name),
		"not authorised to %s %s %s", strings.ToLower(operation), resource, name)
}

func groupProblem(name string, err error) *report.Problem {
	switch {
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		return denied("Describe", "group", name)
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return newProblem(report.Denied, "Grant this principal the Describe ACL on every topic that the group reads.",
			"not authorised to describe a topic of group %s, so the broker hides the whole group", name)
	case errors.Is(err, kerr.CoordinatorNotAvailable):
		return newProblem(report.Unreachable, "Bring back the brokers that hold the group's partition of "+offsetsTopic+".",
			"group %s has no coordinator", name)
	}
	return failed("group "+name, err)
}

func topicProblem(name string, err error) *report.Problem {
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return denied("Describe", "topic", name)
	}
	return failed("the offsets of topic "+name, err)
}

func noLeader(topic string) *report.Problem {
	return newProblem(report.NoLeader, "Bring back a broker that holds an in-sync replica.",
		"topic %s has partitions with no leader", topic)
}

func listingDenied() *report.Problem {
	return newProblem(report.Denied, "Grant this principal the Describe ACL on the cluster, or name the groups to watch.",
		"not authorised to list the groups")
}

func groupsMayBeHidden(denied Scope) *report.Problem {
	groups := denied.Words("group")
	return newProblem(report.Denied,
		"Grant this principal the Describe ACL on "+groups+". "+
			"If it is limited on purpose, name its groups, as arguments or with --include-group.",
		"the list of groups may be partial: not authorised to describe %s, and the brokers leave such groups out in silence", groups)
}

func topicsMayBeHidden(denied Scope) *report.Problem {
	topics := denied.Words("topic")
	return newProblem(report.Denied,
		"Grant this principal the Describe ACL on "+topics+". If it is limited on purpose, name its topics with --include-topic.",
		"a group with no settled members may have more lag than is shown: not authorised to describe %s, "+
			"and the brokers leave out commits there in silence", topics)
}

func groupNotFound(name string, existing []string) *report.Problem {
	fix := "Check the name and the cluster; `headway lag` lists every group. A consumer that has not joined a group and has no committed offsets cannot be measured."
	if near, ok := nearest(name, existing); ok {
		fix = fmt.Sprintf("Did you mean %s?", near)
	}
	return newProblem(report.NotFound, fix, "group %s does not exist", name)
}

// nearest returns the candidate that name is likeliest a slip for: one within a
// few edits, or else the shortest that contains it.
func nearest(name string, candidates []string) (string, bool) {
	typed := strings.ToLower(strings.TrimSpace(name))
	slips := max(2, len(typed)/3)
	best, least := "", -1
	for _, candidate := range candidates {
		lower := strings.ToLower(candidate)
		edits := levenshtein.ComputeDistance(typed, lower)
		plausible := edits <= slips && edits < len(typed) || len(typed) >= 3 && strings.Contains(lower, typed)
		if plausible && (least < 0 || edits < least || edits == least && candidate < best) {
			best, least = candidate, edits
		}
	}
	return best, least >= 0
}
