package store

import (
	"context"
	"errors"
	"log/slog"
)

var (
	errStandby  = errors.New("it only takes reads: " + fixes["25006"])
	errNoRights = errors.New("the user may not make its tables: " + fixes["42501"])
	errTooOld   = errors.New("the server is too old: " + fixes["42704"])
)

// TryDatabase reports why a server could not use a Place that is a database. It changes nothing.
func TryDatabase(ctx context.Context, place Place) error {
	d, err := Connect(Config{Place: place}, readWait, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer d.Close()
	ctx, cancel := context.WithTimeout(ctx, connectWait+readWait)
	defer cancel()
	return explained(place, transact(ctx, d.reads, func(t *transaction) {
		var readOnly, recent, mayCreate bool
		t.row(`SELECT current_setting('transaction_read_only')::bool, current_setting('server_version_num')::int >= 140000,
			coalesce(has_schema_privilege(to_regnamespace($1), 'CREATE'), has_database_privilege(current_database(), 'CREATE'))`,
			[]any{schemaName}, &readOnly, &recent, &mayCreate)
		switch {
		case readOnly:
			t.fail(errStandby)
		case !recent:
			t.fail(errTooOld)
		case databaseFormat(t) < len(databaseMigrations) && !mayCreate:
			t.fail(errNoRights)
		}
	}))
}
