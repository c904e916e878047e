package main

import (
	"bytes"
	"context"
	"debug/buildinfo"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/internal/cli"
)

const (
	mainPackage   = "./cmd/headway"
	versionSymbol = "github.com/headway/headway/internal/cli.linkedVersion"
)

// A release is what goes into the archive of one platform.
type release struct {
	version, os, arch string
	// dated is the time of every file. It is never the clock's, so that one source gives the same bytes.
	dated time.Time
	files []file
}

type file struct {
	name string
	mode fs.FileMode
	data []byte
}

// sharedFiles are those that are the same on every platform.
func sharedFiles(ctx context.Context) (files []file, err error) {
	for _, name := range []string{"LICENSE", "README.md"} {
		data, err := os.ReadFile(name) //nolint:gosec // The names are above.
		if err != nil {
			return nil, err
		}
		files = append(files, file{name, 0o644, data})
	}
	scripts := map[string]string{"bash": "headway.bash", "zsh": "_headway", "fish": "headway.fish", "powershell": "headway.ps1"}
	for shell, name := range scripts {
		var script bytes.Buffer
		process := cli.Process{
			Args: []string{"headway", "completion", shell}, Getenv: func(string) string { return "" }, Stdout: &script, Stderr: os.Stderr,
		}
		if cli.Run(ctx, process) != 0 {
			return nil, fmt.Errorf("write the completions for %s", shell)
		}
		files = append(files, file{"completions/" + name, 0o644, script.Bytes()})
	}
	return files, nil
}

// build compiles the binary. Without a version it takes the one that Go stamps,
// so that an archive and `go install` name a commit alike.
func build(ctx context.Context, platform, version string) (*release, error) {
	r := &release{version: version, dated: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
	r.os, r.arch, _ = strings.Cut(platform, "/")
	scratch, err := os.MkdirTemp("", "headway-dist-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)

	name := "headway"
	if r.os == "windows" {
		name += ".exe"
	}
	built := filepath.Join(scratch, name)
	if _, err := r.goTool(ctx, "build", "-trimpath", fmt.Sprint("-buildvcs=", isRepository(ctx)),
		"-ldflags=-s -w -X "+versionSymbol+"="+version, "-o", built, mainPackage); err != nil {
		return nil, err
	}
	binary, err := os.ReadFile(built) //nolint:gosec // It is in a directory of our own.
	if err != nil {
		return nil, err
	}
	if err := r.readStamp(binary); err != nil {
		return nil, err
	}
	notices, err := r.notices(ctx)
	r.files = []file{{name, 0o755, binary}, {"THIRD_PARTY_LICENSES", 0o644, notices}}
	return r, err
}

// isRepository is false for a source tree that was only unpacked inside some other repository.
func isRepository(ctx context.Context) bool {
	prefix, err := exec.CommandContext(ctx, "git", "rev-parse", "--show-prefix").Output()
	return err == nil && len(bytes.TrimSpace(prefix)) == 0
}

func (r *release) readStamp(binary []byte) error {
	stamp, err := buildinfo.Read(bytes.NewReader(binary))
	if err != nil {
		return err
	}
	if r.version == "" {
		r.version = strings.Trim(stamp.Main.Version, "()")
	}
	for _, setting := range stamp.Settings {
		if setting.Key == "vcs.time" {
			r.dated, err = time.Parse(time.RFC3339, setting.Value)
		}
	}
	return err
}

var noticeName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)[\w-]*(\.(txt|md))?$`)

// notices gathers the licences of the linked modules, which ask to be passed on with a binary.
func (r *release) notices(ctx context.Context) ([]byte, error) {
	listed, err := r.goTool(ctx, "list", "-buildvcs=false", "-deps", "-f",
		"{{if and .Module (not .Module.Main)}}{{.Module.Path}} {{.ImportPath}} {{.Dir}}{{end}}", mainPackage)
	if err != nil {
		return nil, err
	}
	// Code that a module took from elsewhere has its own licence, between the package and the module's root.
	dirs := map[string]string{}
	for line := range strings.Lines(listed) {
		module, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		pkg, dir, _ := strings.Cut(rest, " ")
		for ; strings.HasPrefix(pkg, module); pkg, dir = path.Dir(pkg), filepath.Dir(dir) {
			dirs[pkg] = dir
		}
	}
	var all bytes.Buffer
	for _, pkg := range slices.Sorted(maps.Keys(dirs)) {
		dir := dirs[pkg]
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, fmt.Errorf("look for the licence of %s: %w", pkg, err)
		}
		for _, entry := range entries {
			if entry.IsDir() || !noticeName.MatchString(entry.Name()) {
				continue
			}
			text, err := fs.ReadFile(os.DirFS(dir), entry.Name())
			if err != nil {
				return nil, err
			}
			fmt.Fprintf(&all, "==== %s: %s\n\n%s\n", pkg, entry.Name(), text)
		}
	}
	return all.Bytes(), nil
}

func (r *release) goTool(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", args...) //nolint:gosec // No shell reads the arguments.
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+r.os, "GOARCH="+r.arch)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	return string(out), err
}
