package store

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/headway/headway/internal/monitor/history"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
)

const day = 24 * time.Hour

// tier is one fineness of the history. A block holds a series' samples for one span of it.
type tier struct {
	number     int
	step, span time.Duration
}

var (
	everyRound = tier{0, 0, time.Hour}
	// summaries are kept for the whole retention. The coarser is for sparklines, of which a page has a hundred.
	summaries = []tier{{1, history.CoarseStep, day}, {2, time.Hour, day}}
)

// roundsKept is for how long every round is kept: long enough to look at a weekend's trouble on Monday.
const roundsKept = 3 * day

func (tr tier) start(at int64) int64 { return at - at%tr.span.Milliseconds() }

// read returns the samples of the blocks that touch a span.
func (tr tier) read(t *transaction, series, from, to int64) (samples []history.Sample) {
	var start int64
	var block sql.RawBytes
	t.each("SELECT start_at, samples FROM blocks WHERE series = $1 AND tier = $2 AND start_at >= $3 AND start_at <= $4 ORDER BY start_at",
		[]any{series, tr.number, tr.start(from), to}, []any{&start, &block}, func() error {
			d := unsealed(block)
			samples = d.run(samples, start)
			return d.err
		})
	return samples
}

func (tr tier) write(t *transaction, series, start int64, samples []history.Sample) {
	t.exec(`INSERT INTO blocks (series, tier, start_at, samples) VALUES ($1, $2, $3, $4)
		ON CONFLICT (series, tier, start_at) DO UPDATE SET samples = excluded.samples`,
		series, tr.number, start, sealed(appendRun(nil, start, samples)))
}

// pack adds samples, oldest first, to the blocks of a series. Doing so twice changes nothing, so a kill can come at any point.
func pack(t *transaction, series int64, samples []history.Sample) {
	first, last := samples[0].At, samples[len(samples)-1].At
	t.exec(`UPDATE series SET first_at = CASE WHEN first_at < $2 THEN first_at ELSE $2 END,
		last_at = CASE WHEN last_at > $3 THEN last_at ELSE $3 END WHERE id = $1`, series, first, last)
	for len(samples) > 0 {
		hour := everyRound.start(samples[0].At)
		end := hour + everyRound.span.Milliseconds()
		n := max(1, firstFrom(samples, end))
		rounds := overlaid(everyRound.read(t, series, hour, hour), samples[:n])
		samples = samples[n:]
		everyRound.write(t, series, hour, rounds)
		for _, tr := range summaries {
			block := tr.read(t, series, hour, hour)
			block = slices.Replace(block, firstFrom(block, hour), firstFrom(block, end), history.Thin(rounds, tr.step)...)
			tr.write(t, series, tr.start(hour), block)
		}
	}
}

// overlaid adds newer samples to ones that are in order. A sample replaces that of the same time.
func overlaid(samples, newer []history.Sample) []history.Sample {
	for _, s := range newer {
		if len(samples) == 0 || s.At > samples[len(samples)-1].At {
			samples = append(samples, s)
		} else if i := firstFrom(samples, s.At); samples[i].At == s.At {
			samples[i] = s
		} else {
			samples = slices.Insert(samples, i, s)
		}
	}
	return samples
}

func firstFrom(samples []history.Sample, at int64) int {
	i, _ := slices.BinarySearchFunc(samples, at, func(s history.Sample, at int64) int { return cmp.Compare(s.At, at) })
	return i
}

// Begins implements [history.Archive].
func (s *Store) Begins(cluster saved.Cluster, id report.ID) time.Time {
	f := s.readable()
	if f == nil {
		return time.Time{}
	}
	found, known := f.catalog.get(keyOf(cluster, id))
	if !known {
		return time.Time{}
	}
	return time.UnixMilli(max(found.first, time.Now().Add(-s.config.Retention).UnixMilli())).UTC()
}

// Read implements [history.Archive].
func (s *Store) Read(cluster saved.Cluster, id report.ID, stretch history.Stretch) ([]history.Sample, []report.Event) {
	type past struct {
		samples []history.Sample
		events  []report.Event
	}
	p, _ := read(context.Background(), s, func(ctx context.Context, f *tables) (p past, err error) {
		if found, known := f.catalog.get(keyOf(cluster, id)); known {
			// Watching a context costs a goroutine for each statement, and these are bounded.
			err = transact(context.WithoutCancel(ctx), f.reads, func(t *transaction) {
				p = past{readSamples(t, found, stretch), readEvents(t, found.id, stretch)}
			})
		}
		return p, err
	})
	return p.samples, p.events
}

// readSamples takes the coarsest tier that will do, and summaries for the time of which the rounds have been pruned.
func readSamples(t *transaction, s series, stretch history.Stretch) []history.Sample {
	from, to := stretch.From.UnixMilli(), stretch.To.UnixMilli()
	chosen := everyRound
	for _, tr := range summaries {
		if stretch.Step >= tr.step/2 {
			chosen = tr
		}
	}
	samples := chosen.read(t, s.id, from, to)
	if chosen == everyRound && (len(samples) == 0 || samples[0].At > from) {
		older := summaries[0].read(t, s.id, from, to)
		if len(samples) > 0 {
			older = older[:firstFrom(older, samples[0].At)]
		}
		samples = append(older, samples...)
	}
	if s.journaled > 0 && s.journalFrom <= to {
		samples = overlaid(samples, readJournal(t, scopeOf("", s.id>>idBits), s.id, to)[s.id])
	}
	// A summary is dated at the end of its step.
	return samples[firstFrom(samples, from):firstFrom(samples, to+1+chosen.step.Milliseconds())]
}

func readEvents(t *transaction, series int64, stretch history.Stretch) (events []report.Event) {
	var at int64
	var kind, message string
	t.each("SELECT at, kind, message FROM events WHERE series = $1 AND at >= $2 AND at <= $3 ORDER BY at DESC LIMIT $4",
		[]any{series, stretch.From.UnixNano(), min(stretch.To.UnixMilli()+1, time.Now().Add(day).UnixMilli()) * 1e6, stretch.MostEvents},
		[]any{&at, &kind, &message}, func() error {
			events = append(events, report.Event{At: time.Unix(0, at).UTC(), Kind: report.EventKind(kind), Message: message})
			return nil
		})
	slices.Reverse(events)
	return events
}
