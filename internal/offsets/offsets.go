// Package offsets holds sets of offsets as ranges.
package offsets

// Range is the offsets from From up to, but not including, To.
type Range struct{ From, To int64 }

// Append adds a range that starts no earlier than the last one of an ascending
// set. It drops an empty range and joins those that touch.
func Append(set []Range, r Range) []Range {
	if r.To <= r.From {
		return set
	}
	if last := len(set) - 1; last >= 0 && r.From <= set[last].To {
		set[last].To = max(set[last].To, r.To)
		return set
	}
	return append(set, r)
}

// Below is the part of an ascending set that lies below an offset.
func Below(set []Range, offset int64) []Range {
	var below []Range
	for _, r := range set {
		below = Append(below, Range{From: r.From, To: min(r.To, offset)})
	}
	return below
}

// End is where an ascending set ends, or else otherwise.
func End(set []Range, otherwise int64) int64 {
	if len(set) == 0 {
		return otherwise
	}
	return set[len(set)-1].To
}

// From is the part of an ascending set that lies at or above an offset.
func From(set []Range, offset int64) []Range {
	var above []Range
	for _, r := range set {
		above = Append(above, Range{From: max(r.From, offset), To: r.To})
	}
	return above
}
