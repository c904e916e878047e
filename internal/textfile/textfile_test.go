package textfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEveryMarkedEncodingGivesTheSameText(t *testing.T) {
	for name, content := range map[string]string{
		"UTF-8":        "pä\r\n",
		"marked UTF-8": "\xef\xbb\xbfpä\r\n",
		"UTF-16LE":     "\xff\xfep\x00\xe4\x00\r\x00\n\x00",
		"UTF-16BE":     "\xfe\xff\x00p\x00\xe4\x00\r\x00\n",
	} {
		if text, err := Read(write(t, content)); text != "pä\r\n" || err != nil {
			t.Errorf("%s: got %q, %v", name, text, err)
		}
	}
}

func TestRefusalsNameTheCauseAndNothingElse(t *testing.T) {
	for name, c := range map[string]struct{ content, want string }{
		"Windows-1252":        {"a\nsecret\xe4\n", "line 2 is not UTF-8"},
		"far into the file":   {strings.Repeat("secret\n", 5000) + "\xe4\n", "line 5001 is not UTF-8"},
		"at the very end":     {"secret\xe4", "line 1 is not UTF-8"},
		"behind a UTF-8 mark": {"\xef\xbb\xbfsecret\xe4\n", "line 1 is not UTF-8"},
		"unmarked UTF-16":     {"p\x00\xe4\x00", "not text"},
		"half a surrogate":    {"\xff\xfe\x00\xd8p\x00", "not text"},
		"UTF-16 cut short":    {"\xff\xfep\x00q", "not text"},
		"UTF-32":              {"\xff\xfe\x00\x00p\x00\x00\x00", "not text"},
		"too large":           {strings.Repeat("a", MaxBytes+1), "limit of 1 MiB"},
	} {
		text, err := Read(write(t, c.content))
		if text != "" || err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %.20q, %v; want %q", name, text, err, c.want)
		}
	}
	if _, err := Read(filepath.Join(t.TempDir(), "secret")); !errors.Is(err, fs.ErrNotExist) || strings.Contains(err.Error(), "secret") {
		t.Errorf("a missing file: %v", err)
	}
	if _, err := Read(t.TempDir()); !errors.Is(err, ErrFolder) {
		t.Errorf("a folder: %v", err)
	}
}

func TestLatin1GivesWayToAMark(t *testing.T) {
	for content, want := range map[string]string{"p\xe4": "pä", "pä": "pÃ¤", "\xef\xbb\xbfpä": "pä"} {
		if text, err := DecodeLatin1([]byte(content)); text != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", content, text, err, want)
		}
	}
}

func TestATildeIsTheHomeFolder(t *testing.T) {
	home := filepath.Dir(write(t, "found"))
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	if text, err := Read("~/secret"); text != "found" || err != nil {
		t.Errorf("got %q, %v", text, err)
	}
	t.Setenv("HOME", "")
	t.Setenv("USERPROFILE", "")
	if _, err := Read("~/secret"); err == nil || !strings.Contains(err.Error(), "~") {
		t.Errorf("without a home: %v", err)
	}
}

func TestASCIIFormatsKeepOtherBytes(t *testing.T) {
	for content, want := range map[string]string{"# \xe4\nk": "# \xe4\nk", "\xef\xbb\xbfk": "k", "\xff\xfek\x00": "k"} {
		if text, err := DecodeASCII([]byte(content)); text != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", content, text, err, want)
		}
	}
}
