package store

import (
	"context"
	"database/sql"
	"math"
	"sync/atomic"
)

// tables are what a Store reads and writes: all of a SQLite file, or one cluster's rows in PostgreSQL. Both take the same SQL.
type tables struct {
	backend
	reads   *sql.DB
	scope   scope
	catalog catalog
	// damage is what a reader found.
	damage atomic.Pointer[error]
}

// backend is what the two do differently.
type backend interface {
	// prepare comes before each spell of writing.
	prepare(context.Context) error
	write(context.Context, func(*transaction)) error
	// shrink comes after pruning.
	shrink(context.Context) error
	close()
}

// idBits is the size of a cluster's range of series IDs and journal positions, within which its leader numbers them unasked.
const idBits = 32

// scope is the rows that are a Store's own.
type scope struct {
	// cluster is the name of the only one, unless it has all.
	cluster string
	all     bool
	// firstID and lastID bound its series and its journal.
	firstID, lastID int64
}

var (
	everything = scope{all: true, lastID: math.MaxInt64}
	// sharedScope holds the values of the zero Cluster, which every copy may write.
	sharedScope = scope{lastID: -1}
)

func scopeOf(cluster string, number int64) scope {
	return scope{cluster: cluster, firstID: number << idBits, lastID: (number+1)<<idBits - 1}
}

// load reads the catalog, and returns the saved state.
func (f *tables) load(ctx context.Context) (values map[valueKey][]byte, err error) {
	err = transact(ctx, f.reads, func(t *transaction) {
		values = readValues(t, f.scope)
		f.catalog.load(t, f.scope)
	})
	return values, err
}
