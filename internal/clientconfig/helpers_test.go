package clientconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
)

// secret is in every test's passwords, and must be in no message.
const secret = "hunter2"

func TestMain(m *testing.M) {
	// No test may find this machine's own credentials, or ask a metadata service for any.
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "KRB5") || name == "KAFKA_OPTS" {
			os.Unsetenv(name)
		}
	}
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	for _, name := range []string{"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "KRB5_CONFIG", "KRB5CCNAME"} {
		os.Setenv(name, os.DevNull)
	}
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write[T string | []byte](t *testing.T, content T) string {
	t.Helper()
	return rewrite(t, filepath.Join(t.TempDir(), "f"), content)
}

func rewrite[T string | []byte](t *testing.T, path string, content T) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

type loader func(path string) (*Client, error)

// asList stands for the YAML, with a key=value on each line.
func asList(path string) (*Client, error) {
	var properties []Property
	for i, line := range strings.Split(string(must(os.ReadFile(path))), "\n") {
		key, value, _ := strings.Cut(line, "=")
		properties = append(properties, Property{Key: key, Value: value, Place: fmt.Sprint("f:", i+1), Dir: filepath.Dir(path)})
	}
	return FromProperties(properties)
}

func loaded(t *testing.T, load loader, lines ...string) *Client {
	t.Helper()
	client, err := load(write(t, strings.Join(lines, "\n")))
	if err != nil {
		t.Fatal(err)
	}
	says(t, fmt.Sprintf("%v %+[1]v %#[1]v %[1]s", any(client)))
	return client
}

func refused(t *testing.T, load loader, text string, want ...string) {
	t.Helper()
	if _, err := load(write(t, text)); err == nil {
		t.Errorf("no error for %.200q, want %q", text, want)
	} else {
		says(t, err, want...)
	}
}

// says checks that a message holds some words, and no secret.
func says(t *testing.T, message any, want ...string) {
	t.Helper()
	text := fmt.Sprint(message)
	for _, words := range want {
		if !strings.Contains(text, words) {
			t.Errorf("%q lacks %q", text, words)
		}
	}
	if strings.Contains(text, secret) {
		t.Errorf("%q holds a secret", text)
	}
}

// optionOf returns what a client made from the options has for one of them.
func optionOf(c *Client, option any) any {
	client := must(kgo.NewClient(c.Options...))
	defer client.Close()
	return client.OptValue(option)
}

// tryLogin returns the first message of a login.
func tryLogin(t *testing.T, c *Client) (string, error) {
	t.Helper()
	_, first, err := optionOf(c, kgo.SASL).([]sasl.Mechanism)[0].Authenticate(t.Context(), "localhost:9092")
	return string(first), err
}

func loginMessage(t *testing.T, c *Client) string {
	t.Helper()
	first, err := tryLogin(t, c)
	if err != nil {
		t.Fatal(err)
	}
	return first
}
