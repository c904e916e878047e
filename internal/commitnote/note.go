// Package commitnote reads and writes the note that the runtime keeps in the
// metadata of a Kafka commit. The note lists the offsets that are finished
// above the commit, so that a partition's next owner does not repeat them,
// and carries the consumer's vitals for a monitor.
//
// Ignoring a note only repeats work, but trusting a wrong one loses records.
// So [Decode] accepts the finished offsets whole or not at all, and they are
// believed only through a [Claim], as far as the log is still the same one.
//
// # Format
//
// Notes outlive the program that wrote them: every release reads version 1.
//
//	text     = "hw1." base64url(commit section* checksum)
//	commit   = uvarint
//	section  = tag length body
//	tag      = one byte
//	length   = uvarint, the size of body in bytes
//	checksum = four bytes, big-endian
//
// The base64 has no padding, and a uvarint is that of [encoding/binary]. The
// checksum is CRC-32C over "hw1.", the topic's length (uvarint), the topic, the
// partition (four bytes, big-endian) and the bytes before the checksum. A note
// that is copied to another topic, partition or offset is therefore void.
//
// Sections come in any order, and a reader skips a tag that it does not know.
// So a new kind of section needs no new version, provided that it leaves the
// meaning of the others alone. Offsets that are finished only on some condition
// need a tag of their own, so that an older reader repeats them.
//
// Tag 4, which appears at most once and only beside tag 3, holds the finished offsets.
// It is written last, and takes the room that the others leave. Starting at the
// commit, it gives the length of an unfinished run, then that of a finished run,
// and so on in pairs. Each length is at least 1 and in Elias gamma code: for a
// number of n binary digits, n-1 zeros and then the digits. Bits fill each byte
// from the top, and zeros pad the last one. The code favours short runs because
// a busy key that is behind leaves a hole every few offsets.
//
// Tag 1 is the same without tag 3. It is no longer written, because those who
// wrote it believe it of any log.
//
// Tag 3, which appears at most once, says which [Log] was read: the two parts of its
// [LogID] (four bytes each, big-endian), and then uvarints. The first is how far above
// the commit its History ends. From there backwards, each pair gives the number of
// offsets of an epoch, and 1 plus that epoch. Only the first pair may have no offsets.
//
// Tag 5 holds a [FirstRun] as two uvarints: milliseconds since 1970, and partitions. The
// rest is its [TopicSet]. A topic sets three bits there, counted from the lowest of the first
// byte: the first three big-endian words of the SHA-256 of its ID and name, modulo the size.
//
// Tag 2, which appears at most once, holds the
// [vitals.Vitals] as these uvarints. A reader ignores whatever follows them. Nothing
// can be added, since any two numbers after the 21st are taken for a relay's.
//
//	 1  WrittenAt, in milliseconds since 1970
//	 2  1 if finished offsets were left out of the note, else 0
//	 3  HandlerTime, in microseconds
//	 4  BestHandlerTime, in microseconds
//	 5  CallsPerSecond, in thousandths
//	 6  ErrorRate, in ten-thousandths
//	 7  Running
//	 8  Concurrency
//	 9  Limit
//	10  BreakerOpenFor, in milliseconds
//	11  RateLimit, in thousandths
//	12  0 if CPUShare is unknown, else 1 plus its ten-thousandths
//	13  Processors
//	14  Retransmits, as CPUShare
//	15  Finished
//	16  Buffered
//	17  LongestKey
//	18  0 if there is no Blocker, else 1 plus its distance from the commit
//	19  the Blocker's Attempts
//	20  the Blocker's Counted
//	21  the Blocker's Held
//	22  the Relay's ServiceTime, in microseconds; only a relay writes this and the next
//	23  the Relay's TransitTime, likewise
//
// Vitals that are short, out of bounds or given twice are left out, and the rest
// of the note stands.
//
// Tag 6, which appears at most once and counts only beside tag 2, holds the
// [vitals.Failures] as these uvarints. A reader ignores whatever follows them, so more
// can be added. If it is short, out of bounds or given twice, the other vitals stand.
//
//	1  Outage
//	2  1 if Partial, else 0
//	3  Share, in ten-thousandths
//	4  Commonest
//	5  Held
//	6  the Blocker's Failure
//
// Tag 7, which appears at most once and only beside tag 3, holds an [offsets.Behind], which lies
// above all of tag 4. First come uvarints: From less the commit, To less From, and the number of cursors.
// Each cursor is its tenant's [offsets.TenantID] (eight bytes, big-endian) and its distance from From
// (uvarint). Then come the Digest (eight bytes) and Finished, coded as in tag 4 from the offset before From.
//
// Tag 8, which appears at most once and counts only beside tag 2, holds the [vitals.Tenants]
// as these uvarints, under the rules of tag 6.
//
//	1  Down
//	2  Flooding
//	3  Blocked
//	4  Records
//	5  For, in milliseconds
//	6  Front, less the commit
//	7  FrontPublished, in milliseconds since 1970, or 0
//	8  1 if Proving, plus 2 if AtBound
package commitnote

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/offsets"
	"github.com/headway/headway/internal/vitals"
)

