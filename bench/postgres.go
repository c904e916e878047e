package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/testkit/postgres"
	"github.com/headway/headway/kafka"
)

const (
	// accounts is the number of rows that all of the keys contend for.
	accounts     = 16
	batchRecords = 100
	// A run is timed from its first write, so it includes the search for a limit.
	postgresRun     = 6 * time.Second
	postgresBacklog = 2_000_000

	schema = `DROP TABLE IF EXISTS accounts, entries;
		CREATE TABLE accounts (id int PRIMARY KEY, balance bigint NOT NULL);
		CREATE TABLE entries (account int NOT NULL, key int NOT NULL);
		INSERT INTO accounts SELECT generate_series(0, %d), 0;
		CHECKPOINT`
	post = `WITH posted AS (INSERT INTO entries SELECT $1, unnest($2::int[]))
		UPDATE accounts SET balance = balance + cardinality($2) WHERE id = $1`
)

// postgresLimits reach the top of both kinds of write: about 32 for single ones, and 1 or 2 for batches.
var postgresLimits = []int{1, 2, 8, 16, 32, 64, 256, adaptive}

// measurePostgres writes a backlog to contended rows with each limit, singly and in batches.
func measurePostgres(ctx context.Context, b *bench) (_ string, err error) {
	server, err := postgres.Start(ctx, fmt.Sprint("max_connections=", 2*defaultWorkers))
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	pool, err := openPool(ctx, server.URL)
	if err != nil {
		return "", fmt.Errorf("connect to PostgreSQL: %w", err)
	}
	defer pool.Close()
	topic, err := b.broker.fill(ctx, backlog{records: postgresBacklog}.load())
	if err != nil {
		return "", err
	}

	var text strings.Builder
	fmt.Fprintf(&text, "PostgreSQL %s, %d contended rows, %v for each line:\n\n", server.Version, accounts, postgresRun)
	text.WriteString("| Writes | Limit | Records/s | Against the best fixed | Mean call, ms | p99 call, ms | Mean calls at once |\n")
	text.WriteString("|---|---|--:|--:|--:|--:|--:|\n")
	for _, size := range []int{1, batchRecords} {
		writes, best := "single", 0.0
		if size > 1 {
			writes = fmt.Sprint("batches of ", size)
		}
		for _, workers := range postgresLimits {
			l := &ledger{pool: pool}
			source := kafka.Source{Brokers: b.broker.addrs, Group: "bench-" + rand.Text(), Topics: []string{topic}}
			if err := l.run(ctx, source, workers, size); err != nil {
				return "", fmt.Errorf("%s, %s: %w", writes, limitName(workers), err)
			}
			rate := float64(l.timed) / postgresRun.Seconds()
			against := "-"
			if workers == adaptive {
				against = fmt.Sprintf("%.2f", rate/best)
			}
			best = max(best, rate)
			line := fmt.Sprintf("| %s | %s | %s | %s | %s |", writes, limitName(workers), count(rate), against, l.latencies())
			progress("  %s", line)
			text.WriteString(line + "\n")
		}
	}
	return text.String(), nil
}

// openPool makes every connection at once, so that no run pays for that.
func openPool(ctx context.Context, url string) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.MaxConns = defaultWorkers
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	held := make([]*pgxpool.Conn, 0, defaultWorkers)
	for err == nil && len(held) < defaultWorkers {
		var conn *pgxpool.Conn
		if conn, err = pool.Acquire(ctx); err == nil {
			held = append(held, conn)
		}
	}
	for _, conn := range held {
		conn.Release()
	}
	if err != nil {
		pool.Close()
		return nil, err
	}
	return pool, nil
}

// A ledger is the handler of one run, and its stopwatch.
type ledger struct {
	pool  *pgxpool.Pool
	start sync.Once
	stop  context.CancelCauseFunc

	mu    sync.Mutex
	until time.Time
	// calls and timed leave out what ends after the run's time is up.
	calls          []time.Duration
	timed, written int
}

var errTimeUp = errors.New("the run's time is up")

func (l *ledger) run(ctx context.Context, source kafka.Source, workers, size int) error {
	if _, err := l.pool.Exec(ctx, fmt.Sprintf(schema, accounts-1)); err != nil {
		return err
	}
	config := headway.Config{MinConcurrency: workers, MaxConcurrency: workers, Logger: slog.New(slog.DiscardHandler)}
	var consumer *headway.Consumer
	var err error
	if size > 1 {
		config.Batch.MaxRecords = size
		consumer, err = headway.NewBatch(source, l.write, config)
	} else {
		consumer, err = headway.New(source, func(ctx context.Context, r *headway.Record) error {
			return l.write(ctx, []*headway.Record{r})
		}, config)
	}
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	running, stop := context.WithCancelCause(limited)
	defer stop(nil)
	l.stop = stop
	if err := consumer.Run(running); err != nil {
		return err
	}
	if cause := context.Cause(running); !errors.Is(cause, errTimeUp) {
		return cause
	}
	return l.audit(ctx)
}

// write posts the records in one transaction. It locks accounts in order, so batches cannot deadlock.
func (l *ledger) write(ctx context.Context, records []*headway.Record) error {
	began := time.Now()
	l.start.Do(func() {
		l.until = began.Add(postgresRun)
		time.AfterFunc(postgresRun, func() { l.stop(errTimeUp) })
	})
	var keys [accounts][]uint32
	for _, r := range records {
		key := readStamp(r.Value).key
		keys[key%accounts] = append(keys[key%accounts], key)
	}
	var batch pgx.Batch
	for account, posted := range keys {
		if len(posted) > 0 {
			batch.Queue(post, account, posted)
		}
	}
	if err := l.pool.SendBatch(ctx, &batch).Close(); err != nil {
		l.stop(err)
		return err
	}
	ended := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.written += len(records)
	if ended.Before(l.until) {
		l.calls, l.timed = append(l.calls, ended.Sub(began)), l.timed+len(records)
	}
	return nil
}

func (l *ledger) audit(ctx context.Context) error {
	var balance int
	if err := l.pool.QueryRow(ctx, "SELECT sum(balance) FROM accounts").Scan(&balance); err != nil {
		return err
	}
	switch {
	case balance != l.written:
		return fmt.Errorf("%d records were handled, but the balances add up to %d", l.written, balance)
	case l.timed == 0:
		return errors.New("no call ended in time")
	case l.written >= postgresBacklog:
		return errors.New("the backlog ran out before the run's time was up")
	}
	return nil
}

// latencies fills the table's last three cells.
func (l *ledger) latencies() string {
	slices.Sort(l.calls)
	var total time.Duration
	for _, call := range l.calls {
		total += call
	}
	n := len(l.calls)
	return fmt.Sprintf("%.1f | %.1f | %.0f",
		total.Seconds()*1e3/float64(n), l.calls[n*99/100].Seconds()*1e3, total.Seconds()/postgresRun.Seconds())
}
