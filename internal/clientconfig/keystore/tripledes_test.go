package keystore

import (
	"errors"
	"testing"
)

// Keys that openssl made are opened in the tests of clientconfig.
func TestTripleDESChecksLengthAndPadding(t *testing.T) {
	for name, c := range map[string]struct {
		size, iterations int
		want             error
	}{
		"empty":               {0, 1, errDamaged},
		"cut short":           {15, 1, errDamaged},
		"no iterations":       {16, 0, errDamaged},
		"too many iterations": {16, maxIterations + 1, errDamaged},
		"noise for padding":   {16, 1, ErrKeyPassword},
	} {
		key := tripleDESKey{Encrypted: make([]byte, c.size)}
		key.Scheme.Parameters.Iterations = c.iterations
		if _, err := key.decrypt("password"); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}
