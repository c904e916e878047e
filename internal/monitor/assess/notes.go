package assess

import (
	"fmt"
	"slices"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/monitor/report"
)

// partitionNotes words each note that partitions can carry, after their names.
var partitionNotes = []report.Note{
	{Code: report.Unmeasured, Message: "not measured, and left out of the totals"},
	{Code: report.NeverCommitted, Message: "no commit yet; retained records are counted apart, as uncommitted"},
	{Code: report.Unsubscribed, Message: "no member subscribes any more; left out of the totals"},
	{Code: report.NoOwner, Message: "no owner and no commit; retained records count as backlog"},
	{Code: report.OnlyMarkers, Message: "the lag holds nothing to process, only transaction markers or gaps"},
	{Code: report.MaybeMarker, Message: "the oldest offset may be a transaction marker and not a record"},
	{Code: report.OneShort, Message: "the commit rests on the last record; the consumer probably commits a record's offset, " +
		"where Kafka expects that offset plus one"},
	{Code: report.OnlyAborted, Message: "only aborted records, which a read_committed consumer skips; " +
		"declare the isolation level to settle it"},
	{Code: report.MaybeAborted, Message: "the backlog may be an aborted transaction, which only reading it would show"},
	{Code: report.UpperBound, Message: "the backlog is an upper bound, since some offsets may hold nothing to process"},
	{Code: report.FinishedAhead, Message: "the backlog leaves out records that the consumer has finished above its commit"},
	{Code: report.RemoteStorage, Message: "reading remote storage, which is slower"},
	{Code: report.TimestampsUnordered, Message: "timestamps are out of order, so the time lag is uncertain"},
	{Code: report.TimestampsDisagree, Message: "timestamps are not arrival times; the time lag comes from watching the log grow"},
}

// annotate adds the notes and events that qualify the verdict.
func (g *group) annotate() {
	for _, p := range lists.Filter(g.partitions, g.longAmbiguous) {
		switch {
		case p.position.Aborted > 0:
			p.note(report.OnlyAborted)
		case p.headMayBeDone:
			p.note(report.OneShort)
		case p.waiting > 1:
			p.note(report.MaybeAborted)
		case !slices.Contains(p.out.Notes, report.MaybeMarker):
			p.note(report.MaybeMarker)
		}
	}
	concerned := map[report.NoteCode][]report.PartitionRef{}
	for i := range g.out.Partitions {
		p := &g.out.Partitions[i]
		for _, code := range p.Notes {
			concerned[code] = append(concerned[code], p.Ref())
		}
	}
	for _, note := range partitionNotes {
		if refs := concerned[note.Code]; len(refs) > 0 {
			g.out.Notes = append(g.out.Notes, report.Note{Code: note.Code, Message: listRefs(refs) + ": " + note.Message})
		}
	}
	if objective := g.strictestObjective(); g.interval > objective {
		g.out.Notes = append(g.out.Notes, report.Note{Code: report.RareCommits, Message: fmt.Sprintf(
			"The group commits about every %s, so its commits cannot show that it meets an objective of %s",
			human.Seconds(g.interval), human.Seconds(objective))})
	}
	g.noteCaughtUp()
	g.noteNeverRead()
	g.noteRelays()
	g.out.Notes = append(g.out.Notes, g.seen.Notes...)
	g.out.Events = lists.Filter(g.history.events, func(e report.Event) bool { return g.now-g.seconds(e.At) <= g.window })
}
