package serve_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headway/headway/internal/serve"
)

func TestAMisplacedPasswordInTheWebConfigurationIsNotQuoted(t *testing.T) {
	path := filepath.Join(t.TempDir(), "web.yaml")
	if err := os.WriteFile(path, []byte("basic_auth_users: s3cret\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := serve.CheckWebConfig(path); err == nil || strings.Contains(err.Error(), "s3cret") || !strings.Contains(err.Error(), "line 1") {
		t.Errorf("got %v", err)
	}
}
