package relay

import (
	"encoding/base64"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/names"
)

// The JSON document of several records is a public contract. It is written by hand, since reflection would cost more than the engine does.
const recordsBegin, recordsEnd = `{"records":[`, `]}`

func (r *Relay) encodeBatch(records []*headway.Record) []byte {
	body := []byte(recordsBegin)
	for i, record := range records {
		if i > 0 {
			body = append(body, ',')
		}
		body = r.appendRecord(body, record)
	}
	return append(body, recordsEnd...)
}

func (r *Relay) appendRecord(b []byte, record *headway.Record) []byte {
	b = appendName(append(b, `{"topic":`...), record.Topic)
	b = strconv.AppendInt(append(b, `,"partition":`...), int64(record.Partition), 10)
	b = strconv.AppendInt(append(b, `,"offset":"`...), record.Offset, 10) // JavaScript's numbers cannot hold every offset.
	b = strconv.AppendInt(append(b, `","attempt":`...), int64(record.Attempt), 10)
	b = append(b, `,"timestamp_ms":`...)
	if record.Timestamp.IsZero() {
		b = append(b, "null"...)
	} else {
		b = strconv.AppendInt(b, record.Timestamp.UnixMilli(), 10)
	}
	b = appendBytes(append(b, `,"key_base64":`...), record.Key)
	b = appendBytes(append(b, `,"value_base64":`...), record.Value)
	b = append(b, `,"headers":[`...)
	for i, h := range record.Headers {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendName(append(b, `{"key":`...), h.Key)
		b = append(appendBytes(append(b, `,"value_base64":`...), h.Value), '}')
	}
	return append(appendBytes(append(b, `],"ordering_key_base64":`...), r.orderingKey(record)), '}')
}

func appendName(b []byte, name string) []byte {
	if !strings.ContainsFunc(name, func(c rune) bool { return c < ' ' || c > '~' || c == '"' || c == '\\' }) {
		return append(append(append(b, '"'), name...), '"')
	}
	quoted, _ := json.Marshal(names.Escape(name)) // A string cannot fail.
	return append(b, quoted...)
}

func appendBytes(b, data []byte) []byte {
	if data == nil {
		return append(b, "null"...)
	}
	return append(base64.StdEncoding.AppendEncode(append(b, '"'), data), '"')
}
