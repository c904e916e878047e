package flagset

import (
	"errors"
	"strconv"
	"strings"
)

// ParseOffset is decimal even with a leading zero, and takes the commas with
// which offsets are printed.
func ParseOffset(typed string) (int64, error) {
	offset, err := strconv.ParseUint(strings.NewReplacer(",", "", "_", "").Replace(strings.TrimSpace(typed)), 10, 63)
	if err != nil {
		return 0, errors.New("write one whole number, 0 or more")
	}
	return int64(offset), nil
}

// ParsePartition takes no comma, which would be a list.
func ParsePartition(typed string) (int32, error) {
	partition, err := strconv.ParseUint(strings.TrimSpace(typed), 10, 31)
	if err != nil {
		return 0, errors.New("write one whole number, 0 or more")
	}
	return int32(partition), nil
}
