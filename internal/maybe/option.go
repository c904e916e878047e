package maybe

import "encoding/json"

// Option is a T or unknown, for what is no figure. The zero Option is unknown, and is null in JSON.
type Option[T any] struct {
	value T
	known bool
}

// Some returns a known Option.
func Some[T any](v T) Option[T] { return Option[T]{value: v, known: true} }

// Get returns the value and whether it is known.
func (m Option[T]) Get() (T, bool) { return m.value, m.known }

// Known reports whether there is a value.
func (m Option[T]) Known() bool { return m.known }

// Or returns the value, or fallback when it is unknown.
func (m Option[T]) Or(fallback T) T {
	if m.known {
		return m.value
	}
	return fallback
}

// MarshalJSON writes the value, or null.
func (m Option[T]) MarshalJSON() ([]byte, error) {
	if !m.known {
		return []byte("null"), nil
	}
	return json.Marshal(m.value)
}

// UnmarshalJSON reads null as unknown.
func (m *Option[T]) UnmarshalJSON(data []byte) error { return unmarshal(data, m, Some) }

func unmarshal[M, T any](data []byte, into *M, known func(T) M) error {
	var v *T
	if err := json.Unmarshal(data, &v); err != nil {
		return err
	}
	var unknown M
	if *into = unknown; v != nil {
		*into = known(*v)
	}
	return nil
}
