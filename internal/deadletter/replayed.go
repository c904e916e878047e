package deadletter

// replayGroupHeader names the group that a replayed record is meant for.
const replayGroupHeader = "headway.replay.group"

// Header is one of a record's headers, as the runtime holds it.
type Header = struct {
	Key   string
	Value []byte
}

// Delivery is a record as a consumer reads it.
type Delivery struct {
	Topic      string
	Partition  int32
	Key, Value []byte
	Headers    []Header
}

// ReplayedForAnother reports whether the record is a replay of another group's
// dead letter. This group has had the original, and must pass over the copy.
func (d Delivery) ReplayedForAnother(group string) bool {
	for _, h := range d.Headers {
		if h.Key == replayGroupHeader {
			return string(h.Value) != group
		}
	}
	return false
}
