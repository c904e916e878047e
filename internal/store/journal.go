package store

import (
	"database/sql"
	"encoding/binary"
	"hash/fnv"
	"slices"

	"github.com/headway/headway/internal/monitor/history"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
)

// The journal takes each round as one row, which is cheap, and is packed into the blocks of each series once it holds so many
// rounds of one, or so many samples in all.
const (
	mostJournaledRounds  = 120
	mostJournaledSamples = 200_000
)

// journal is what the writer knows of the table.
type journal struct {
	position        int64
	rounds, samples int
}

func (j *journal) full() bool {
	return j.rounds >= mostJournaledRounds || j.samples >= mostJournaledSamples
}

// Add implements [history.Archive].
func (s *Store) Add(cluster saved.Cluster, round history.Round) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stop != nil && s.queued < mostQueued {
		s.rounds, s.queued = append(s.rounds, clusterRound{cluster, round}), s.queued+1+len(round.Entries)
		s.wakeWriter()
	}
}

// add writes a round, and returns the entries whose earlier rounds the file has missed.
func (j *journal) add(t *transaction, c *catalog, round clusterRound) (missed []missedRounds) {
	var row []byte
	at := round.At.UnixMilli()
	for _, entry := range round.Entries {
		key := keyOf(round.cluster, entry.ID)
		s, known := c.get(key)
		if !known {
			c.lastID++
			s = series{id: c.lastID, first: at}
			t.exec("INSERT INTO series (id, cluster, identity, vhost, name, first_at, last_at) VALUES ($1, $2, $3, $4, $5, $6, 0)",
				s.id, key.cluster.Name, key.cluster.Identity, key.vhost, key.name, at)
		}
		if entry.Previous > s.last {
			missed = append(missed, missedRounds{round.Round, entry, key, s.last})
		} else {
			row = appendRun(binary.AppendVarint(row, s.id), at, entry.Samples)
			writeEvents(t, s.id, entry.Events)
			if s.journaled++; s.journaled == 1 {
				s.journalFrom = at
			}
			j.rounds, j.samples = max(j.rounds, s.journaled), j.samples+len(entry.Samples)
		}
		s.last = max(s.last, at)
		c.set(key, s)
	}
	if len(row) > 0 {
		j.position++
		t.exec("INSERT INTO journal (position, at, samples) VALUES ($1, $2, $3)", j.position, at, sealed(row))
	}
	return missed
}

// missedRounds are those of a group after a time, which memory still has.
type missedRounds struct {
	round history.Round
	entry history.Entry
	key   seriesKey
	after int64
}

func (m missedRounds) write(t *transaction, c *catalog) {
	s, _ := c.get(m.key)
	samples, events := m.round.Recall(m.entry)
	longer := samples[0].At > m.after // The fault outlasted memory.
	samples = slices.DeleteFunc(samples, func(s history.Sample) bool { return s.At <= m.after })
	if len(samples) > 0 {
		samples[0].AfterGap = samples[0].AfterGap || longer
		pack(t, s.id, samples)
		s.first, s.last = min(s.first, samples[0].At), max(s.last, samples[len(samples)-1].At)
		c.set(m.key, s)
	}
	writeEvents(t, s.id, events)
}

// readJournal returns the samples of the rounds up to a time by series: of one, or with zero of all.
func readJournal(t *transaction, own scope, only, to int64) map[int64][]history.Sample {
	var at int64
	var row sql.RawBytes
	var run []history.Sample
	bySeries := map[int64][]history.Sample{}
	const query = "SELECT at, samples FROM journal WHERE position BETWEEN $1 AND $2 AND at <= $3 ORDER BY position"
	t.each(query, []any{own.firstID, own.lastID, to}, []any{&at, &row}, func() error {
		d := unsealed(row)
		for len(d.rest) > 0 {
			id := d.signed()
			if run = d.run(run[:0], at); only == 0 || id == only {
				bySeries[id] = overlaid(bySeries[id], run)
			}
		}
		return d.err
	})
	return bySeries
}

func writeEvents(t *transaction, series int64, events []report.Event) {
	for _, event := range events {
		digest := fnv.New32a()
		_, _ = digest.Write([]byte(string(event.Kind) + " " + event.Message))
		t.exec("INSERT INTO events (series, at, digest, kind, message) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
			series, event.At.UnixNano(), int64(digest.Sum32()), string(event.Kind), event.Message)
	}
}
