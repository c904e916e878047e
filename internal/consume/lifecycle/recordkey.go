package lifecycle

import "unsafe"

// A user's function may order records by a field that some of them lack, as a
// tombstone has no value to read a field from. Such a record is ordered by the key
// that it was published under: it waits for every earlier record of that key, and
// every later one waits for it. Records that have the field are ordered by it alone.
//
// So each record key has a queue of groups. A group is the neighbouring items that
// all have the field, or all lack it, and only those of the first group may run.

// recordKey is an item's place among those that were published under its key.
type recordKey struct {
	hash       uint64
	lacksField bool
	// group is nil until the item has been scanned.
	group *keyGroup
}

type keyGroup struct {
	lacksField bool
	unfinished int
	prev, next *keyGroup
	// blocked are the items that wait for this group to be the first.
	blocked []*Item
}

// recordKeyCost allows for a group of its own, and a place in the map of groups.
const recordKeyCost = int64(unsafe.Sizeof(recordKey{})+unsafe.Sizeof(keyGroup{})) + 32

// SetRecordKey is for an item whose Key comes from the user's function, or would
// have if it had the field. It must be called before the item is added.
func (i *Item) SetRecordKey(hash uint64, lacksField bool) {
	i.recordKey = &recordKey{hash: hash, lacksField: lacksField}
}

// blocked reports whether a scanned item waits for an earlier group of its record key.
func (i *Item) blocked() bool { return i.recordKey != nil && i.recordKey.group.prev != nil }

// lastOfRecordKey reports whether an item can leave its group without letting another go ahead.
func (i *Item) lastOfRecordKey() bool {
	if i.recordKey == nil || i.recordKey.group == nil {
		return true
	}
	group := i.recordKey.group
	return group.next == nil && (!i.blocked() || group.blocked[len(group.blocked)-1] == i)
}

// joinGroup must see the lane's items in order.
func (l *Lane) joinGroup(item *Item) {
	key := item.recordKey
	group := l.lastGroup[key.hash]
	if group == nil || group.lacksField != key.lacksField {
		last := group
		group = &keyGroup{lacksField: key.lacksField, prev: last}
		if last != nil {
			last.next = group
		}
		l.lastGroup[key.hash] = group
	}
	key.group = group
	group.unfinished++
	if item.blocked() {
		group.blocked = append(group.blocked, item)
	}
}

// leaveGroup is for an item that is finished, and so of the first group, or that is
// evicted, and so the newest of the last.
func (l *Lane) leaveGroup(item *Item) {
	key := item.recordKey
	if key == nil || key.group == nil {
		return
	}
	group := key.group
	if item.blocked() {
		newest := len(group.blocked) - 1
		group.blocked[newest] = nil
		group.blocked = group.blocked[:newest]
	}
	key.group = nil
	group.unfinished--
	switch {
	case group.unfinished > 0:
	case group.next != nil:
		l.unblock(group.next)
	case group.prev != nil:
		group.prev.next = nil
		l.lastGroup[key.hash] = group.prev
	default:
		delete(l.lastGroup, key.hash)
	}
}

func (l *Lane) unblock(group *keyGroup) {
	group.prev = nil
	for _, item := range group.blocked {
		if item.state == waiting && !item.behind {
			l.release(item)
		}
	}
	group.blocked = nil
}
