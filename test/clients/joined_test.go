//go:build real

package clients

import (
	"bufio"
	endian "encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/testkit/kafkatest"
)

func TestRealClientsTakeJoinedRequests(t *testing.T) {
	t.Parallel()
	for _, f := range services {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			s := startService(t, f)
			if got := send(t, s.request(t, "offer", "k", 0, []byte("{}"))); got.header.Get("Headway-Accept") != "joined" {
				t.Errorf("the reply makes no offer: %v", got)
			}
			wantResultsAsTheyEnd(t, s)

			var records []*kgo.Record
			for i := range 600 { // Enough keys, and enough work, for the relay to join calls.
				records = append(records, &kgo.Record{Key: fmt.Append(nil, "busy ", i%200), Value: order{Do: "sleep", Ms: 20}.value()})
			}
			records = append(append(records, orderedRecords()...), awkwardRecords()...)
			stage := startRelay(t, s, records, "--min-concurrency", "64")
			stage.awaitCommit(t)
			events := s.events(t, stage.topic)
			wantEachIntactOnce(t, events, records)
			wantKeysInTurn(t, events)
			wantOneDeadLetter(t, stage.deadLetters(t))
		})
	}
}

func wantResultsAsTheyEnd(t *testing.T, s *service) {
	t.Helper()
	hold := newLatch(t, "hold")
	var body []byte
	for i, value := range [][]byte{hold.value(), []byte("{}"), badValue, laterValue} {
		body = appendPacked(body, "joined", strconv.Itoa(i), uint64(i), value)
	}
	request := s.request(t, "", "", 0, body)
	request.Header = http.Header{"Headway-Joined": {"4"}, "Content-Type": {"application/vnd.headway.joined"}}
	response, err := (&http.Client{Timeout: kafkatest.Patience}).Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if got := response.Header.Get("Content-Type"); got != "application/vnd.headway.results" {
		t.Errorf("the reply is %s, of the type %q", response.Status, got)
	}
	type result struct {
		Index, Status int
		RetryAfter    int `json:"retry_after_seconds"`
	}
	lines, got := bufio.NewScanner(response.Body), [4]result{}
	for read := 1; lines.Scan(); read++ {
		var r result
		if err := json.Unmarshal(lines.Bytes(), &r); err != nil {
			t.Fatal(err)
		}
		got[r.Index] = r
		if read == 3 { // The others were answered while it still ran.
			if later := send(t, s.request(t, "joined", "0", 9, []byte("{}"))); later.status != http.StatusServiceUnavailable {
				t.Errorf("a later record of the busy key gives %v, want 503", later)
			}
			hold.open(t)
		}
	}
	if want := [4]result{{0, 204, 0}, {1, 204, 0}, {2, 422, 0}, {3, 503, 1}}; got != want || lines.Err() != nil {
		t.Errorf("the results are %v (%v), want %v", got, lines.Err(), want)
	}
}

// appendPacked adds a first attempt in partition 0, with no headers, as docs/relay.md describes it.
func appendPacked(body []byte, topic, key string, offset uint64, value []byte) []byte {
	const partition, timestamp, attempt, headers = 0, 1_800_000_000_000, 1, 0
	be := endian.BigEndian
	body = be.AppendUint64(be.AppendUint64(be.AppendUint32(body, partition), offset), timestamp)
	body = be.AppendUint32(be.AppendUint32(body, attempt), headers)
	for _, field := range []string{topic, key, "0/" + key, string(value)} {
		body = append(be.AppendUint32(body, uint32(len(field))), field...)
	}
	return body
}
