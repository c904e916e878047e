// Package errtext recognises the errors that franz-go tells apart only in words.
// No other package matches on the client's text, so an upgrade is checked here alone.
package errtext

import (
	"slices"
	"strings"
)

// A Phrase is a part of the text of one of the client's errors.
type Phrase string

// Failures of a connection.
const (
	DialFailed Phrase = "unable to dial"
	// ConnectionDied is from a connection that the client is still closing after an earlier failure.
	ConnectionDied Phrase = "the broker connection has died"

	// The three moments at which a listener with other security settings hangs up.
	ClosedAfterDial      Phrase = "immediately after a dial"
	ClosedOnAPIVersions  Phrase = "is TLS missing"
	ClosedOnFirstRequest Phrase = "is SASL missing"

	// Answers that are not in Kafka's protocol.
	GotHTTP          Phrase = "'HTTP'"
	GotTLSAlert      Phrase = "tls alert"
	BadResponseSize  Phrase = "response size"
	BadAPIVersions   Phrase = "ApiVersions"
	BadCorrelationID Phrase = "correlation ID"
)

// Requests that the client does not send.
const (
	BrokerTooOld   Phrase = "broker is too old"
	UnknownRequest Phrase = "request key is unknown"
)

// Options that do not go together.
const (
	PartitionsWithGroup   Phrase = "direct-partition"
	ShareGroupOption      Phrase = "ShareGroup"
	CallbacksWithoutGroup Phrase = "assigned/revoked/lost"
)

// Has reports whether err has any of the phrases. A nil error has none.
func Has(err error, phrases ...Phrase) bool {
	return err != nil && slices.ContainsFunc(phrases, func(p Phrase) bool { return strings.Contains(err.Error(), string(p)) })
}
