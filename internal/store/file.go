package store

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	codes "modernc.org/sqlite/lib"
)

// file is an open SQLite database. All that is particular to SQLite is here, in schema.go and in problem.go.
type file struct {
	path  string
	reads *sql.DB
	// writes is nil until the file has been found sound, and lock if it is only read.
	writes, lock *sql.DB
	// opened are the files as they were opened, by suffix.
	opened map[string]fs.FileInfo
}

func (f *file) tables() *tables { return &tables{backend: f, reads: f.reads, scope: everything} }

func (f *file) write(ctx context.Context, work func(*transaction)) error {
	return transact(ctx, f.writes, work)
}

func connect(path string, connections int, settings ...string) (*sql.DB, error) {
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: strings.Join(settings, "&")}
	db, err := sql.Open("sqlite", address.String())
	if err == nil {
		db.SetMaxOpenConns(connections)
	}
	return db, err
}

const (
	readers     = 2
	waitForLock = "_pragma=busy_timeout(500)"
)

// inspect reads the header itself, since SQLite may change a file that it opens. An empty file is free to use.
func inspect(path string) (empty bool, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return false, err
	}
	if !info.Mode().IsRegular() {
		return false, errForeign
	}
	opened, err := os.Open(path) //nolint:gosec // The user names the file.
	if err != nil {
		return false, err
	}
	defer opened.Close()
	const idAt, headerBytes = 68, 100
	header, err := io.ReadAll(io.LimitReader(opened, headerBytes))
	switch {
	case err != nil || len(header) == 0:
		return err == nil, err
	case !bytes.HasPrefix(header, []byte("SQLite format 3\x00")):
		return false, errForeign
	case len(header) < headerBytes:
		return false, errDamaged
	case binary.BigEndian.Uint32(header[idAt:]) != applicationID:
		return false, errForeign
	}
	return false, nil
}

func openToRead(ctx context.Context, path string) (*tables, error) {
	empty, err := inspect(path)
	if err != nil {
		return nil, err
	}
	if empty {
		return nil, fs.ErrNotExist
	}
	f := &file{path: path}
	format, err := f.startReading(ctx)
	// In a folder that cannot be written, SQLite cannot make its log. With no log, no server has the file open.
	if _, noLog := os.Stat(path + "-wal"); noLog != nil && (codeOf(err) == codes.SQLITE_READONLY || codeOf(err) == codes.SQLITE_CANTOPEN) {
		f.close()
		format, err = f.startReading(ctx, "immutable=1")
	}
	if err == nil && format < len(migrations) {
		err = errOlder
	}
	if err == nil {
		err = f.verify(ctx)
	}
	if err != nil {
		f.close()
		return nil, err
	}
	return f.tables(), nil
}

func (f *file) startReading(ctx context.Context, settings ...string) (format int, err error) {
	if f.reads, err = connect(f.path, readers, append(settings, "mode=ro", waitForLock)...); err != nil {
		return 0, err
	}
	return formatOf(ctx, f.reads)
}

// claim takes a file for this process alone, and makes it if need be. It changes one that exists only to migrate it.
func claim(ctx context.Context, place Place) (_ *tables, err error) {
	if place.ownFolder {
		if err := os.MkdirAll(filepath.Dir(place.Path), 0o700); err != nil {
			return nil, err
		}
	}
	if _, err := inspect(place.Path); errors.Is(err, fs.ErrNotExist) {
		if err := touch(place.Path); err != nil {
			return nil, err
		}
	} else if err != nil {
		return nil, err
	}
	f := &file{opened: map[string]fs.FileInfo{}}
	defer func() {
		if err != nil {
			f.close()
		}
	}()
	if f.path, err = filepath.EvalSymlinks(place.Path); err != nil {
		return nil, err
	}
	if err := f.takeLock(ctx); err != nil {
		return nil, err
	}
	f.note("", ".lock")
	format, err := f.startReading(ctx)
	if err == nil && format < len(migrations) {
		err = f.startWriting(ctx)
	}
	return f.tables(), err
}

// touch makes a file that is private to the user. SQLite gives its own files the same mode.
func touch(path string) error {
	if _, err := os.Stat(path); err == nil {
		return nil // Closing it would drop this process's locks on it.
	}
	made, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600) //nolint:gosec // The user names the file.
	if errors.Is(err, fs.ErrNotExist) {
		return errNoFolder
	} else if err != nil {
		return err
	}
	return made.Close()
}

