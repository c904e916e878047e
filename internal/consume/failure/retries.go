package failure

import "time"

// retryShare is the part of the calls that retries may take while they keep failing.
const retryShare = 4

// Retries bounds the calls that go to records which have failed before. They are the oldest,
// and would otherwise come before every healthy record, however many and slow they are.
type Retries struct {
	// earned rises while retries succeed, so that a backlog of them drains at full speed.
	earned    int
	notBefore time.Duration
}

// Calls is how many of a limit's calls may be retries.
func (r *Retries) Calls(limit int) int { return min(limit, max(1, limit/retryShare)+r.earned) }

// NotBefore is the earliest time for a retry while other records wait.
func (r *Retries) NotBefore() time.Duration { return r.notBefore }

// Ended notes a call that held a retry.
func (r *Retries) Ended(succeeded bool, began, now time.Duration, limit int) {
	if succeeded {
		r.earned, r.notBefore = min(r.earned+1, limit), 0
		return
	}
	r.earned = max(0, r.earned-2)
	if limit < retryShare {
		// One call is more than their share, so they get that of its time.
		r.notBefore = now + (now-began)*(retryShare-1)
	}
}
