package store

import "time"

// mostEvents bounds a series' events, since a group that never settles has one in each round.
const mostEvents = 2000

// pruneSeries drops the events of a series that are too old or too many.
func pruneSeries(t *transaction, series int64, oldest time.Time) {
	t.exec(`DELETE FROM events WHERE series = $1
		AND (at < $2 OR at <= (SELECT at FROM events WHERE series = $1 ORDER BY at DESC LIMIT 1 OFFSET $3))`,
		series, oldest.UnixNano(), mostEvents)
}

// prune drops the rest of what is older than the retention. A series that is still only in a journal has no last_at yet.
func prune(t *transaction, now time.Time, retention time.Duration) {
	oldest := now.Add(-retention).UnixMilli()
	const dropBlocks = "DELETE FROM blocks WHERE tier = $1 AND start_at < $2"
	t.exec(dropBlocks, everyRound.number, everyRound.start(now.Add(-min(retention, roundsKept)).UnixMilli()))
	for _, tr := range summaries {
		t.exec(dropBlocks, tr.number, tr.start(oldest))
	}
	t.exec("DELETE FROM incidents WHERE ended_at < $1", oldest)

	// A short retention must not make a long outage forget what was announced.
	unseen := now.Add(-max(retention, DefaultRetention)).UnixMilli()
	const ofUnseenClusters = ` WHERE (cluster, identity) IN
		(SELECT cluster, identity FROM series GROUP BY 1, 2 HAVING max(last_at) < $1 AND max(first_at) < $1)`
	const unseenSeries = " FROM series WHERE last_at < $1 AND first_at < $1"
	t.exec("DELETE FROM state"+ofUnseenClusters, unseen)
	t.exec("DELETE FROM incidents"+ofUnseenClusters, unseen)
	t.exec("DELETE FROM blocks WHERE series IN (SELECT id"+unseenSeries+")", unseen)
	t.exec("DELETE FROM events WHERE series IN (SELECT id"+unseenSeries+")", unseen)
	t.exec("DELETE"+unseenSeries, unseen)
}
