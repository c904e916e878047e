// Package lists has what the standard slices package lacks.
package lists

// Filter returns the items to keep, in a new slice. It is nil if there are none.
func Filter[T any](all []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range all {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
