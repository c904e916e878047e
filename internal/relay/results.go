package relay

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"
)

var errNoResult = errors.New("a joined reply lacks a result")

// joinedResult is a line of a joined reply. Its JSON form is a public contract.
type joinedResult struct {
	Index      int     `json:"index"`
	Status     int     `json:"status"`
	Error      string  `json:"error"`
	RetryAfter float64 `json:"retry_after_seconds"`
	Millis     float64 `json:"duration_ms"`
}

// parseResult leaves Index and Millis negative if the line does not give them.
func parseResult(line []byte) joinedResult {
	// Reflection would be a sixth of the relay's work, so a success as our packages spell it is read by hand.
	rest, begins := bytes.CutPrefix(line, []byte(`{"index":`))
	rest, ends := bytes.CutSuffix(rest, []byte("}"))
	if first, second, found := bytes.Cut(rest, []byte(`,"status":204,"duration_ms":`)); begins && ends && found {
		index, indexErr := strconv.Atoi(string(first))
		millis, err := strconv.ParseFloat(string(second), 64)
		if err == nil && indexErr == nil && json.Valid(first) && json.Valid(second) { // strconv takes more, such as Inf and 0x1p2.
			return joinedResult{Index: index, Status: http.StatusNoContent, Millis: millis}
		}
	}
	result := joinedResult{Index: -1, Millis: -1}
	if json.Unmarshal(line, &result) != nil || result.Status < 200 || result.Status > 599 {
		result.Index = -1
	}
	return result
}

// readResults ends each call as its line arrives. The others
// keep their keys until the reply ends, even past a line that means nothing.
func (r *Relay) readResults(t *target, body io.Reader, calls []*joinedCall, secrets *secrets) error {
	lines, left := bufio.NewScanner(io.LimitReader(body, longestReply)), len(calls)
	lines.Buffer(nil, longestReply)
	for lines.Scan() {
		result := parseResult(lines.Bytes())
		if result.Index < 0 || result.Index >= len(calls) || calls[result.Index].ended.Load() {
			continue
		}
		call := calls[result.Index]
		left--
		answer := reply{status: result.Status, retryAfter: inSeconds(result.RetryAfter), secrets: secrets}
		took := time.Since(call.began)
		if !answer.succeeded() {
			answer.body = []byte(result.Error[:min(len(result.Error), errorTextBytes)])
		} else if result.Millis >= 0 {
			answer.service = inSeconds(result.Millis / 1e3)
			r.timing.note(answer.service, took)
		}
		r.health.answered()
		t.joiner.heard(true, took)
		call.end(answer, nil)
	}
	if left == 0 {
		return nil
	}
	return errors.Join(errNoResult, lines.Err())
}
