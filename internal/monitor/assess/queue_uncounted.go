package assess

import (
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
)

// For a queue whose consumers feed no counters, the history holds only the least that can have
// come and gone. That can show that the queue moves, and bound its age from above. It never shows a stall.

const uncountedReason = "acknowledgements are not counted"

var uncountedProblem = report.Problem{
	Kind: report.Unsupported,
	Message: "messages wait, and the broker does not count what their consumers finish: " +
		"it counts only for AMQP 0-9-1, and not with management.rates_mode = none",
	Fix: "Set rates_mode to basic. For other protocols, use a classic queue and have publishers set each message's timestamp.",
}

// measureUncounted withdraws the rates that would be too low, and says when a backlog cannot be judged.
func (q *queue) measureUncounted() {
	q.out.OutPerSecond = maybe.Value[float64]{}
	q.out.InPerSecond = q.seen.Rates.InPerSecond
	if q.seen.Ready > 0 && q.behind() && (q.seen.Head.IsZero() || q.recent.finished == 0) {
		q.out.Problems = []report.Problem{uncountedProblem}
	}
}

func (q *queue) uncountedStatus() (report.Status, string) {
	dated := q.believesHead()
	switch {
	case q.depth == 0:
		return report.OK, ""
	case q.trend.Rising():
		return report.FallingBehind, ""
	case q.draining():
		return report.CatchingUp, ""
	case dated && q.age > q.objective:
		return report.Behind, ""
	case !q.warmedUp(), q.seen.Ready > 0 && q.limited():
		return report.Unknown, uncountedReason
	case dated && !q.undated && q.age < q.window, q.seen.Ready == 0 && q.recent.finished > 0:
		return report.OK, ""
	default:
		return report.Unknown, uncountedReason
	}
}
