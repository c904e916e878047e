package lifecycle

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/headway/headway/internal/offsets"
)

// A record with no tenant, such as a tombstone, may have the key of one that was left behind, and must not overtake it. So the keys
// that were left go into a Bloom filter, and such a record is parked while a flow that may have its key has not come as far. So is
// every later record of the key. Once a key has been seen with two tenants, the same goes for the records of all.

// parking is the items of a lane that are not yet in their keys' order.
type parking struct {
	leftKeys keyFilter
	// parked is in order of offset.
	parked     []*Item
	parkedKeys map[uint64]bool
}

// keysOf are those by which an item is ordered. Either may be 0, for none.
func keysOf(item *Item) [2]uint64 {
	if item.recordKey == nil {
		return [2]uint64{item.Key}
	}
	return [2]uint64{item.Key, item.recordKey.hash}
}

func (t *tenancy) mustPark(item *Item) bool {
	own := item.label.flow
	for _, key := range keysOf(item) {
		if key == 0 {
			continue
		}
		if t.parkedKeys[key] {
			return true
		}
		for _, f := range t.behind {
			mayShare := t.sharedKeys || own.tenant.id == nobody || f.tenant.id == nobody
			if mayShare && f != own && len(f.behind.segments) > 0 && f.behind.cursor <= item.offset && t.leftKeys.mayHave(key, f) {
				return true
			}
		}
	}
	return false
}

func (p *parking) park(item *Item) {
	at, _ := slices.BinarySearchFunc(p.parked, item.offset, func(i *Item, offset int64) int { return cmp.Compare(i.offset, offset) })
	p.parked = slices.Insert(p.parked, at, item)
	if p.parkedKeys == nil {
		p.parkedKeys = map[uint64]bool{}
	}
	for _, key := range keysOf(item) {
		p.parkedKeys[key] = true
	}
}

// unpark admits the parked items again, after a cursor has moved.
func (m *Machine) unpark(lane *Lane) {
	t := lane.tenancy
	parked := t.parked
	t.parked = nil
	clear(t.parkedKeys)
	for _, item := range parked {
		if item.state != gone {
			m.admit(item)
		}
	}
}

// keyFilter is a Bloom filter of keys with their tenants. Its length is a power of two.
type keyFilter []uint64

// filterWords is for a sixteenth of a share, within bounds.
func filterWords(share int64) int {
	const fewest, most = 16, 1 << 19
	return 1 << (bits.Len64(uint64(min(max(share/16/8, fewest), most))) - 1)
}

func newKeyFilter(share int64) keyFilter { return make(keyFilter, filterWords(share)) }

func (k keyFilter) cost() int64 { return 8 * int64(len(k)) }

// within folds the filter to fit a share that has shrunk.
func (k keyFilter) within(share int64) keyFilter {
	words := filterWords(share)
	if len(k) <= words {
		return k
	}
	folded := make(keyFilter, words)
	for i, word := range k {
		folded[i%words] |= word
	}
	return folded
}

// place gives three bits of one word.
func (k keyFilter) place(key uint64, f *flow) (word *uint64, mask uint64) {
	hash := offsets.Digest(int64(key ^ f.tenant.id))
	return &k[hash&uint64(len(k)-1)], 1<<(hash>>58) | 1<<(hash>>52&63) | 1<<(hash>>46&63)
}

func (k keyFilter) addItem(item *Item, f *flow) {
	for _, key := range keysOf(item) {
		if key != 0 {
			word, mask := k.place(key, f)
			*word |= mask
		}
	}
}

func (k keyFilter) mayHave(key uint64, f *flow) bool {
	word, mask := k.place(key, f)
	return *word&mask == mask
}
