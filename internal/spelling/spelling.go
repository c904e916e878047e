// Package spelling finds the name that was probably meant by one that does not exist.
package spelling

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate that is the fewest edits from typed, in any letter case, and how many those are.
// The first wins a tie. Without candidates, the edits are more than any bound.
func Nearest(typed string, candidates []string) (name string, edits int) {
	typed = strings.ToLower(typed)
	length := utf8.RuneCountInString(typed)
	edits = math.MaxInt
	for _, candidate := range candidates {
		if gap := length - utf8.RuneCountInString(candidate); max(gap, -gap) >= edits {
			continue // The lengths alone rule it out.
		}
		if distance := levenshtein.ComputeDistance(typed, strings.ToLower(candidate)); distance < edits {
			name, edits = candidate, distance
		}
	}
	return name, edits
}

// Suggest returns a candidate only if it is plausible: one within a few edits, or else the shortest that contains typed.
// The order of the candidates does not matter.
func Suggest(typed string, candidates []string) (string, bool) {
	const shortestPart = 3 // A shorter one is found in too many names.
	typed = strings.ToLower(strings.TrimSpace(typed))
	candidates = slices.Sorted(slices.Values(candidates))
	if name, edits := Nearest(typed, candidates); edits <= max(2, len(typed)/3) && edits < len(typed) {
		return name, true
	}
	containing := slices.DeleteFunc(candidates, func(candidate string) bool { return !strings.Contains(strings.ToLower(candidate), typed) })
	if len(typed) < shortestPart || len(containing) == 0 {
		return "", false
	}
	name, _ := Nearest(typed, containing)
	return name, true
}
