package commitnote

import (
	"github.com/headway/headway/internal/leaderepoch"
	"github.com/headway/headway/internal/offsets"
)

// A Claim is what a commit says about a log: its offsets below the commit are done, and
// so are the finished ones. It holds only as far as the log still has its History.
type Claim struct {
	History leaderepoch.History
	// Recreated says that the commit is that of an earlier topic of this name, and void.
	Recreated bool

	finished []offsets.Range
	behind   *offsets.Behind
}

// A Commit is an offset and the leader epoch that is stored beside it.
type Commit struct {
	Offset int64
	Epoch  int32
}

// Claim gives what the note and its commit say about a log that is now led in an epoch.
// For a commit without a note of ours, use the zero Note.
func (n Note) Claim(commit Commit, id LogID, leaderEpoch int32) Claim {
	bare := leaderepoch.OfCommit(commit.Offset, commit.Epoch)
	log, described := n.Log.Get()
	switch {
	case !described:
		return n.claimWithoutLog(bare, leaderEpoch)
	case log.ID.Topic == id.Topic || log.ID.Topic == 0 || id.Topic == 0:
		return Claim{History: log.History, finished: n.Finished, behind: n.Behind}
	default:
		// A tool that moves a topic between clusters may keep its offsets, and copy the commit.
		return Claim{History: bare, Recreated: log.ID.Cluster == id.Cluster && id.Cluster != 0}
	}
}

// claimWithoutLog takes the finished offsets to be of the commit's own epoch, so that they
// hold up to where that ends. After two changes of leader even this may be false: the
// first may have cut the log back, and the second brought the longer one back again.
func (n Note) claimWithoutLog(history leaderepoch.History, leaderEpoch int32) Claim {
	epoch := history.Last()
	if history.End == 0 || leaderEpoch == 0 {
		epoch = max(epoch, 0) // The commit had no record to take an epoch from.
	}
	if len(n.Finished) == 0 || epoch == leaderepoch.None || leaderEpoch < epoch || leaderEpoch-epoch > 1 {
		return Claim{History: history}
	}
	history.Extend(offsets.End(n.Finished, 0), epoch)
	return Claim{History: history, finished: n.Finished}
}

// Finished gives the finished offsets that stand, given the part of History that the log
// shares, and where the log ends. If that is sooner, the log is not what it seems.
func (c Claim) Finished(shared leaderepoch.History, logEnd int64) []offsets.Range {
	if shared.End > logEnd {
		return nil
	}
	return offsets.Below(c.finished, shared.End)
}

// Behind gives the stretch that is left to be proved, if the log still has all of it.
func (c Claim) Behind(shared leaderepoch.History, logEnd int64) *offsets.Behind {
	if b := c.behind; b != nil && offsets.End(b.Finished, 0) <= shared.End && max(b.To, shared.End) <= logEnd {
		return b
	}
	return nil
}
