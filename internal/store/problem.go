package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

var (
	errNoHome = errors.New("there is no state folder for the store, since neither HOME nor XDG_STATE_HOME is set: " +
		"give --store a file, or memory")
	errInMemory = errors.New("a store in memory can be read only through its server: use --server")

	errSlow     = errors.New("its disk does not answer in time: check the volume")
	errInUse    = errors.New("another headway serve is using it: give each a --store of its own")
	errLocked   = errors.New("another program has locked it: end that program's transaction")
	errFull     = errors.New("its disk is full: make room, or lower --retention")
	errDenied   = errors.New("it cannot be written: give --store a file in a folder that this user may write to")
	errNoFolder = errors.New("its folder does not exist: make or mount it")
	errMoved    = errors.New("it was deleted or replaced while in use: it will be opened anew")
	errForeign  = errors.New("it is not a store of Headway's, and is left as it is: give --store another file")
	errNewer    = errors.New("it is from a newer release, and is left as it is: upgrade, or give another --store")
	errOlder    = errors.New("it is from an older release: run headway serve on it once")
	errDamaged  = errors.New("it is corrupt, and is left as it is: move it away, and a new one is begun")
)

// explained words an error for the user, the same way each time, so that a lasting fault is logged once.
func explained(place Place, err error) error {
	switch code := codeOf(err); {
	case err == nil, place.String() == "":
		return err
	case place.IsDatabase():
		err = inDatabaseWords(err)
	case errors.Is(err, context.DeadlineExceeded):
		err = errSlow
	case isDamage(err):
		err = errDamaged
	case code == codes.SQLITE_FULL, errors.Is(err, syscall.ENOSPC):
		err = errFull
	case code == codes.SQLITE_IOERR: // Also what a quota gives.
		err = errors.New("its disk fails, or is full: check the volume")
	case code == codes.SQLITE_BUSY:
		err = errLocked
	case code == codes.SQLITE_READONLY, code == codes.SQLITE_CANTOPEN, errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		err = errDenied
	}
	return fmt.Errorf("the store %s: %w", place, err)
}

func isLock(err error) bool { return errors.Is(err, errInUse) || codeOf(err) == codes.SQLITE_BUSY }

func isDamage(err error) bool {
	return errors.Is(err, errDamaged) || codeOf(err) == codes.SQLITE_CORRUPT || codeOf(err) == codes.SQLITE_NOTADB
}

// codeOf is SQLite's primary result code, or zero.
func codeOf(err error) int {
	if failure := new(sqlite.Error); errors.As(err, &failure) {
		return failure.Code() & 0xff
	}
	return 0
}
