package relay

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/headway/headway/internal/human"
)

// control guards a route that changes the relay.
func (rs *routes) control(change http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !rs.AllowControl:
			http.Error(w, "this route is off: start the relay with --allow-control", http.StatusForbidden)
		case fromBrowser(r):
			http.Error(w, "a web page may not call this route: send no Origin or Sec-Fetch-Site header", http.StatusForbidden)
		default:
			rs.unlessHung(change)(w, r)
		}
	}
}

// fromBrowser is stricter than http.CrossOriginProtection, which lets in a page whose name
// has been rebound to the relay's address. The relay has no page of its own to allow for.
func fromBrowser(r *http.Request) bool {
	return r.Header["Origin"] != nil || r.Header["Sec-Fetch-Site"] != nil
}

// confirm logs a change, and answers with its outcome. The names are a public contract.
func (rs *routes) confirm(w http.ResponseWriter, r *http.Request, message, name string, value any) {
	rs.relay.log.Info(message, name, value, "from", r.RemoteAddr)
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]any{name: value})
}

func (rs *routes) release(w http.ResponseWriter, r *http.Request) {
	rs.confirm(w, r, "released the held records on request", "released", rs.Consumer.ReleaseHeld())
}

func (rs *routes) pause(w http.ResponseWriter, r *http.Request) {
	rs.Consumer.Pause()
	rs.confirm(w, r, "paused on request", "paused", true)
}

func (rs *routes) resume(w http.ResponseWriter, r *http.Request) {
	rs.Consumer.Resume()
	rs.confirm(w, r, "resumed on request", "paused", false)
}

func (rs *routes) setRate(w http.ResponseWriter, r *http.Request) {
	const longestBody = 256
	perSecond, err := readRate(http.MaxBytesReader(w, r.Body, longestBody))
	if err == nil {
		err = rs.Consumer.SetRateLimit(perSecond)
	}
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadRequest)
	case perSecond == 0:
		rs.confirm(w, r, "lifted the rate limit on request", "records_per_second", nil)
	default:
		rs.confirm(w, r, "set the rate limit on request", "records_per_second", perSecond)
	}
}

var errNotARate = errors.New("the whole body must be a rate, or off")

// readRate gives 0 for no limit.
func readRate(body io.Reader) (float64, error) {
	typed, err := io.ReadAll(body)
	if err != nil {
		return 0, errNotARate
	}
	text := strings.TrimSpace(string(typed))
	if strings.EqualFold(text, "off") {
		return 0, nil
	}
	perSecond, err := human.ParseRate(text, true)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%w: %w", errNotARate, err)
	case perSecond == 0:
		return 0, errors.New("a rate of 0 is ambiguous: send off for no limit, or POST /api/v1/pause to stop")
	}
	return perSecond, nil
}
