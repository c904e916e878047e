package target

import (
	"context"
	"slices"
	"strings"

	"github.com/headway/headway/internal/check"
	"github.com/headway/headway/internal/flagset"
	"github.com/headway/headway/internal/monitor"
	"github.com/headway/headway/internal/names"
	"github.com/headway/headway/internal/textfile"
)

// Broker is how one cluster is reached. It is a Kafka or a RabbitMQ, and a plain value that has connected to nothing.
type Broker interface {
	// Addresses says where the cluster is. They hold no secret.
	Addresses() []string
	Words() Words

	// open returns an observer, and check tries what that needs.
	open(Query) (monitor.ClosingObserver, error)
	check(context.Context, Query) []check.Result
	// equal reports whether the address and the login are the same, wherever they were given.
	equal(Broker) bool

	// addressOrigin is the setting that says where the cluster is.
	addressOrigin() flagset.Origin
	// loginsOutsideFile names the flags and variables that the login came from.
	loginsOutsideFile() []string
	// files are those that the client's settings were read from, and warnings what is amiss but tolerated in them.
	files() []string
	warnings() []string
}

// Words are how a command speaks of a broker's consumers when it has no report to go by.
type Words struct {
	// Noun is what the reports list: group or queue.
	Noun string
	// None says that there is nothing to watch.
	None string
}

// overlap reports whether two lists of addresses are of one cluster, for which one in common is enough.
func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(one string) bool {
		return slices.ContainsFunc(b, func(other string) bool { return strings.EqualFold(one, other) })
	})
}

// quotePath writes a path for any program, whether or not that expands a tilde.
func quotePath(path string) string {
	if expanded, err := textfile.ExpandHome(path); err == nil {
		path = expanded
	}
	return names.ShellQuote(path)
}