const (
	// MaxLength is the most characters in a note. It is the default of the
	// broker's offset.metadata.max.bytes.
	MaxLength = 4096

	// MaxRanges is the most ranges that a note can hold: four to a byte, after
	// the shortest commit, the section's header and the checksum. One that also
	// describes its log holds a few less.
	MaxRanges = 4 * ((MaxLength-len(Prefix))*3/4 - 1 - 3 - crc32.Size)
)

const (
	// Prefix begins every note.
	Prefix = "hw1."

	tagFinishedInAnyLog = 1
	tagVitals           = 2
	tagLog              = 3
	tagFinished         = 4
	tagFirstRun         = 5
	tagFailures         = 6
	tagBehind           = 7
	tagTenants          = 8
)

var (
	base64url  = base64.RawURLEncoding.Strict()
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// A Note is what a commit says beyond its offset.
type Note struct {
	// Finished is ascending and above the commit, and no two ranges touch.
	// It is what the writer said: see [Note.Claim].
	Finished []offsets.Range
	// Behind is nil unless tenants were left behind. It must be proved before it is believed.
	Behind   *offsets.Behind
	Log      maybe.Option[Log]
	FirstRun maybe.Option[FirstRun]
	Vitals   maybe.Option[vitals.Vitals]
	// CutShort, which [Decode] sets beside Vitals, says that the writer had more
	// finished offsets than the note had room for.
	CutShort bool
}

// End is above every offset that the note calls finished, on whatever condition. It is 0 if there is none.
func (n Note) End() int64 {
	if n.Behind != nil {
		return offsets.End(n.Behind.Finished, n.Behind.From)
	}
	return offsets.End(n.Finished, 0)
}

// A Place is the commit that a note belongs to.
type Place struct {
	Topic     string
	Partition int32
	Commit    int64
}

// Encode writes a note in at most maxLength characters, and never more than
// [MaxLength]. The log, the first run and the vitals come first, each if it fits. It
// then keeps the longest prefix of Finished that fits, is in order, and lies within the
// log's History; whole reports whether that is all of it. A note with nothing in it is
// the empty string.
func Encode(place Place, note Note, maxLength int) (text string, whole bool) {
	if place.Commit < 0 || maxLength < len(Prefix) {
		return "", len(note.Finished) == 0 && note.Behind == nil
	}
	room := base64url.DecodedLen(min(maxLength, MaxLength)-len(Prefix)) - crc32.Size
	head := binary.AppendUvarint(nil, uint64(place.Commit))
	payload := head
	keep := func(longer []byte) bool {
		if len(longer) <= room {
			payload = longer
		}
		return len(longer) <= room
	}

	finished, describedTo := note.Finished[:0], int64(-1)
	if log, known := note.Log.Get(); known && log.History.End >= place.Commit {
		log.History = around(log.History, place.Commit, max(note.End(), place.Commit))
		if keep(appendLog(payload, place.Commit, log)) {
			finished, describedTo = note.Finished, log.History.End
			if beyond := slices.IndexFunc(finished, func(r offsets.Range) bool { return r.To > log.History.End }); beyond >= 0 {
				finished = finished[:beyond]
			}
		}
	}
	if run, known := note.FirstRun.Get(); known {
		keep(appendFirstRun(payload, run))
	}
	beforeVitals := payload
	v, withVitals := note.Vitals.Get()
	withVitals = withVitals && keep(appendVitals(payload, place.Commit, v, false))

	runs, kept := encodeRuns(place.Commit, finished, bodyRoom(room-len(payload)))
	whole = kept == len(note.Finished)
	var sections []byte
	if kept > 0 {
		sections = appendSection(nil, tagFinished, runs)
	}
	// Repeating an earlier record of a key, and not the later ones, would leave the key in an old state.
	if whole && note.Behind != nil {
		sections, whole = appendBehind(sections, place.Commit, note.Behind, describedTo, room-len(payload)-len(sections))
	}
	if withVitals && !whole {
		payload = appendVitals(beforeVitals, place.Commit, v, true)
	}
	payload = append(payload, sections...)
	if len(payload) == len(head) {
		return "", whole
	}
	return seal(place, payload), whole
}

// Decode reads the note in a commit's metadata. It reports false if the text is
// foreign, damaged or written for another place.
func Decode(place Place, text string) (Note, bool) {
	payload, ok := unseal(place, text)
	if !ok {
		return Note{}, false
	}
	commit, n := binary.Uvarint(payload)
	if n <= 0 || place.Commit < 0 || commit != uint64(place.Commit) {
		return Note{}, false
	}
	var (
		note Note
		seen [tagTenants + 1]int
		// bodies are kept for the sections that add to the vitals, which are read last.
		bodies [len(seen)][]byte
	)
	for rest := payload[n:]; len(rest) > 0; {
		var tag byte
		var body []byte
		tag, body, rest, ok = cutSection(rest)
		if !ok || !note.decodeSection(place.Commit, tag, body) {
			return Note{}, false
		}
		if int(tag) < len(seen) {
			bodies[tag] = body
			seen[tag]++
		}
	}
	if seen[tagFinished]+seen[tagFinishedInAnyLog] > 1 || seen[tagLog] > 1 ||
		max(seen[tagFinished], seen[tagBehind]) > seen[tagLog] || seen[tagFinishedInAnyLog]+seen[tagLog] > 1 {
		return Note{}, false
	}
	if log, known := note.Log.Get(); known && note.End() > log.History.End {
		return Note{}, false
	}
	if note.Behind != nil && note.Behind.From < offsets.End(note.Finished, 0) {
		return Note{}, false
	}
	if seen[tagVitals] > 1 {
		note.Vitals, note.CutShort = maybe.Option[vitals.Vitals]{}, false
	}
	if v, known := note.Vitals.Get(); known && seen[tagFailures] == 1 {
		note.Vitals = maybe.Some(withFailures(v, bodies[tagFailures]))
	}
	if v, known := note.Vitals.Get(); known && seen[tagTenants] == 1 {
		v.Tenants = decodeTenants(place.Commit, bodies[tagTenants])
		note.Vitals = maybe.Some(v)
	}
	return note, true
}

// decodeSection reports false if the section voids the note.
func (n *Note) decodeSection(commit int64, tag byte, body []byte) (ok bool) {
	switch tag {
	case tagFinished, tagFinishedInAnyLog:
		n.Finished, ok = decodeRuns(commit, body)
		return ok
	case tagLog:
		log, ok := decodeLog(commit, body)
		n.Log = maybe.Some(log)
		return ok
	case tagBehind:
		n.Behind = decodeBehind(commit, body)
		return n.Behind != nil
	case tagFirstRun:
		if run, ok := decodeFirstRun(body); ok {
			n.FirstRun = maybe.Some(run)
		}
	case tagVitals:
		n.Vitals, n.CutShort = decodeVitals(commit, body)
	}
	return true
}

// bodyRoom is the largest body of a section that takes at most room bytes.
func bodyRoom(room int) int {
	const longestWithShortLength = 0x7f
	if body := room - 2; body <= longestWithShortLength {
		return body
	}
	return room - 3
}

func appendSection(payload []byte, tag byte, body []byte) []byte {
	payload = binary.AppendUvarint(append(payload, tag), uint64(len(body)))
	return append(payload, body...)
}

// cutSection takes the first section off sections, which is not empty.
func cutSection(sections []byte) (tag byte, body, rest []byte, ok bool) {
	length, n := binary.Uvarint(sections[1:])
	if n <= 0 {
		return 0, nil, nil, false
	}
	rest = sections[1+n:]
	if length > uint64(len(rest)) {
		return 0, nil, nil, false
	}
	return sections[0], rest[:length], rest[length:], true
}

func seal(place Place, payload []byte) string {
	return Prefix + base64url.EncodeToString(binary.BigEndian.AppendUint32(payload, checksum(place, payload)))
}

func unseal(place Place, text string) (payload []byte, ok bool) {
	encoded, ok := strings.CutPrefix(text, Prefix)
	if !ok || len(text) > MaxLength {
		return nil, false
	}
	sealed, err := base64url.DecodeString(encoded)
	if err != nil || len(sealed) < crc32.Size {
		return nil, false
	}
	payload, sum := sealed[:len(sealed)-crc32.Size], sealed[len(sealed)-crc32.Size:]
	return payload, binary.BigEndian.Uint32(sum) == checksum(place, payload)
}

func checksum(place Place, payload []byte) uint32 {
	head := binary.AppendUvarint([]byte(Prefix), uint64(len(place.Topic)))
	head = binary.BigEndian.AppendUint32(append(head, place.Topic...), uint32(place.Partition))
	return crc32.Update(crc32.Checksum(head, castagnoli), castagnoli, payload)
}
