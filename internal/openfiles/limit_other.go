//go:build !unix

package openfiles

import "math"

// Limit is out of reach on this system.
func Limit() int { return math.MaxInt32 }
