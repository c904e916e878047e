package store

import (
	"context"
	"database/sql"
	"strings"
)

// schemaName keeps the tables apart from whatever else the database holds.
const schemaName = "headway"

// The classes of advisory lock. For the last two, the object is a cluster's number.
const (
	migrationLock = applicationID + iota
	leaderLock
	watcherLock
)

// databaseMigrations are as migrations, for PostgreSQL.
var databaseMigrations = []string{strings.NewReplacer("BLOB", "BYTEA", "summary TEXT", "summary JSON").Replace(migrations[0]) + `
CREATE TABLE format (number INTEGER NOT NULL);
INSERT INTO format VALUES (0);
CREATE TABLE clusters (name TEXT PRIMARY KEY, number INTEGER GENERATED ALWAYS AS IDENTITY, term BIGINT NOT NULL DEFAULT 0);
CREATE TABLE rounds (cluster TEXT PRIMARY KEY, serial BIGINT NOT NULL, round BYTEA NOT NULL);
`}

// databaseFormat is zero where there are no tables yet, and fails on a format that this release does not know.
func databaseFormat(t *transaction) (format int) {
	var begun bool
	t.row("SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'format')", []any{schemaName}, &begun)
	if begun {
		t.row("SELECT number FROM "+schemaName+".format", nil, &format)
	}
	if format > len(databaseMigrations) {
		t.fail(errNewer)
	}
	return format
}

// migrateDatabase is safe for copies that start at once.
func migrateDatabase(ctx context.Context, db *sql.DB) error {
	return transact(ctx, db, func(t *transaction) {
		t.exec("SELECT pg_advisory_xact_lock($1, 0)", migrationLock)
		var hasSchema bool // IF NOT EXISTS would need the right to make one.
		t.row("SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)", []any{schemaName}, &hasSchema)
		if !hasSchema {
			t.script("CREATE SCHEMA " + schemaName)
		}
		for format := databaseFormat(t); format < len(databaseMigrations); format++ {
			t.script(databaseMigrations[format])
			t.exec("UPDATE format SET number = $1", format+1)
		}
	})
}
