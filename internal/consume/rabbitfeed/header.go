package rabbitfeed

import (
	"cmp"
	"encoding/binary"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// omittedHeader says how many of a message's headers could not be decoded.
	omittedHeader = "headway.omitted-headers"

	// The client refuses tables and lists past these.
	deepestField, mostFields = 32, 8192
	// spareBytes and spareFields are left free in a mended header, for a dead letter's own.
	spareBytes, spareFields = 2 << 10, 16

	// A header frame has a class, a weight, the body's size, flags, and the properties that they name.
	bodySizeAt   = frameStart + 4
	flagsAt      = bodySizeAt + 8
	propertiesAt = flagsAt + 2

	hasContentType     = 0x8000
	hasContentEncoding = 0x4000
	hasHeaders         = 0x2000
)

func bodySize(frame []byte) int64 {
	if len(frame) < flagsAt {
		return 0
	}
	return int64(binary.BigEndian.Uint64(frame[bodySizeAt:]))
}

// mendHeader returns a header frame without the headers that the client would refuse,
// nor the largest ones if the frame is too large. It returns nil if there are none such.
func mendHeader(frame []byte, frameMax int) []byte {
	from, to, found := findTable(frame)
	if !found {
		return nil
	}
	table := frame[from+4 : to]
	if len(frame) <= frameMax && decodable(table, 0, true) {
		return nil
	}
	kept, omitted := keepHeaders(table, frameMax-spareBytes-(len(frame)-len(table)))
	kept = append(append(kept, byte(len(omittedHeader))), omittedHeader...)
	kept = binary.BigEndian.AppendUint32(append(kept, 'I'), uint32(omitted))

	mended := slices.Concat(frame[:from], binary.BigEndian.AppendUint32(nil, uint32(len(kept))), kept, frame[to:])
	binary.BigEndian.PutUint32(mended[3:], uint32(len(mended)-frameOverhead))
	return mended
}

// findTable gives the place of the headers, with their length.
func findTable(frame []byte) (from, to int, found bool) {
	if len(frame) < propertiesAt {
		return 0, 0, false
	}
	flags := binary.BigEndian.Uint16(frame[flagsAt:])
	from = propertiesAt
	for _, before := range []uint16{hasContentType, hasContentEncoding} {
		if flags&before != 0 && from < len(frame) {
			from += 1 + int(frame[from])
		}
	}
	if flags&hasHeaders == 0 || from >= len(frame) {
		return 0, 0, false
	}
	size := prefixedSize(frame[from : len(frame)-1])
	return from, from + size, size > 0
}

// keepHeaders keeps the smallest that can be decoded, so that the one which orders the message is likely among them.
func keepHeaders(table []byte, room int) (kept []byte, omitted int) {
	var entries [][]byte
	for len(table) > 0 {
		size, ok := scanField(table, 0, true)
		if size == 0 {
			omitted++ // Nothing tells where the next one begins.
			break
		}
		if ok {
			entries = append(entries, table[:size])
		} else {
			omitted++
		}
		table = table[size:]
	}
	slices.SortStableFunc(entries, func(a, b []byte) int { return cmp.Compare(len(a), len(b)) })
	for i, entry := range entries {
		if len(kept)+len(entry) > room || i == mostFields-spareFields {
			return kept, omitted + len(entries) - i
		}
		kept = append(kept, entry...)
	}
	return kept, omitted
}

// decodable judges the fields of a table, which are named, or of a list.
func decodable(fields []byte, depth int, named bool) bool {
	if depth > deepestField {
		return false
	}
	for count := 0; len(fields) > 0; count++ {
		size, ok := scanField(fields, depth, named)
		if !ok || count == mostFields {
			return false
		}
		fields = fields[size:]
	}
	return true
}

// scanField gives the size of the first field, or 0 if that cannot be told, and whether the client can decode it.
func scanField(fields []byte, depth int, named bool) (size int, ok bool) {
	typeAt := 0
	if named {
		typeAt = 1 + int(fields[0])
	}
	if typeAt >= len(fields) {
		return 0, false
	}
	kind, value := fields[typeAt], fields[typeAt+1:]
	switch kind {
	case 'V':
	case 't', 'b', 'B':
		size = 1
	case 's', 'u':
		size = 2
	case 'I', 'i', 'f':
		size = 4
	case 'D':
		size = 5
	case 'l', 'd', 'T':
		size = 8
	case 'S', 'x', 'A', 'F':
		size = prefixedSize(value)
	default:
		return 0, false
	}
	if size > len(value) || (size == 0 && kind != 'V') {
		return 0, false
	}
	nested := kind == 'A' || kind == 'F'
	return typeAt + 1 + size, !nested || decodable(value[4:size], depth+1, kind == 'F')
}

// prefixedSize is that of a value with its length before it, or 0 if it is cut short.
func prefixedSize(value []byte) int {
	if len(value) < 4 || uint64(binary.BigEndian.Uint32(value)) > uint64(len(value)-4) {
		return 0
	}
	return 4 + int(binary.BigEndian.Uint32(value))
}

// fitsFrame reports whether a message's properties can be published. The broker closes a connection that sends more.
func fitsFrame(m *amqp.Publishing, frameMax int) bool {
	const numbers = 1 + 1 + 8 // The delivery mode, priority and timestamp.
	size := propertiesAt + numbers + encodedSize(m.Headers) + 1
	texts := []string{m.ContentType, m.ContentEncoding, m.CorrelationId, m.ReplyTo, m.Expiration, m.MessageId, m.Type, m.AppId}
	for _, text := range texts {
		size += 1 + len(text)
	}
	return size <= frameMax && len(m.Headers) < mostFields
}

// encodedSize is no less than the size of a field's value, with its type.
func encodedSize(value any) int {
	size := 1 + 4
	switch v := value.(type) {
	case string:
		size += len(v)
	case []byte:
		size += len(v)
	case []any:
		for _, element := range v {
			size += encodedSize(element)
		}
	case amqp.Table:
		for name, field := range v {
			size += 1 + len(name) + encodedSize(field)
		}
	default:
		size = 1 + 8
	}
	return size
}
