// Package check tries a connection and each permission, and says what would mend
// those that fail. It only reads: it never joins a group, commits or produces.
package check

import (
	"slices"
	"strings"
	"unicode"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/names"
)

// Status is how a check came out. The set is open.
type Status string

// The outcomes.
const (
	OK       Status = "ok"
	Degraded Status = "degraded" // Something optional is missing.
	Unknown  Status = "unknown"
	Failed   Status = "failed"
)

// Subject is what was checked. The set is open.
type Subject string

// The subjects.
const (
	Configuration Subject = "configuration"
	Alerts        Subject = "alerts"
	Store         Subject = "store"
	Service       Subject = "service"
	Connection    Subject = "connection"
	Permission    Subject = "permission"
	Measurement   Subject = "measurement"
)

// Result is the outcome of one check. Names in its text are escaped.
type Result struct {
	Cluster string  `json:"cluster,omitempty"`
	Subject Subject `json:"subject"`
	Status  Status  `json:"status"`
	// Needed says that Headway cannot do its work unless this is ok.
	Needed bool `json:"needed"`
	// Message and Fix are full sentences.
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
	// Command carries out the fix, in a POSIX shell.
	Command Command `json:"command,omitempty"`
}

// Command is a command in parts, between which a line may be broken.
type Command []string

// MarshalText joins the parts.
func (c Command) MarshalText() ([]byte, error) { return []byte(strings.Join(c, " ")), nil }

// Report is every result of a run.
type Report struct {
	// Passed says that all that is needed is known to work.
	Passed bool     `json:"passed"`
	Checks []Result `json:"checks"`
}

// NewReport judges some results.
func NewReport(results []Result) Report {
	return Report{Checks: results, Passed: !slices.ContainsFunc(results, func(r Result) bool { return r.Needed && r.Status != OK })}
}

func works(subject Subject, message string) Result {
	return Result{Subject: subject, Status: OK, Needed: true, Message: message}
}

func failure(subject Subject, problem report.Problem) Result {
	return Result{Subject: subject, Status: Failed, Needed: true, Message: Sentence(problem.Message), Fix: problem.Fix}
}

// Sentence capitalizes a clause, unless it begins with an address.
func Sentence(clause string) string {
	first, _, _ := strings.Cut(clause, " ")
	if first != "" && !strings.ContainsFunc(first, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLower(r) }) {
		clause = strings.ToUpper(clause[:1]) + clause[1:]
	}
	return strings.TrimSuffix(clause, ".") + "."
}

// some names a few raw names, and counts more.
func some(noun string, raw []string) string {
	const most = 3
	shown := names.Escape(strings.Join(raw[:min(len(raw), most)], ", "))
	switch {
	case len(raw) == 1:
		return noun + " " + shown
	case len(raw) <= most:
		return noun + "s " + shown
	default:
		return human.Plural(len(raw), noun) + " (" + shown + ", ...)"
	}
}

func setUpFailure(err error) []Result {
	return []Result{failure(Connection, report.Problem{Message: names.Escape(err.Error())})}
}

// failures gives each problem once.
func failures(subject Subject, problems []report.Problem) (results []Result) {
	seen := map[report.Problem]bool{}
	for _, problem := range problems {
		if !seen[problem] {
			seen[problem] = true
			results = append(results, failure(subject, problem))
		}
	}
	return results
}