// takeLock holds a transaction on an empty file beside the store. That works on each system, ends with the process, and lets readers in.
func (f *file) takeLock(ctx context.Context) (err error) {
	if err := touch(f.path + ".lock"); err != nil {
		return err
	}
	if f.lock, err = connect(f.path+".lock", 1, "mode=rw", waitForLock, "_pragma=journal_mode(off)"); err != nil {
		return err
	}
	if _, err = f.lock.ExecContext(ctx, "BEGIN EXCLUSIVE"); codeOf(err) == codes.SQLITE_BUSY {
		return errInUse
	}
	return err
}

// verify reads the whole file, since a query of one that is corrupt may just find nothing.
func (f *file) verify(ctx context.Context) error {
	var verdict string
	if err := f.reads.QueryRowContext(ctx, "PRAGMA quick_check(1)").Scan(&verdict); err != nil {
		return err
	}
	if verdict != "ok" {
		return errDamaged
	}
	return nil
}

// startWriting reads the whole file first, so that one which is corrupt stays as it was found.
func (f *file) startWriting(ctx context.Context) error {
	if err := f.verify(ctx); err != nil {
		return err
	}
	// With a log, "normal" loses nothing to a kill, and only the last moments to a loss of power.
	writes, err := connect(f.path, 1, "mode=rw", "_txlock=immediate", waitForLock,
		"_pragma=synchronous(normal)", "_pragma=journal_size_limit(8388608)", "_pragma=temp_store(memory)")
	if err != nil {
		return err
	}
	// A new file says whose it is with its first page, so that a kill or a full disk leaves nothing that looks foreign or corrupt.
	if info := f.opened[""]; info != nil && info.Size() == 0 {
		_, err = writes.ExecContext(ctx, fmt.Sprintf("PRAGMA journal_mode = memory; PRAGMA application_id = %d", applicationID))
	}
	if err == nil {
		_, err = writes.ExecContext(ctx, "PRAGMA journal_mode = wal")
	}
	if format, unread := formatOf(ctx, writes); err == nil && unread == nil && format == 0 {
		_, err = writes.ExecContext(ctx, "PRAGMA auto_vacuum = incremental; VACUUM")
	}
	if err == nil {
		err = migrate(ctx, writes)
	}
	if err != nil {
		_ = writes.Close()
		return err
	}
	f.writes = writes
	f.note("-wal", "-shm")
	return nil
}

func (f *file) note(suffixes ...string) {
	for _, suffix := range suffixes {
		if info, err := os.Stat(f.path + suffix); err == nil {
			f.opened[suffix] = info
		}
	}
}

func (f *file) stillThere(suffix string) bool {
	now, err := os.Stat(f.path + suffix)
	return err == nil && os.SameFile(now, f.opened[suffix])
}

// prepare also finds what a write would not: SQLite goes on writing to a file that has been deleted.
func (f *file) prepare(ctx context.Context) error {
	for suffix := range f.opened {
		if !f.stillThere(suffix) {
			return errMoved
		}
	}
	if f.writes != nil {
		return nil
	}
	return f.startWriting(ctx)
}

// shrink gives the system the room that pruning has freed, if that is much.
func (f *file) shrink(ctx context.Context) error {
	var free, all int64
	err := f.writes.QueryRowContext(ctx, "SELECT * FROM pragma_freelist_count, pragma_page_count").Scan(&free, &all)
	if err != nil || free < all/4 {
		return err
	}
	return transact(ctx, f.writes, func(t *transaction) {
		t.each("PRAGMA incremental_vacuum(25000)", nil, nil, func() error { return nil })
	})
}

// close has nobody to tell of a failure: what was committed is in the log, and the next opening finds it.
func (f *file) close() {
	moved := f.writes != nil && !f.stillThere("")
	if f.reads != nil {
		_ = f.reads.Close()
	}
	if moved { // A file that was moved away gets all that is its own.
		_, _ = f.writes.ExecContext(context.Background(), "PRAGMA wal_checkpoint(truncate)")
	}
	if f.writes != nil {
		_ = f.writes.Close()
	}
	for _, suffix := range []string{"-wal", "-shm"} {
		if moved && f.stillThere(suffix) { // They would corrupt a file that has been put in its place.
			_ = os.Remove(f.path + suffix)
		}
	}
	if f.lock != nil {
		_ = f.lock.Close()
	}
}

// fingerprint changes when a file does.
func fingerprint(path string) [2]int64 {
	info, err := os.Stat(path)
	if err != nil {
		return [2]int64{}
	}
	return [2]int64{info.Size(), info.ModTime().UnixNano()}
}
