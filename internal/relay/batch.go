package relay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/headway/headway"
)

// batchReply is the body of the reply to a batch. Its JSON form is a public contract.
type batchReply struct {
	Results []batchResult `json:"results"`
}

type batchResult struct {
	Status     int             `json:"status"`
	Error      json.RawMessage `json:"error"`
	RetryAfter float64         `json:"retry_after_seconds"`
}

// postBatch posts records of one route.
func (r *Relay) postBatch(ctx context.Context, records []*headway.Record, who tenant) error {
	header := http.Header{"Content-Type": {"application/json"}, "Headway-Batch": {strconv.Itoa(len(records))}}
	const bytesPerResult = 8 << 10
	longest := 64<<10 + bytesPerResult*len(records)
	answer, err := r.post(ctx, records[0].Topic, who, header, r.encodeBatch(records), int64(longest)+1)
	switch {
	case err != nil:
		return err
	case answer.status == http.StatusRequestEntityTooLarge && len(records) == 1:
		return r.postOversized(ctx, records[0], answer)
	case !answer.succeeded() && len(records) == 1:
		return r.judge(answer, records[0])
	case !answer.succeeded():
		// The runtime halves a batch that fails as a whole, which is what 413 asks for.
		return answer.failure(answer.from.accepted.any(records[0]))
	case len(answer.body) > longest:
		return errors.New("the reply to a batch is too long: keep each result under 8 KiB")
	case saysNothing(answer.body) && answer.status != http.StatusMultiStatus:
		return r.judgeEach(slices.Repeat([]reply{answer}, len(records)), records)
	}
	results, err := decodeResults(answer.body, len(records))
	if err != nil {
		return err
	}
	replies := make([]reply, len(results))
	for i, result := range results {
		replies[i] = reply{
			status: result.Status, retryAfter: inSeconds(result.RetryAfter), body: []byte(gjson.ParseBytes(result.Error).String()),
			from: answer.from, secrets: answer.secrets,
		}
	}
	return r.judgeEach(replies, records)
}

// saysNothing reports whether a body is one that frameworks send for a handler that returns
// no result. Any other may be a misspelt report of failures.
func saysNothing(body []byte) bool {
	text := strings.ToLower(strings.Join(strings.Fields(string(body)), ""))
	// Express sends the status's name for sendStatus.
	return slices.Contains([]string{"", "null", "{}", `""`, "ok", `"ok"`, "created", "accepted"}, text)
}

// postOversized tries the plain form of a record that may be too large only in base64.
func (r *Relay) postOversized(ctx context.Context, record *headway.Record, refusal reply) error {
	answer, err := r.post(ctx, record.Topic, r.tenantOf(record), r.headerOf(record), record.Value, errorTextBytes)
	if err != nil {
		return err
	}
	if results := gjson.GetBytes(answer.body, "results"); results.IsArray() && len(results.Array()) == 0 {
		answer = refusal // The service took the value for a batch of no records.
	}
	return r.judge(answer, record)
}

func (r *Relay) judgeEach(replies []reply, records []*headway.Record) error {
	// A success anywhere in the batch is proof for its rejections.
	for i, one := range replies {
		if one.succeeded() {
			one.from.accepted.add(records[i])
		}
	}
	failures := headway.BatchError{}
	for i, one := range replies {
		if err := r.judge(one, records[i]); err != nil {
			failures[i] = err
		}
	}
	if len(failures) == 0 {
		return nil
	}
	return failures
}

// decodeResults believes none unless each record has one.
func decodeResults(body []byte, records int) ([]batchResult, error) {
	const expected = `answer 204, or {"results": [{"status": 200}, ...]} with one result for each record`
	var decoded batchReply
	if json.Unmarshal(body, &decoded) != nil { // Its error may quote the reply.
		return nil, errors.New("the reply to a batch is malformed: " + expected)
	}
	if len(decoded.Results) != records {
		return nil, fmt.Errorf("the reply has %d results for %d records: %s", len(decoded.Results), records, expected)
	}
	for i, result := range decoded.Results {
		if result.Status < 200 || result.Status > 599 {
			return nil, fmt.Errorf("result %d of the reply has no HTTP status: %s", i, expected)
		}
	}
	return decoded.Results, nil
}
