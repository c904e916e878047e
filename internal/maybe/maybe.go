// Package maybe holds values that may be unknown, so that a failed
// measurement cannot be mistaken for zero.
package maybe

import (
	"fmt"
	"math"
)

// Number is what a Value can hold.
type Number interface {
	~int | ~int32 | ~int64 | ~float64
}

// Value is a number or unknown. The zero Value is unknown, and is null in JSON.
//
// It takes one word, since a large cluster has millions. One pattern of bits is given up to mean unknown, and the
// number is stored as its difference from that.
type Value[N Number] struct{ bits uint64 }

const (
	unknownInteger = 1 << 63           // The least int64.
	unknownFloat   = 0x7ff<<52 | 0xbad // A NaN that no arithmetic yields.
)

// Of returns a known Value.
func Of[N Number](n N) Value[N] {
	if N(1)/2 == 0 {
		return Value[N]{uint64(int64(n)) ^ unknownInteger}
	}
	return Value[N]{math.Float64bits(float64(n)+0) ^ unknownFloat} // The sum turns -0 into 0, so that the two are equal.
}

// Known reports whether there is a number.
func (m Value[N]) Known() bool { return m.bits != 0 }

// Get returns the number and whether it is known.
func (m Value[N]) Get() (N, bool) { return m.Or(0), m.bits != 0 }

// Or returns the number, or fallback when it is unknown.
func (m Value[N]) Or(fallback N) N {
	if m.bits == 0 {
		return fallback
	}
	if N(1)/2 == 0 {
		return N(int64(m.bits ^ unknownInteger))
	}
	return N(math.Float64frombits(m.bits ^ unknownFloat))
}

// String is for logs and tests.
func (m Value[N]) String() string {
	if !m.Known() {
		return "unknown"
	}
	return fmt.Sprint(m.Or(0))
}

// MarshalJSON writes the number, or null.
func (m Value[N]) MarshalJSON() ([]byte, error) { return Option[N]{m.Or(0), m.Known()}.MarshalJSON() }

// UnmarshalJSON reads null as unknown.
func (m *Value[N]) UnmarshalJSON(data []byte) error { return unmarshal(data, m, Of) }
