package rabbitfeed

import "time"

const (
	// A message is bad once the process has ended in its call so many times in a row. Only
	// another's success tells that from being killed during an outage, so without one it takes far more.
	crashesWithProof, crashesWithoutProof = 10, 100

	// A suspect lets the others go first: briefly, for each of its crashes, if some call has
	// succeeded, and otherwise for long enough that one may.
	headStart, headStartForProof, longestHeadStart = 100 * time.Millisecond, time.Second, 10 * time.Second
)

// A suspect is a rescued message whose call has begun, and has never been seen to end.
type suspect struct {
	Calls int `json:"calls"`
	// Proof says that another call had succeeded when one of those began.
	Proof bool `json:"proof,omitempty"`
}

// A verdict is what to do with a rescued message that is about to be called.
type verdict int

const (
	call verdict = iota
	// callAlone is for a message whose call was cut short. Its fellow suspects are spared another crash.
	callAlone
	postpone
	// condemn fails it for good, without a call.
	condemn
)

// judge takes how long ago the message first came up, and whether a call has succeeded in this process.
func (s suspect) judge(waited time.Duration, succeeded bool) verdict {
	each := headStartForProof
	if succeeded || s.Proof {
		each = headStart
	}
	switch {
	case s.Calls == 0:
		return call
	case s.Calls >= crashesWithoutProof, s.Calls >= crashesWithProof && s.Proof:
		return condemn
	case s.Calls > 1 && waited < min(time.Duration(s.Calls)*each, longestHeadStart):
		return postpone
	default:
		return callAlone
	}
}

// called is what to store before a call.
func (s suspect) called(succeeded bool) suspect { return suspect{s.Calls + 1, s.Proof || succeeded} }
