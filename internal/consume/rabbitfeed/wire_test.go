package rabbitfeed

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/headway/headway/internal/names"
)

func frameOf(kind byte, channel uint16, payload ...[]byte) []byte {
	body := slices.Concat(payload...)
	frame := binary.BigEndian.AppendUint16([]byte{kind}, channel)
	return append(append(binary.BigEndian.AppendUint32(frame, uint32(len(body))), body...), 0xCE)
}

func methodOf(channel uint16, class, method byte, arguments ...[]byte) []byte {
	return frameOf(methodFrame, channel, []byte{0, class, 0, method}, slices.Concat(arguments...))
}

func long(b []byte) []byte  { return append(binary.BigEndian.AppendUint32(nil, uint32(len(b))), b...) }
func short(s string) []byte { return append([]byte{byte(len(s))}, s...) }

func field(name string, kind byte, value []byte) []byte {
	return slices.Concat(short(name), []byte{kind}, value)
}

// decode has the real client get, through a wire, a message with some headers and no body.
func decode(t *testing.T, table []byte) amqp.Delivery {
	t.Helper()
	near, far := net.Pipe()
	defer near.Close()
	answers := [][]byte{
		methodOf(0, 10, 10, []byte{0, 9}, long(nil), long([]byte("PLAIN")), long([]byte("en_US"))),
		methodOf(0, 10, 30, []byte{0, 0, 0, 2, 0, 0, 0, 0}),
		nil,
		methodOf(0, 10, 41, short("")),
		methodOf(1, 20, 11, long(nil)),
		slices.Concat(
			methodOf(1, 60, 71, binary.BigEndian.AppendUint64(nil, 1), []byte{0}, short(""), short(""), make([]byte, 4)),
			frameOf(headerFrame, 1, []byte{0, 60}, make([]byte, 10), []byte{0xA0, 0x80}, short("text/plain"), long(table), short("m1"))),
	}
	go func() {
		defer far.Close()
		start := make([]byte, frameOverhead) // The greeting is as long as a frame with no payload.
		for i, answer := range answers {
			if _, err := io.ReadFull(far, start); err != nil {
				return
			}
			if i > 0 {
				_, _ = io.CopyN(io.Discard, far, int64(binary.BigEndian.Uint32(start[3:])))
			}
			_, _ = far.Write(answer)
		}
		_, _ = io.Copy(io.Discard, far)
	}()
	conn, err := amqp.Open(newWire(near), amqp.Config{SASL: []amqp.Authentication{&amqp.PlainAuth{}}, FrameSize: largestFrame})
	if err != nil {
		t.Fatal(err)
	}
	channel, err := conn.Channel()
	if err != nil {
		t.Fatal(err)
	}
	d, _, err := channel.Get("q", true)
	if err != nil || d.ContentType != "text/plain" || d.MessageId != "m1" {
		t.Fatalf("the client got %+v, %v", d, err)
	}
	return d
}

func nested(depth int) []byte {
	value := long(nil)
	for range depth - 1 {
		value = long(field("n", 'F', value))
	}
	return field("nested", 'F', value)
}

func TestWireOmitsOnlyWhatTheClientRefuses(t *testing.T) {
	for name, c := range map[string]struct {
		header  []byte
		omitted any
	}{
		"deep":         {nested(deepestField), nil},
		"too deep":     {nested(deepestField + 1), int32(1)},
		"long":         {field("list", 'A', long(bytes.Repeat([]byte{'V'}, mostFields))), nil},
		"too long":     {field("list", 'A', long(bytes.Repeat([]byte{'V'}, mostFields+1))), int32(1)},
		"large":        {field("text", 'S', long(make([]byte, largestFrame-100))), nil},
		"too large":    {field("text", 'S', long(make([]byte, largestFrame))), int32(1)},
		"unknown type": {field("odd", 'L', make([]byte, 8)), int32(1)},
	} {
		got := decode(t, append(field("key", 'S', long([]byte("k"))), c.header...)).Headers
		if len(got) != 2 || got["key"] != "k" || got[omittedHeader] != c.omitted {
			t.Errorf("%s: got %d headers, with key %v and %v omitted", name, len(got), got["key"], got[omittedHeader])
		}
	}
}

func FuzzClientDecodesWhateverPassesTheWire(f *testing.F) {
	f.Add(slices.Concat(field("a", 'D', make([]byte, 5)), nested(3), field("b", 'A', long([]byte{'t', 1, 's', 0, 1}))))
	f.Add(field("cut short", 'S', []byte{0, 0, 9, 9}))
	f.Fuzz(func(t *testing.T, table []byte) {
		decode(t, table)
		mendHeader(table, 4096) // Nor may a frame that is no header at all be read past its end.
	})
}

func TestInflowWaitsForRoomButKeepsTheBrokerWriting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newInflow()
		f.setLimit(trickleBytes)
		if waited := f.admit(2 * trickleBytes); waited != 0 {
			t.Errorf("one body that is larger than the limit waited %v", waited)
		}
		if waited := f.admit(trickleBytes/2) + f.admit(trickleBytes/2); waited != tricklePeriod {
			t.Errorf("the trickle waited %v", waited)
		}
		if !f.isFull() {
			t.Error("a trickle passes for room")
		}
		time.AfterFunc(time.Second, func() { f.release(3 * trickleBytes) })
		if waited := f.admit(1); waited != time.Second {
			t.Errorf("with room after a second, it waited %v", waited)
		}
	})
}

func TestLongQueueNamesGetRescueQueuesOfTheirOwn(t *testing.T) {
	name := strings.Repeat("q", LongestName-1)
	one, other := names.OwnQueue(names.RescuePrefix, name+"1"), names.OwnQueue(names.RescuePrefix, name+"2")
	if one == other || len(one) > LongestName {
		t.Errorf("they are %q and %q", one, other)
	}
}
