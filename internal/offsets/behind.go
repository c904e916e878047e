package offsets

import "slices"

// MostCursors bounds the tenants that can be left behind in one partition.
const MostCursors = 64

// Behind describes a stretch of a partition in which some tenants were left behind, without listing their offsets. It holds only
// for a reader who sorts the records into the same tenants, which Digest proves.
type Behind struct {
	// From and To bound the stretch. No cursor is outside it.
	From, To int64
	// Cursors are in order of their tenants. Each tenant's records from its cursor on are unfinished.
	Cursors []Cursor
	// Digest is the sum of [Digest] over the offsets of those records that are below To.
	Digest uint64
	// Finished are the offsets of the stretch that are finished unless they hold such a record.
	Finished []Range
}

// Cursor is how far one tenant has come.
type Cursor struct {
	Tenant uint64
	From   int64
}

// Equal takes nil for no stretch.
func (b *Behind) Equal(other *Behind) bool {
	if b == nil || other == nil {
		return b == other
	}
	return b.From == other.From && b.To == other.To && b.Digest == other.Digest &&
		slices.Equal(b.Cursors, other.Cursors) && slices.Equal(b.Finished, other.Finished)
}

// Digest scatters an offset, so that two sets of offsets have the same sum only by a chance of one in 2^64. It is the
// output function of SplitMix64, and is stored: never change it.
func Digest(offset int64) uint64 {
	x := uint64(offset) + 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// TenantID is the 64-bit FNV-1a hash of a tenant's name. It is stored: never change it.
func TenantID(name string) uint64 {
	id := uint64(14695981039346656037)
	for i := range len(name) { // hash/fnv would allocate for each record.
		id = (id ^ uint64(name[i])) * 1099511628211
	}
	return id
}
