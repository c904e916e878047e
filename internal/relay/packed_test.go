package relay

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"testing"
	"time"

	"github.com/headway/headway"
)

// unpack reads the body of a joined request as docs/relay.md describes it.
func unpack(t *testing.T, body []byte) (records []headway.Record, orderingKeys [][]byte) {
	t.Helper()
	rest := bytes.NewReader(body)
	read := func(into any) {
		if err := binary.Read(rest, binary.BigEndian, into); err != nil {
			t.Errorf("the body %q is cut short", body)
		}
	}
	field := func() []byte {
		var length int32
		if read(&length); length == -1 {
			return nil
		}
		data := make([]byte, length)
		read(data)
		return data
	}
	for rest.Len() > 0 {
		var numbers struct {
			Partition         int32
			Offset, Timestamp int64
			Attempt, Headers  int32
		}
		read(&numbers)
		r := headway.Record{Partition: numbers.Partition, Offset: numbers.Offset, Attempt: int(numbers.Attempt)}
		if numbers.Timestamp != -1<<63 {
			r.Timestamp = time.UnixMilli(numbers.Timestamp)
		}
		r.Topic, r.Key = string(field()), field()
		orderingKeys, r.Value = append(orderingKeys, field()), field()
		for range numbers.Headers {
			r.Headers = append(r.Headers, headway.Header{Key: string(field()), Value: field()})
		}
		records = append(records, r)
	}
	return records, orderingKeys
}

func FuzzPackedRecordsKeepTheirBytes(f *testing.F) {
	f.Add("orders", []byte("key"), []byte("value"), int64(7), int32(2))
	f.Add("\xff\x00", []byte{}, []byte("\xff\xff\xff\xff"), int64(1<<63-1), int32(-1))
	f.Fuzz(func(t *testing.T, name string, key, value []byte, offset int64, small int32) {
		want := []headway.Record{
			{Topic: name, Partition: small, Offset: offset, Attempt: 1, Timestamp: time.UnixMilli(int64(small)), Key: key, Value: value},
			{Topic: name, Attempt: 3, Headers: []headway.Header{{Key: name, Value: value}, {Key: "null"}, {Value: []byte{}}}},
		}
		body := appendPacked(appendPacked(nil, &want[0], key), &want[1], nil)
		if size := packedSize(&want[0], key) + packedSize(&want[1], nil); size != len(body) {
			t.Errorf("a body of %d bytes was expected to have %d", len(body), size)
		}
		got, orderingKeys := unpack(t, body)
		if !reflect.DeepEqual(got, want) || !reflect.DeepEqual(orderingKeys, [][]byte{key, nil}) {
			t.Errorf("%+v come out as %+v, with the ordering keys %q", want, got, orderingKeys)
		}
	})
}
