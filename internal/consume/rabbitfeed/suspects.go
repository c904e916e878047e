package rabbitfeed

import "time"

const (
	// A message is bad once the process has ended in its call so many times in a row. Only
	// another's success tells that from being killed during an outage, so without one it takes far more.
	crashesWithProof, crashesWithoutProof = 10, 100
	// atOnce is how soon a call must end the process for the crash to need no proof of its own.
	atOnce = 250 * time.Millisecond

	// A suspect lets the others go first: briefly, for each of its crashes, if some call has
	// succeeded, and otherwise for long enough that one may.
	headStart         = 100 * time.Millisecond
	headStartForProof = time.Second
	longestHeadStart  = 10 * time.Second
)

// A suspect is a rescued message whose call has begun, and has never been seen to end.
type suspect struct {
	Calls int `json:"calls"`
	// Proven counts those that an outage does not explain: another call had succeeded in the
	// same process or, after such a one, the process ended at once. By then no other may be left to succeed.
	Proven int `json:"proven,omitempty"`
}

// A verdict is what to do with a rescued message that is about to be called.
type verdict int

const (
	call verdict = iota
	// callAlone is for a message whose call was cut short. Its fellow suspects are spared another crash.
	callAlone
	postpone
	// failPermanently fails it for good, without a call.
	failPermanently
)

// judge takes how long ago the message first came up, and whether a call has succeeded in this process.
func (s suspect) judge(waited time.Duration, succeeded bool) verdict {
	each := headStartForProof
	if succeeded || s.Proven > 0 {
		each = headStart
	}
	switch {
	case s.Calls == 0:
		return call
	case s.Calls >= crashesWithoutProof, s.Proven >= crashesWithProof:
		return failPermanently
	case s.Calls > 1 && waited < min(time.Duration(s.Calls)*each, longestHeadStart):
		return postpone
	default:
		return callAlone
	}
}

// called is what to store before a call.
func (s suspect) called(succeeded bool) suspect {
	s.Calls++
	if succeeded || s.Proven > 0 {
		s.Proven++
	}
	return s
}

// lasted takes back the proof that a call had only borrowed from an earlier one.
func (s suspect) lasted() suspect {
	s.Proven = max(0, s.Proven-1)
	return s
}
