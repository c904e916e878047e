package cluster

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/names"
)

// NewProblem escapes the message, whose arguments are raw names and errors.
func NewProblem(kind report.ProblemKind, fix, format string, args ...any) *report.Problem {
	return &report.Problem{Kind: kind, Message: names.Escape(fmt.Sprintf(format, args...)), Fix: names.Escape(fix)}
}

// bootstrapProblem speaks of the address whose failure says the most: a refused
// login outranks a dead host.
func bootstrapProblem(seeds []*Conn) *report.Problem {
	chosen, best := seeds[0], -1
	for _, seed := range seeds {
		err, rank := seed.Failure(), 0
		if _, _, login := diagnoseLogin(err); login {
			rank = 2
		} else if err != nil && !errors.Is(err, errTimeout) && !errors.Is(err, syscall.ECONNREFUSED) {
			rank = 1
		}
		if rank > best {
			chosen, best = seed, rank
		}
	}
	kind, cause, fix := diagnose(lastError(chosen))
	if others := len(seeds) - 1; others > 0 {
		cause += fmt.Sprintf(" (%s failed too)", human.Plural(others, "other bootstrap server"))
	}
	return NewProblem(kind, fix, "cannot connect to %s: %s", chosen.address, cause)
}

// lastError is the failure of a connection that was of no use in this round, although
// a health check in the background may have mended it since.
func lastError(conn *Conn) error {
	if err := conn.Failure(); err != nil {
		return err
	}
	return errTimeout
}

func advertisedProblem(b *Broker) *report.Problem {
	kind, cause, fix := diagnoseBroker(lastError(b.Core()),
		"Run Headway where that address can be reached, or bootstrap from a listener whose advertised.listeners entry works from here.")
	return NewProblem(kind, fix,
		"the bootstrap server answers, but broker %d advertises %s, which cannot be reached: %s", b.ID, b.Address, cause)
}

// BrokerProblem is the same for everything that one broker's failure hides, so
// that a report can say it once.
func BrokerProblem(b *Broker, err error) *report.Problem {
	kind, cause, fix := diagnoseBroker(err, "Check that the broker is running and that its advertised address can be reached from here.")
	return NewProblem(kind, fix+" Until then its partitions and groups are not measured.",
		"cannot reach broker %d at %s: %s", b.ID, b.Address, cause)
}

// diagnoseBroker is for an address that the user did not type, so that only a
// failed login or certificate keeps its own fix.
func diagnoseBroker(err error, otherwise string) (kind report.ProblemKind, cause, fix string) {
	kind, cause, fix = diagnose(err)
	if kind != report.Denied && !strings.Contains(cause, "certificate") {
		fix = otherwise
	}
	return kind, cause, fix
}

// RequestProblem is for a request about subject that got no answer from b.
func RequestProblem(b *Broker, subject string, err error) *report.Problem {
	if Unsupported(err) {
		return ReadProblem(subject, err)
	}
	return BrokerProblem(b, err)
}

// ReadProblem is for a failure to read subject that has no more particular advice.
func ReadProblem(subject string, err error) *report.Problem {
	if Unsupported(err) {
		return NewProblem(report.Unsupported, "Upgrade the broker, or leave this out with a filter.",
			"cannot read %s: the broker lacks the API for it", subject)
	}
	if refused, ok := errors.AsType[*kerr.Error](err); ok {
		return NewProblem(report.Failed, "Try again. If it persists, look in the broker's log.",
			"cannot read %s: the broker answered %s", subject, refused.Message)
	}
	kind, cause, fix := diagnose(err)
	return NewProblem(kind, fix, "cannot read %s from the broker: %s", subject, cause)
}
