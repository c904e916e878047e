package store

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	// poolSize bounds the connections for reading, and again those for writing.
	poolSize = 4
	// connectWait and writeWait bound how long a server that does not answer is waited for.
	connectWait, writeWait = 5 * time.Second, time.Minute
)

// databaseURL takes a login only if it cannot be misread, since a part of the password would then be printed as a host.
var databaseURL = regexp.MustCompile(`^postgres(ql)?://([^@/?#]*@)?[^@]*$`)

func locateDatabase(value string) (Place, error) {
	if scheme, rest, isURL := strings.Cut(value, "://"); isURL {
		value = strings.ToLower(scheme) + "://" + rest
	}
	if !strings.HasPrefix(value, "postgres://") && !strings.HasPrefix(value, "postgresql://") {
		return Place{}, errors.New("give a file's path, memory, or a URL such as postgres://USER:PASSWORD@HOST/DATABASE")
	}
	config, err := pgx.ParseConfig(value)
	if err != nil || !databaseURL.MatchString(value) {
		return Place{}, errors.New("the PostgreSQL URL cannot be read: check its port, its settings and the files that they name, " +
			"and percent-encode any of @ / ? # % in the user and the password")
	}
	name := "postgres://" + net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))) + "/" + config.Database
	return Place{address: value, database: name}, nil
}

// Database is a PostgreSQL store, which several copies of a server share. It connects when it is used.
type Database struct {
	config        Config
	log           *slog.Logger
	address       *pgx.ConnConfig
	reads, writes *sql.DB
}

// Connect takes a Place that is a database. A copy that is silent for the lease loses its locks.
func Connect(config Config, lease time.Duration, log *slog.Logger) (*Database, error) {
	address, err := pgx.ParseConfig(config.Place.address)
	if err != nil {
		return nil, errors.New("the PostgreSQL URL cannot be read") // The error would quote it.
	}
	if address.ConnectTimeout == 0 {
		address.ConnectTimeout = connectWait
	}
	if address.RuntimeParams["application_name"] == "" {
		address.RuntimeParams["application_name"] = "headway"
	}
	pool := func() *sql.DB {
		db := stdlib.OpenDB(*address, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
			// A copy that freezes in mid-transaction must not hold up the next leader.
			return configure(ctx, conn, lease, "idle_in_transaction_session_timeout", "tcp_user_timeout")
		}))
		db.SetMaxOpenConns(poolSize)
		return db
	}
	if config.Retry == 0 {
		config.Retry = time.Second
	}
	return &Database{config: config, log: log, address: address, reads: pool(), writes: pool()}, nil
}

// configure uses SET, since a pooler refuses such settings at the login.
func configure(ctx context.Context, conn *pgx.Conn, lease time.Duration, timeouts ...string) error {
	var script strings.Builder
	script.WriteString("SET search_path = " + schemaName)
	for _, name := range timeouts {
		script.WriteString("; SET " + name + " = " + strconv.FormatInt(lease.Milliseconds(), 10))
	}
	_, err := conn.Exec(ctx, script.String())
	return err
}

// Close comes after that of its Stores.
func (d *Database) Close() {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_, _ = d.reads.Close(), d.writes.Close()
	}()
	await(closed, flushWait) // A query to a server that hangs would hold it up.
}

// Shared keeps the values of the zero Cluster. Every copy may write them, and sees those of the others within a second.
func (d *Database) Shared() *Store {
	s := newStore(d.config, d.log)
	s.open(func(ctx context.Context) (*tables, error) {
		return &tables{backend: rows{db: d.writes}, reads: d.reads, scope: sharedScope}, migrateDatabase(ctx, d.writes)
	})
	return s
}

// Empty returns a Store that keeps things in memory alone.
func (d *Database) Empty() *Store { return newStore(d.config, d.log) }

