package target

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAPasswordFileIsReadRightOrRefused(t *testing.T) {
	for content, refusal := range map[string]string{
		"pä":                                "",
		"\ufeffpä\r\n":                      "",
		"\xff\xfep\x00\xe4\x00\r\x00\n\x00": "",
		"p\xe4":                             "line 1 is not UTF-8",
		"p\x00\xe4\x00":                     "save",
		"ann\npä":                           "one line",
		"\n":                                "one line",
	} {
		path := filepath.Join(t.TempDir(), "password")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		password, err := readPassword(path)
		switch {
		case refusal == "" && (err != nil || password != "pä"):
			t.Errorf("%q is read as %q, %v", content, password, err)
		case refusal != "" && (err == nil || !strings.Contains(err.Error(), refusal) || strings.Contains(err.Error(), path)):
			t.Errorf("%q gives %v, want %q", content, err, refusal)
		}
	}
}
