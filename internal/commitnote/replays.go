package commitnote

import "encoding/binary"

// PassesOverReplays reports whether a commit's metadata is from a consumer that
// passes over a dead letter which was replayed for another group. Only a consumer
// writes vitals, and all that say which log they read know the mark of a replay.
func PassesOverReplays(place Place, text string) bool {
	const tagOfLog = 3
	payload, ok := unseal(place, text)
	commit, n := binary.Uvarint(payload)
	if !ok || n <= 0 || place.Commit < 0 || commit != uint64(place.Commit) {
		return false
	}
	seen := map[byte]bool{}
	for sections := payload[n:]; len(sections) > 0; {
		tag, _, rest, ok := cutSection(sections)
		if !ok {
			return false
		}
		seen[tag], sections = true, rest
	}
	return seen[tagOfLog] && seen[tagVitals]
}
