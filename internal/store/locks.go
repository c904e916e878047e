package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// Locks is a copy's one lasting session with the Database. It holds a shared advisory lock on each cluster that the copy watches, and
// an exclusive one on each that it leads. PostgreSQL ends the session, and so frees them, when the copy dies or is silent for the lease.
// It is safe for concurrent use.
type Locks struct {
	database *Database
	lease    time.Duration

	mu   sync.Mutex
	conn *pgx.Conn
	// watched has each cluster's number, or zero until this session has locked it.
	watched map[string]int32
	// leading are the numbers of those that this session has taken.
	leading map[int32]bool
}

// Standing is how the leadership of a cluster stands.
type Standing struct {
	// Term counts the times that it was taken, and Round its rounds.
	Term, Round int64
	Taken, Mine bool
	// Surplus is how many more clusters this copy leads than the least busy of the others that watch this one.
	Surplus int
	// Yield is set for one cluster at most, when another copy should lead it.
	Yield bool
}

// Locks returns a session that connects at the first Survey.
func (d *Database) Locks(lease time.Duration) *Locks {
	return &Locks{database: d, lease: lease, watched: map[string]int32{}}
}

// Watch offers to lead a cluster, from the next Survey on.
func (l *Locks) Watch(cluster string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watched[cluster] = 0
}

// Leave ends the offer, and the lead.
func (l *Locks) Leave(ctx context.Context, cluster string) {
	l.Release(ctx, cluster)
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = l.use(ctx, func(ctx context.Context) error { // A failure ends the session, and so the lock.
		_, err := l.conn.Exec(ctx, "SELECT pg_advisory_unlock_shared($1, $2)", watcherLock, l.watched[cluster])
		return err
	})
	delete(l.watched, cluster)
}

// Take leads a cluster if no other copy does, and returns the term that begins, or else zero.
func (l *Locks) Take(ctx context.Context, cluster string) (term int64, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	number := l.watched[cluster]
	err = l.use(ctx, func(ctx context.Context) error {
		var got bool
		if err := l.conn.QueryRow(ctx, "SELECT pg_try_advisory_lock($1, $2)", leaderLock, number).Scan(&got); err != nil || !got {
			return err
		}
		l.leading[number] = true
		return l.conn.QueryRow(ctx, "UPDATE clusters SET term = term + 1 WHERE number = $1 RETURNING term", number).Scan(&term)
	})
	return term, explained(l.database.config.Place, err)
}

// Release lets another copy lead a cluster.
func (l *Locks) Release(ctx context.Context, cluster string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if number := l.watched[cluster]; l.leading[number] {
		delete(l.leading, number)
		_ = l.use(ctx, func(ctx context.Context) error { // A failure ends the session, and so the lock.
			_, err := l.conn.Exec(ctx, "SELECT pg_advisory_unlock($1, $2)", leaderLock, number)
			return err
		})
	}
}

// Survey renews the lease, and says how each watched cluster stands. It fails only if a new session fails too, since this one may
// have been ended for a silence of ours.
func (l *Locks) Survey(ctx context.Context) (standings map[string]Standing, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	survey := func(ctx context.Context) (err error) {
		standings, err = l.survey(ctx)
		return err
	}
	if err = l.use(ctx, survey); err != nil {
		patience := l.lease
		if errors.Is(err, context.DeadlineExceeded) { // Followers have had no round for a lease already.
			patience /= 2
		}
		if err = l.connect(ctx, patience); err == nil {
			err = l.use(ctx, survey)
		}
	}
	return standings, explained(l.database.config.Place, err)
}

// Close frees all the locks.
func (l *Locks) Close(ctx context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.disconnect(ctx)
}

// use ends the session if some work fails, since it is then unknown which locks are held.
func (l *Locks) use(ctx context.Context, work func(context.Context) error) error {
	if l.conn == nil {
		return errAway
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), l.lease)
	defer cancel()
	err := work(ctx)
	if err != nil {
		l.disconnect(ctx)
	}
	return err
}

func (l *Locks) connect(ctx context.Context, patience time.Duration) (err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if l.conn, err = pgx.ConnectConfig(ctx, l.database.address); err != nil {
		return err
	}
	l.leading = map[int32]bool{}
	return l.use(ctx, func(ctx context.Context) error {
		if err := configure(ctx, l.conn, l.lease, "idle_session_timeout", "tcp_user_timeout", "statement_timeout"); err != nil {
			return err
		}
		return migrateDatabase(ctx, l.database.writes)
	})
}

func (l *Locks) disconnect(ctx context.Context) {
	if l.conn != nil {
		_ = l.conn.Close(ctx) // The socket is closed anyway.
	}
	l.conn, l.leading = nil, nil
	for cluster := range l.watched {
		l.watched[cluster] = 0
	}
}

// enlist numbers a cluster if it is new, and takes the lock that shows this copy to watch it.
func (l *Locks) enlist(ctx context.Context, cluster string) error {
	_, err := l.conn.Exec(ctx,
		"INSERT INTO clusters (name) SELECT $1 WHERE NOT EXISTS (SELECT FROM clusters WHERE name = $1) ON CONFLICT DO NOTHING", cluster)
	if err != nil {
		return err
	}
	var number int32
	err = l.conn.QueryRow(ctx, "SELECT number, pg_advisory_lock_shared($1, number) FROM clusters WHERE name = $2", watcherLock, cluster).
		Scan(&number, nil)
	l.watched[cluster] = number
	return err
}

// holders is a cluster with the sessions that have its locks. Leader is zero if there is none.
type holders struct {
	Cluster      string
	Term, Round  int64
	Self, Leader int32
	Watchers     []int32
}

const selectHolders = `WITH held AS (
		SELECT classid::bigint AS class, objid::bigint AS number, pid FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2 AND granted
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
	SELECT name, term, coalesce(serial, 0), pg_backend_pid(),
		coalesce((SELECT min(pid) FROM held WHERE class = $1 AND held.number = clusters.number), 0),
		ARRAY(SELECT pid FROM held WHERE class = $2 AND held.number = clusters.number)
	FROM clusters LEFT JOIN rounds ON cluster = name ORDER BY number`

func (l *Locks) survey(ctx context.Context) (map[string]Standing, error) {
	for _, cluster := range slices.Sorted(maps.Keys(l.watched)) {
		if l.watched[cluster] == 0 {
			if err := l.enlist(ctx, cluster); err != nil {
				return nil, err
			}
		}
	}
	found, _ := l.conn.Query(ctx, selectHolders, leaderLock, watcherLock) // The rows hold its error.
	clusters, err := pgx.CollectRows(found, pgx.RowToStructByPos[holders])
	if err != nil {
		return nil, err
	}
	standings := standingsOf(clusters)
	for cluster := range l.watched {
		if _, watching := standings[cluster]; !watching {
			return nil, errPooled
		}
	}
	return standings, nil
}

// standingsOf covers the clusters that this session watches.
func standingsOf(clusters []holders) map[string]Standing {
	leads := map[int32]int{}
	for _, c := range clusters {
		leads[c.Leader]++
	}
	standings, yielding := map[string]Standing{}, false
	for _, c := range clusters {
		if !slices.Contains(c.Watchers, c.Self) {
			continue
		}
		s := Standing{Term: c.Term, Round: c.Round, Taken: c.Leader != 0, Mine: c.Leader == c.Self}
		for _, other := range c.Watchers {
			s.Surplus = max(s.Surplus, leads[c.Self]-leads[other])
		}
		s.Yield = s.Mine && s.Surplus > 1 && !yielding
		standings[c.Cluster], yielding = s, yielding || s.Yield
	}
	return standings
}
