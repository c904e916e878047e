package target

import (
	"os"
	"path/filepath"
	"testing"
)

func TestBlanksAtTheEndOfAPasswordFileAreDropped(t *testing.T) {
	path := filepath.Join(t.TempDir(), "password")
	for _, content := range []string{"p ä", "p ä\n", "p ä \r\n", "p ä\n \t\n"} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := readPassword(path); got != "p ä" || err != nil {
			t.Errorf("%q: got %q, %v", content, got, err)
		}
	}
}
