package relay

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/names"
)

// headerOf describes a record. Whatever a producer chose is percent-encoded inside
// a header of ours, so it can neither be mangled nor pass for another header.
func (r *Relay) headerOf(record *headway.Record) http.Header {
	values := []string{
		percentEncode(record.Topic), strconv.Itoa(int(record.Partition)), strconv.FormatInt(record.Offset, 10),
		strconv.Itoa(record.Attempt),
	}
	header := http.Header{
		"Headway-Topic": values[0:1:1], "Headway-Partition": values[1:2:2],
		"Headway-Offset": values[2:3:3], "Headway-Attempt": values[3:4:4],
	}
	if record.Key != nil {
		header["Headway-Key"] = []string{percentEncode(string(record.Key))}
	}
	if key := r.orderingKey(record); key != nil {
		header["Headway-Ordering-Key"] = []string{percentEncode(string(key))}
	}
	if record.Value == nil {
		// It has no Content-Type: some servers refuse an empty body that claims to be JSON.
		header["Headway-Tombstone"] = []string{"true"}
	} else {
		header["Content-Type"] = r.contentType
	}
	if !record.Timestamp.IsZero() {
		header["Headway-Timestamp"] = []string{strconv.FormatInt(record.Timestamp.UnixMilli(), 10)}
	}
	if len(record.Headers) > 0 {
		header["Headway-Headers"] = []string{encodeHeaders(record.Headers)}
		addTraceContext(header, record)
	}
	for _, name := range r.forward {
		if value := string(lastHeader(record, name)); value != "" && httpguts.ValidHeaderFieldValue(value) {
			header[name] = []string{value}
		}
	}
	return header
}

// orderingKey is the same for the records of a topic that must run in turn, and nil for one that need not.
func (r *Relay) orderingKey(record *headway.Record) []byte {
	const longest = 128 // Servers limit the size of headers.
	partition := []byte("0/")
	if !r.queue { // A queue's records have another partition in each run.
		partition = append(strconv.AppendInt(make([]byte, 0, 32), int64(record.Partition), 10), '/')
	}
	var key []byte
	switch {
	case r.ordering == headway.Unordered:
		return nil
	case r.ordering == headway.ByPartition:
		return partition
	case r.key != nil:
		key = r.key(record)
	}
	if len(key) == 0 {
		key = record.Key
	}
	switch {
	case len(key) == 0:
		return nil
	case len(key) > longest:
		return fmt.Appendf(partition, "%x", sha256.Sum256(key))
	default:
		return append(partition, key...)
	}
}

// percentEncode suits both decodeURIComponent and the parsers of query strings.
func percentEncode(raw string) string { return strings.ReplaceAll(url.QueryEscape(raw), "+", "%20") }

// encodeHeaders writes a query string, which keeps their order, case and repeats. A null has no "=".
func encodeHeaders(headers []headway.Header) string {
	pairs := make([]string, len(headers))
	for i, h := range headers {
		pairs[i] = percentEncode(h.Key)
		if h.Value != nil {
			pairs[i] += "=" + percentEncode(string(h.Value))
		}
	}
	return strings.Join(pairs, "&")
}

// lastHeader takes the last of a name, as Kafka's clients do, in any case.
func lastHeader(record *headway.Record, name string) []byte {
	for _, h := range slices.Backward(record.Headers) {
		if strings.EqualFold(h.Key, name) {
			return h.Value
		}
	}
	return nil
}

// reserved reports whether a header belongs to the relay or to the connection.
func reserved(name string) bool {
	return strings.HasPrefix(strings.ReplaceAll(name, "_", "-"), "Headway-") ||
		slices.Contains(transportHeaders, name)
}

// transportHeaders are those that net/http manages itself.
var transportHeaders = []string{"Connection", "Content-Length", "Expect", "Keep-Alive", "Te", "Trailer", "Transfer-Encoding", "Upgrade"}

func forwardable(typed []string, extra *extraHeaders) (forward []string, err error) {
	for _, name := range typed {
		canonical := http.CanonicalHeaderKey(strings.TrimSpace(name))
		if !httpguts.ValidHeaderFieldName(canonical) || reserved(canonical) || canonical == "Host" || extra.has(canonical) {
			return nil, fmt.Errorf("the header %s cannot be forwarded: it is no HTTP name, or the relay sets it", names.ShellQuote(name))
		}
		forward = append(forward, canonical)
	}
	return forward, nil
}

func checkContentType(contentType string) error {
	if !strings.Contains(contentType, "/") || !httpguts.ValidHeaderFieldValue(contentType) {
		return errors.New("the content type should be one such as application/json")
	}
	return nil
}
