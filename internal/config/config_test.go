package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/headway/headway/internal/textfile"
)

func describe(s Section) (out string) {
	for _, setting := range s.Settings {
		out += fmt.Sprintf("%s=%q", setting.Name(), setting.Values)
		for _, inner := range setting.Sections {
			out += "{" + describe(inner) + "}"
		}
	}
	return out
}

func save(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "headway.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAFileInAnotherEncodingIsRefusedWithItsLine(t *testing.T) {
	_, err := Read(save(t, "client:\n  sasl.password: p\xe4\n"))
	if err == nil || !strings.Contains(err.Error(), "headway.yaml: line 2 is not UTF-8") {
		t.Errorf("a file in Windows-1252: %v", err)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "reaction-time: 10m\nclusters:\n  - name: 007\n    brokers: [a, b]\n"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"clean": clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "byte-order mark": "\ufeff" + clean, "UTF-16": string(wide),
		"markers":     "---\n" + clean + "---\n",
		"underscores": "reaction_time : '10m'  # Soon.\nClusters:\n- name: 007\n  brokers:\n  - a\n  -\n  - \"b\"",
		"JSON":        `{"reactionTime": "10m", "clusters": [{"name": "007", "brokers": ["a", "b"]}]}`,
		"merged":      "reaction-time: |\n  10m\nclusters:\n  - name: 007\n    <<: {name: other, brokers: [a, b]}\n",
	} {
		section, err := Read(save(t, text))
		if got, want := describe(section), `reaction-time=["10m"]clusters=[]{name=["007"]brokers=["a" "b"]}`; got != want || err != nil {
			t.Errorf("%s: %s, %v", name, got, err)
		}
	}
}

func TestAFileThatIsAmbiguousOrTooLargeIsRefusedWithItsLine(t *testing.T) {
	bomb := []byte("a0: &a0 [x, x, x, x, x, x, x, x]\n")
	for i := 1; i < 20; i++ {
		bomb = fmt.Appendf(bomb, "a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8))
	}
	for text, want := range map[string]string{
		"a: 1\nA: 2":                "f:2: \"A\" is already set on line 1",
		"a: 1\n---\nb: 2":           "f:3: a second document",
		"a:\n\tb: 1":                "indent with plain spaces",
		"a=1":                       "f:1: write settings as",
		"password: *hunter2":        "a value begins with *",
		"password: !hunter2":        "f:1: put single quotes",
		"a: &a [*a]":                "past the limit",
		string(bomb):                "past the limit",
		"objective: 1m\nwindwo: 2m": `f:2: unknown key "windwo": the nearest that fits here is "window"`,
		"token=hunter2: x":          "f:1: this is no key",
	} {
		section, err := parse("f", text)
		if err == nil {
			err = section.Allow([]string{"objective", "window"})
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: %v, want %q", text, err, want)
		}
	}

	if _, err := Read(save(t, strings.Repeat("#\n", textfile.MaxBytes))); err == nil || !strings.Contains(err.Error(), "1 MiB") {
		t.Errorf("a large file: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("a: &x {b: [1, 2]}\nc: {<<: *x}\n? [d]\n: e\n")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parse("f", text); err != nil && !strings.HasPrefix(err.Error(), "f:") {
			t.Errorf("an error without its place: %v", err)
		}
	})
}
