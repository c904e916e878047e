//go:build unix

package openfiles

import (
	"math"
	"syscall"
)

// Limit is the most descriptors that may be open. Go has already raised it as far as it may.
func Limit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
