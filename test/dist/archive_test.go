//go:build dist

package dist

import (
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestArchiveMatchesItsChecksumAndIsComplete(t *testing.T) {
	t.Parallel()
	name := releaseName + ".tar.gz"
	got, want := readFile(t, downloads, "SHA256SUMS"), fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(readFile(t, downloads, name))), name)
	if got != want {
		t.Errorf("SHA256SUMS is %q, want %q", got, want)
	}
	for file, text := range map[string]string{
		"LICENSE": "Apache License", "README.md": "# Headway", "THIRD_PARTY_LICENSES": "github.com/twmb/franz-go: LICENSE",
		"completions/headway.bash": "complete -o", "completions/_headway": "#compdef headway",
		"completions/headway.fish": "complete -c headway", "completions/headway.ps1": "Register-ArgumentCompleter",
	} {
		if !strings.Contains(readFile(t, downloads, releaseName, file), text) {
			t.Errorf("%s lacks %q", file, text)
		}
	}
	nested := "github.com/klauspost/compress/s2: LICENSE"
	if !strings.Contains(readFile(t, downloads, releaseName, "THIRD_PARTY_LICENSES"), nested) {
		t.Errorf("THIRD_PARTY_LICENSES lacks %q, which lies below its module's root", nested)
	}
	if got := run(t, downloads, binary, "--version"); got != "headway "+version+"\n" {
		t.Errorf("--version prints %q", got)
	}
	for _, setting := range []string{"CGO_ENABLED=0", "-trimpath=true"} {
		if stamp := stampOf(t, binary); !strings.Contains(stamp.String(), "\t"+setting+"\n") {
			t.Errorf("the binary was not built with %s:\n%s", setting, stamp)
		}
	}
}

func TestDemoRunsFromTheArchiveAndANewModuleConsumesFromIt(t *testing.T) {
	t.Parallel()
	consumer := buildNewModule(t)
	for _, linked := range stampOf(t, consumer).Deps {
		needed := []string{"github.com/headway/headway", "github.com/twmb/franz-go", "github.com/twmb/franz-go/pkg/kmsg",
			"github.com/klauspost/compress", "github.com/pierrec/lz4/v4"}
		if !slices.Contains(needed, linked.Path) && !strings.HasPrefix(linked.Path, "golang.org/x/") {
			t.Errorf("a consumer links %s", linked.Path)
		}
	}

	demo := start(t, nil, binary, "demo", "--listen", "0")
	dashboard, broker := await(t, demo, `dashboard is at (http://\S+/)\s`), await(t, demo, `Kafka is at (\S+)\. `)
	awaitPage(t, dashboard, http.StatusOK, "billing")

	consuming := start(t, nil, consumer, broker)
	await(t, consuming, `handled (order-\d+)`)
	if err := consuming.Wait(); err != nil {
		t.Errorf("the consumer did not stop cleanly: %v", err)
	}
	demo.Stop()
	if err := demo.Wait(); err != nil {
		t.Errorf("the demo did not stop cleanly: %v", err)
	}
}

func buildNewModule(t *testing.T) (program string) {
	t.Helper()
	source, err := filepath.Abs(checkout)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "main.go"), readFile(t, "testdata/consumer/main.go"))
	writeFile(t, filepath.Join(dir, "go.sum"), readFile(t, checkout, "go.sum")) // It spares asking the checksum database.
	run(t, dir, "go", "mod", "init", "example.com/newcomer")
	run(t, dir, "go", "mod", "edit", "-require=github.com/headway/headway@"+version,
		"-replace=github.com/headway/headway="+source)
	run(t, dir, "go", "build", "-mod=mod", "-trimpath", "-ldflags=-s -w", "-o", "consumer")
	return filepath.Join(dir, "consumer")
}

func TestDockerfileCopiesWhatTheBinaryIsBuiltFrom(t *testing.T) {
	t.Parallel()
	admitted := strings.Fields(readFile(t, checkout, ".dockerignore"))
	packages := run(t, checkout, "go", "list", "-deps", "./cmd/headway")
	for _, match := range regexp.MustCompile(`(?m)^github.com/headway/headway/([^/\n]+)`).FindAllStringSubmatch(packages, -1) {
		if !slices.Contains(admitted, "!"+match[1]) {
			t.Fatalf(".dockerignore leaves out %s", match[1])
		}
	}
}

func stampOf(t *testing.T, program string) *buildinfo.BuildInfo {
	t.Helper()
	stamp, err := buildinfo.ReadFile(program)
	if err != nil {
		t.Fatal(err)
	}
	return stamp
}
