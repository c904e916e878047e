package kafkafeed

import (
	"time"

	"github.com/headway/headway/internal/consume"
	"github.com/headway/headway/internal/setting"
)

// A request can ask for one offset of a partition. So while tenants that were left behind have room, their fetches take turns with
// those at the lane's position, and neither waits for records.

// keptForCatchUp is how long fetched bytes wait in the pool for a tenant that may be down.
const keptForCatchUp = 2 * time.Second

// catchUp is a partition's reading for those tenants.
type catchUp struct {
	undelivered *reader
	// asked says that the last ask was for them.
	asked bool
	// taken and seen are moving sums of the records that were theirs, and of all.
	taken, seen float64
	// proveTo is where the stretch ends that the lane was opened with, or 0.
	proveTo int64
}

// density is the share of the records that were theirs, of late. Until that is known, it errs towards small fetches.
func (c *catchUp) density() float64 { return (c.taken + 1) / (c.seen + 1) }

// wantOf says what the lane takes of a reader's records, and whether it ever will. It needs the lock.
func (p *partition) wantOf(r *reader) (want consume.Want, wanted bool) {
	if r.catchesUp {
		want = p.lane.WantBehind(r.position)
		return want, want.Behind && (want.Room > 0 || !want.Hungry)
	}
	want = p.lane.Want()
	return want, r.position <= want.Position
}

// addBehind reports false if it had to replace the lane. It needs the partition's lock.
func (f *fetcher) addBehind(p *partition, s consume.Stretch) bool {
	const keep = 0.875
	taken, sound := p.lane.AddBehind(s)
	c := &p.catchUp
	c.taken, c.seen = keep*c.taken+float64(taken), keep*c.seen+float64(len(s.Items))
	if sound {
		return true
	}
	progress := p.lane.Progress(allRanges)
	f.Logger.Error(f.Reader.Name(setting.Tenant)+" has given another tenant for a record than it did before, but must depend only on "+
		"the record; everyone's records run again from where that tenant was left behind",
		"topic", p.topic, "partition", p.index, "from", progress.Commit)
	f.openLane(p, progress, nil)
	p.wake()
	return false
}

// planCatchUp asks for the records of tenants that were left behind, if it is their turn or nothing else is wanted. It returns
// how long the broker may wait for records. It needs the partition's lock.
func (f *fetcher) planCatchUp(p *partition, want consume.Want, wantsMore bool) (asked bool, wait time.Duration) {
	c := &p.catchUp
	hadTurn := c.asked
	c.asked = false
	if c.undelivered != nil && !want.Hungry && (!want.Behind || want.FedFor > keptForCatchUp) {
		p.discard(c.undelivered)
	}
	switch {
	case !want.Behind || want.Proving:
		return false, f.MaxFetchWait
	case !want.Hungry:
		return false, max(want.FedFor/4, minFetchWait)
	}
	p.wake() // To be planned again after this fetch.
	if c.undelivered != nil || (hadTurn && wantsMore) {
		return false, 0
	}
	behind := p.lane.NextBehind()
	if c.asked = behind.Room > 0; c.asked {
		behind.Room = int64(float64(behind.Room) / c.density())
		f.ask(p, behind).catchesUp = true
	}
	return c.asked, 0
}

// giveUpProof is for a log that has been cut back below the end of the stretch. It needs the lock.
func (p *partition) giveUpProof(logEnd int64) {
	if logEnd < p.catchUp.proveTo {
		p.catchUp.proveTo = 0
		p.lane.GiveUpProof()
	}
}

// expireBehind needs the lock.
func (m *member) expireBehind(p *partition, logStart int64) {
	if p.lane.ExpireBehind(logStart) {
		m.Logger.Error("records of tenants that were left behind were deleted before they were handled",
			"topic", p.topic, "partition", p.index, "to", logStart)
	}
}