// Copy returns a cluster's state as it is now. It reads history and incidents from the database, and keeps what it is given in memory.
func (d *Database) Copy(ctx context.Context, cluster string) (*Store, error) {
	s := d.Empty()
	err := (&writer{store: s, claim: d.claimer(cluster, nil)}).load(ctx)
	s.values.noteCopied()
	return s, explained(d.config.Place, err)
}

// Lead returns the Store of a cluster's leader, which writes while term is the cluster's latest. It goes on from what the database has,
// and from what was given to a Copy meanwhile, if that is not nil.
func (d *Database) Lead(ctx context.Context, cluster string, term *atomic.Int64, meanwhile *Store) (*Store, error) {
	s := d.Empty()
	w := &writer{store: s, claim: d.claimer(cluster, term)}
	if err := w.load(ctx); err != nil {
		return nil, explained(d.config.Place, err)
	}
	if meanwhile != nil {
		meanwhile.mu.Lock()
		s.values.takeChanges(&meanwhile.values)
		for id, kept := range meanwhile.incidents {
			s.incidents[id] = new(*kept)
			s.incidents[id].written = false
		}
		meanwhile.mu.Unlock()
	}
	s.startWriting(w)
	return s, nil
}

func (d *Database) claimer(cluster string, term *atomic.Int64) func(context.Context) (*tables, error) {
	return func(ctx context.Context) (*tables, error) {
		var number int64
		err := d.reads.QueryRowContext(ctx, "SELECT number FROM clusters WHERE name = $1", cluster).Scan(&number)
		return &tables{backend: rows{d.writes, cluster, term}, reads: d.reads, scope: scopeOf(cluster, number)}, err
	}
}

// PutRound replaces a cluster's latest round, unless a later term has begun.
func (d *Database) PutRound(ctx context.Context, cluster string, term *atomic.Int64, round []byte) error {
	return explained(d.config.Place, rows{d.writes, cluster, term}.write(ctx, func(t *transaction) {
		t.exec(`INSERT INTO rounds (cluster, serial, round) VALUES ($1, 1, $2)
			ON CONFLICT (cluster) DO UPDATE SET serial = rounds.serial + 1, round = excluded.round`, cluster, round)
	}))
}

// Round returns a cluster's latest round, and its serial number.
func (d *Database) Round(ctx context.Context, cluster string) (round []byte, serial int64, err error) {
	err = d.reads.QueryRowContext(ctx, "SELECT round, serial FROM rounds WHERE cluster = $1", cluster).Scan(&round, &serial)
	return round, serial, explained(d.config.Place, err)
}

// rows are the backend of one cluster, or with no term of the shared values.
type rows struct {
	db      *sql.DB
	cluster string
	term    *atomic.Int64
}

func (rows) prepare(context.Context) error { return nil }
func (rows) shrink(context.Context) error  { return nil }
func (rows) close()                        {}

// write locks the cluster's row, so the next leader begins only after it, and a former one can write nothing.
func (r rows) write(ctx context.Context, work func(*transaction)) error {
	ctx, cancel := context.WithTimeout(ctx, writeWait)
	defer cancel()
	return transact(ctx, r.db, func(t *transaction) {
		if r.term != nil {
			var latest int64
			t.row("SELECT term FROM clusters WHERE name = $1 FOR SHARE", []any{r.cluster}, &latest)
			if latest != r.term.Load() {
				t.fail(errReplaced)
			}
		}
		work(t)
	})
}

// wholeDatabase is the backend of a command that only reads.
type wholeDatabase struct {
	rows
	database *Database
}

func (w wholeDatabase) close() { w.database.Close() }

func openDatabaseToRead(ctx context.Context, place Place) (*tables, error) {
	d, err := Connect(Config{Place: place}, writeWait, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	var format int
	err = transact(ctx, d.reads, func(t *transaction) { format = databaseFormat(t) })
	switch {
	case err != nil:
	case format == 0:
		err = fs.ErrNotExist
	case format < len(databaseMigrations):
		err = errOlder
	default:
		return &tables{backend: wholeDatabase{database: d}, reads: d.reads, scope: everything}, nil
	}
	d.Close()
	return nil, err
}
