package target

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headway/headway/internal/config"
)

func TestAnEntryThatWouldLeaveItsTeamUnwarnedIsRefused(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"owner:":                           ":3: owner is empty",
		`owner: ""`:                        ":3: owner is empty",
		"webhook: http://a/hunter2":        ":3: a webhook belongs to an owner",
		"webhook_url: http://a/hunter2":    ":3: a webhook belongs to an owner",
		"labels: {a: ${file:/run/secret}}": "or holds ${",
	} {
		path := filepath.Join(t.TempDir(), "entry.yaml")
		if err := os.WriteFile(path, []byte("match: a\nobjective: 1m\n"+line), 0o600); err != nil {
			t.Fatal(err)
		}
		entry, err := config.Read(path)
		if err == nil {
			_, err = readRule(entry, []string{"payments"})
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}
