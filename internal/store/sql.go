package store

import (
	"context"
	"database/sql"
)

// transaction keeps its first error, after which it does nothing, and prepares each statement once.
type transaction struct {
	ctx      context.Context
	tx       *sql.Tx
	prepared map[string]*sql.Stmt
	err      error
}

func transact(ctx context.Context, db *sql.DB, work func(*transaction)) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	t := &transaction{ctx: ctx, tx: tx, prepared: map[string]*sql.Stmt{}}
	if work(t); t.err != nil {
		_ = tx.Rollback() // SQLite may have rolled back by itself.
		return t.err
	}
	return tx.Commit()
}

func (t *transaction) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

func (t *transaction) prepare(query string) *sql.Stmt {
	if t.err == nil && t.prepared[query] == nil {
		t.prepared[query], t.err = t.tx.PrepareContext(t.ctx, query) //nolint:sqlclosecheck // The transaction's end closes it.
	}
	return t.prepared[query]
}

func (t *transaction) script(statements string) {
	if t.err == nil {
		_, t.err = t.tx.ExecContext(t.ctx, statements)
	}
}

func (t *transaction) exec(query string, args ...any) {
	if statement := t.prepare(query); t.err == nil {
		_, t.err = statement.ExecContext(t.ctx, args...)
	}
}

// row scans a query's only row, if it has one.
func (t *transaction) row(query string, args []any, columns ...any) {
	t.each(query, args, columns, func() error { return nil })
}

// each scans every row into the columns, and then calls use.
func (t *transaction) each(query string, args, columns []any, use func() error) {
	statement := t.prepare(query)
	if t.err != nil {
		return
	}
	rows, err := statement.QueryContext(t.ctx, args...)
	if err != nil {
		t.err = err
		return
	}
	defer rows.Close()
	for t.err == nil && rows.Next() {
		if t.err = rows.Scan(columns...); t.err == nil {
			t.err = use()
		}
	}
	t.fail(rows.Err())
}
