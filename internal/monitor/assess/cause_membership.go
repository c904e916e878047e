package assess

import (
	"fmt"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/assess/series"
	"github.com/headway/headway/internal/monitor/report"
)

// mayBeHurtByRebalances also takes a group that is late, since owners that keep changing leave neither a stall nor a trend.
func (d *diagnosis) mayBeHurtByRebalances() bool {
	return d.progressUnexplained() || (d.frontStatus == report.Behind && !d.recovering() && d.churnUnexplained())
}

// rebalanceLoop finds rebalances that explain why progress suffers.
func (d *diagnosis) rebalanceLoop() *finding {
	m := &d.history.membership
	keptUpAt := d.keptUpAt()
	recent := m.after(max(keptUpAt-d.baseWindow, d.now-max(loopSpan, d.window)))
	unsettled := d.now - max(m.settledAt, d.history.since)
	// A rebalance waits for each new member, and for the polls that are under way.
	poll := d.history.longestPoll
	if poll > 0 {
		poll = max(poll, d.history.secondsEach*float64(d.client.DefaultPollSize))
	}
	overdue := min(unsettled, d.now-m.grewAt) >= max(unsettledShare*d.baseWindow, min(limitLooks*poll, defaultPollLimit))
	oftenUnsettled := m.looks > 1 && float64(m.unsettledLooks) > unsettledLookShare*float64(m.looks)
	var summary string
	certainty := report.Seen
	switch {
	case d.isRebalanceLoop(recent):
		summary = fmt.Sprintf("The group keeps rebalancing: %d times in %s", len(recent), human.Seconds(d.now-recent[0].At))
	case overdue:
		summary = "The group has been rebalancing for " + human.Seconds(unsettled) + " without settling"
	case keptUpAt == never && oftenUnsettled && (len(recent) == 0 || recent[0].Value == m.size):
		// The trouble is older than our watch, which would hardly hit on a rare rebalance.
		certainty = report.Suspected
		summary = fmt.Sprintf("The group was rebalancing in %d of our %d looks", m.unsettledLooks, m.looks)
	default:
		return nil
	}
	evidence := []string{"It now has " + human.Plural(m.size, "member") + " and is " + d.out.State}
	if out, known := d.out.OutPerSecond.Get(); known {
		evidence = append(evidence, fmt.Sprintf("Output is %s against an input of %s",
			human.Rate(out), human.Rate(d.out.InPerSecond.Or(0))))
	}
	if keptUpAt == never && !d.seenToMove {
		certainty = report.Suspected
		evidence = append(evidence, "No commit has moved, so evictions from long polls, or crashes on a record, would look the same")
	}
	f := overall(report.Finding{Certainty: certainty, Summary: summary, Evidence: evidence, Advice: d.rebalanceAdvice()})
	if keptUpAt != never && len(recent) > 0 {
		f.began(d.silentBefore(recent[0].At))
	}
	return f
}

// silentBefore is when the member whose loss brought about a rebalance fell silent. A dead one is missed only a session timeout later.
func (d *diagnosis) silentBefore(rebalance float64) float64 {
	for _, gone := range d.history.roster.departures {
		if gone.at > rebalance-limitLooks*d.history.lookGap && gone.silence > 0 && gone.at-gone.silence < rebalance {
			return gone.at - gone.silence
		}
	}
	return rebalance
}

func (d *diagnosis) rebalanceAdvice() string {
	advice := "Look for members that crash or are evicted. "
	switch c := d.client; {
	case c.HeartbeatsInLoop:
		advice += c.Name + " sends no heartbeats while a handler blocks, so make it yield, or raise the session timeout. "
	case c.PollLimitSetting != "":
		advice += "If a poll outlasts " + c.PollLimitSetting + ", take fewer records at a time or raise that limit. "
	}
	return advice + "Static membership and cooperative rebalancing make each restart cheaper."
}

// isRebalanceLoop reports whether some rebalances are more than a change of size needs, and still go on.
func (d *diagnosis) isRebalanceLoop(rebalances []series.Point[int]) bool {
	if len(rebalances) < loopRebalances {
		return false
	}
	first, last := rebalances[0], rebalances[len(rebalances)-1]
	size := d.history.membership.size
	// A member that keeps leaving and joining changes the size by one.
	resized := max(0, max(size-first.Value, first.Value-size)-1)
	spacing := (last.At - first.At) / float64(len(rebalances)-1)
	return len(rebalances)-resized >= loopRebalances && d.now-last.At <= max(loopOverSpacings*spacing, lastingShare*d.baseWindow)
}

const sideBySideAdvice = "Where each partition has its own worker, members add only CPU: " +
	"it takes more partitions, or Headway's runtime, which handles different keys at once."

// scalingIneffective finds that added members were seen not to help.
func (d *diagnosis) scalingIneffective() *finding {
	s := &d.history.scalingTrials
	if s.smaller.members == 0 || !s.current.output.Known() ||
		float64(s.current.members) < clearGrowth*float64(s.smaller.members) || s.helped() {
		return nil
	}
	why, advice := "they share a bottleneck", "Find what they all wait for, such as a database, a lock, a rate limit or a broker quota."
	if d.mayWorkSideBySide() {
		why, advice = why+", or each partition has its own worker already", advice+" "+sideBySideAdvice
	}
	return overall(report.Finding{
		Certainty: report.Seen,
		Summary:   fmt.Sprintf("Going from %d to %d members did not raise output: %s", s.smaller.members, s.current.members, why),
		Evidence: []string{
			fmt.Sprintf("Output was %s with %s", human.Rate(s.smaller.output.Rate()), human.Plural(s.smaller.members, "member")),
			fmt.Sprintf("It is %s with %d, over the last %s",
				human.Rate(s.current.output.Rate()), s.current.members, human.Seconds(s.current.output.Span)),
		},
		Advice: "Stop adding members. " + advice,
	}).began(s.since)
}

// partitionLimitAfterShift qualifies a finding that would otherwise call for more members.
func (d *diagnosis) partitionLimitAfterShift() *finding {
	if d.shift.cause == "" {
		return nil
	}
	return d.partitionLimit()
}

func (d *diagnosis) partitionLimit() *finding {
	if !d.atPartitionLimit() {
		return nil
	}
	return overall(report.Finding{
		Certainty: report.Seen,
		Summary:   "Every partition has a member to itself, so more members would sit idle",
		Evidence:  []string{human.Plural(len(d.seen.Members), "member") + " for " + human.Plural(len(d.partitions), "partition")},
		Advice: "Make each member faster: handle different keys at once, or write in batches. " +
			"More partitions help only with new records, and change which partition a key goes to.",
	})
}
