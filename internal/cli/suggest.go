package cli

import (
	"slices"
	"strings"

	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/names"
	"github.com/headway/headway/internal/target"
)

// suggest writes a command that looks at the same cluster in the same way.
func (a *app) suggest(t *target.Target, command string, groups ...string) string {
	words := slices.Concat([]string{a.program(), command}, t.ConnectionArgs, t.VerdictArgs)
	if len(groups) == 0 {
		words = append(words, t.GroupArgs...)
	}
	if slices.ContainsFunc(groups, func(name string) bool { return strings.HasPrefix(name, "-") }) {
		words = append(words, "--")
	}
	for _, name := range groups {
		words = append(words, names.ShellQuote(name))
	}
	return strings.Join(words, " ")
}

// namedGroups returns the groups of a report if they were asked for by name.
func namedGroups(t *target.Target, r *report.Report) (groups []string) {
	for _, g := range r.Groups {
		if len(t.Named) > 0 && !slices.Contains(groups, g.Name) {
			groups = append(groups, g.Name)
		}
	}
	return groups
}

// program is how to start this program again. Under `go run` it is a temporary
// file, which is gone by the time the command is pasted.
func (a *app) program() string {
	if strings.Contains(a.Args[0], "go-build") {
		return "go run ./cmd/headway"
	}
	return names.ShellQuote(a.Args[0])
}
