package commitnote

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/offsets"
	"github.com/headway/headway/internal/vitals"
)

// appendBehind adds at most room bytes, with as many of the finished offsets below to as fit. With none it adds nothing.
func appendBehind(sections []byte, commit int64, b *offsets.Behind, to int64, room int) (longer []byte, whole bool) {
	body := appendNumbers(nil, b.From-commit, b.To-b.From, int64(len(b.Cursors)))
	for _, c := range b.Cursors {
		body = appendNumbers(binary.BigEndian.AppendUint64(body, c.Tenant), c.From-b.From)
	}
	body = binary.BigEndian.AppendUint64(body, b.Digest)
	finished := offsets.Below(b.Finished, to)
	runs, kept := encodeRuns(b.From, shifted(finished, 1), bodyRoom(room)-len(body))
	if kept == 0 {
		return sections, len(b.Finished) == 0
	}
	return appendSection(sections, tagBehind, append(body, runs...)), kept == len(finished) && offsets.End(b.Finished, 0) <= to
}

// shifted lets the first range begin at the base of the runs, which must begin above it.
func shifted(set []offsets.Range, by int64) []offsets.Range {
	for i := range set {
		set[i].From += by
		set[i].To += by
	}
	return set
}

// decodeBehind returns nil if anything is missing or out of bounds.
func decodeBehind(commit int64, body []byte) *offsets.Behind {
	in, b := numbers{rest: body}, &offsets.Behind{}
	b.From = commit + in.next(math.MaxInt64-commit)
	b.To = b.From + in.next(math.MaxInt64-b.From)
	for i := range in.next(offsets.MostCursors) {
		c := offsets.Cursor{Tenant: in.word()}
		c.From = b.From + in.next(b.To-b.From)
		if i > 0 && c.Tenant <= b.Cursors[i-1].Tenant {
			return nil
		}
		b.Cursors = append(b.Cursors, c)
	}
	b.Digest = in.word()
	finished, ok := decodeRuns(b.From, in.rest)
	if b.Finished = shifted(finished, -1); in.failed || !ok || len(b.Cursors) == 0 || offsets.End(b.Finished, 0) > b.To {
		return nil
	}
	return b
}

// word reads eight bytes.
func (in *numbers) word() uint64 {
	const size = 8
	if len(in.rest) < size {
		in.failed = true
		return 0
	}
	word := binary.BigEndian.Uint64(in.rest)
	in.rest = in.rest[size:]
	return word
}

// appendNumbers writes one that is negative as 0.
func appendNumbers(body []byte, numbers ...int64) []byte {
	for _, number := range numbers {
		body = binary.AppendUvarint(body, uint64(max(0, number)))
	}
	return body
}

const (
	provingBit = 1 << iota
	atBoundBit
)

// appendTenants follows the rules of appendFailures.
func appendTenants(payload []byte, commit int64, v vitals.Vitals) []byte {
	t, known := v.Tenants.Get()
	if !known {
		return payload
	}
	var bits, published int64
	if t.Proving {
		bits |= provingBit
	}
	if t.AtBound {
		bits |= atBoundBit
	}
	if !t.FrontPublished.IsZero() {
		published = t.FrontPublished.UnixMilli()
	}
	return appendSection(payload, tagTenants, appendNumbers(nil,
		int64(t.Down), int64(t.Flooding), int64(t.Blocked), t.Records, t.For.Milliseconds(), t.Front-commit, published, bits))
}

func decodeTenants(commit int64, body []byte) maybe.Option[vitals.Tenants] {
	in := numbers{rest: body}
	var t vitals.Tenants
	t.Down, t.Flooding, t.Blocked = int(in.next(math.MaxInt32)), int(in.next(math.MaxInt32)), int(in.next(math.MaxInt32))
	t.Records = in.next(math.MaxInt64)
	t.For = time.Duration(in.next(math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
	t.Front = commit + in.next(math.MaxInt64-commit)
	if published := in.next(math.MaxInt64); published > 0 {
		t.FrontPublished = time.UnixMilli(published).UTC()
	}
	bits := in.next(math.MaxInt64)
	t.Proving, t.AtBound = bits&provingBit != 0, bits&atBoundBit != 0
	if in.failed {
		return maybe.Option[vitals.Tenants]{}
	}
	return maybe.Some(t)
}
