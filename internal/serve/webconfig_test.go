package serve_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headway/headway/internal/serve"
)

func TestAMisplacedPasswordInTheWebConfigurationIsNotQuoted(t *testing.T) {
	path := saveWebConfig(t, "basic_auth_users: s3cret\n")
	if err := serve.CheckWebConfig(path); err == nil || strings.Contains(err.Error(), "s3cret") ||
		!strings.Contains(err.Error(), "line 1") {
		t.Errorf("got %v", err)
	}
}

// hashOfPw is a bcrypt hash of "pw".
const hashOfPw = "$2b$04$abcdefghijklmnopqrstuuyvPXIbu7xe6/CED2DzX8z6Si09MlzlW"

func saveWebConfig(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "web.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestASlipInTheWebConfigurationIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "holds no settings",
		"basic_auth_users:\n#  ops: x\n":   "web.yaml:1: basic_auth_users names no user",
		"basic_auth_users:\nops: s3cret\n": "indent `NAME: HASH`",
		"tls_server_config:\n":             "names no certificate",
		"tls_server_config:\n  cert_file: ''\n  key_file:\n":                 "names no certificate",
		"tls_server_config: {min_version: TLS13}":                            "names no certificate",
		"http_server_config: {}\n---\nbasic_auth_users:\n  ops: " + hashOfPw: "web.yaml:3: a second document",
		"basic_auth_users:\n  ops: s3cret\n":                                 "web.yaml:2: a password must be a bcrypt hash",
		"basic_auth_users:\n  ops:\n":                                        "web.yaml:2: a password must be a bcrypt hash",
		"basic_auth_users:\n  ops: *s3cret\n":                                "a value begins with *",
		"basic_auth_users:\n  ops:s3cret\n":                                  "line 2: this is the wrong kind of value",
		"basic_auth_user: {}\ncert: x\n":                                     `web.yaml: line 1: unknown key "basic_auth_user"`,
	} {
		err := serve.CheckWebConfig(saveWebConfig(t, text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") ||
			strings.Contains(err.Error(), "\n") {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestWhatAWebConfigurationTurnsOn(t *testing.T) {
	for text, authenticates := range map[string]bool{
		"tls_server_config: {}\nbasic_auth_users: {}\n":                  false,
		"http_server_config: {http2: false}\n":                           false,
		"basic_auth_users:\n  ops: " + hashOfPw + "\n  Ops: " + hashOfPw: true,
	} {
		path := saveWebConfig(t, text)
		if err := serve.CheckWebConfig(path); err != nil || serve.Scheme(path) != "http" || serve.Authenticates(path) != authenticates {
			t.Errorf("%q gave %v, %s, and authenticates: %t", text, err, serve.Scheme(path), serve.Authenticates(path))
		}
	}
}
