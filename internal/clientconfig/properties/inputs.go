package properties

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"

	"github.com/headway/headway/internal/textfile"
)

const maxFolderFiles = 2000

// Inputs reads files and variables and remembers what it saw, so that it can
// tell when any has changed. It is not safe for concurrent use.
type Inputs struct {
	files     map[string]content
	folders   map[string][]string
	variables map[string]string
}

type content struct {
	data []byte
	err  error
	pipe bool // It cannot be read again.
}

// NewInputs returns Inputs that have seen nothing.
func NewInputs() *Inputs {
	return &Inputs{map[string]content{}, map[string][]string{}, map[string]string{}}
}

// Again returns Inputs for another reading. They keep what came from pipes.
func (in *Inputs) Again() *Inputs {
	next := NewInputs()
	for path, seen := range in.files {
		if seen.pipe {
			next.files[path] = seen
		}
	}
	return next
}

// Changed is whether anything would now read differently. It compares contents,
// because a modification time can stay the same across a rotation.
func (in *Inputs) Changed() bool {
	for name, seen := range in.variables {
		if os.Getenv(name) != seen {
			return true
		}
	}
	for path, seen := range in.folders {
		if !slices.Equal(list(path), seen) {
			return true
		}
	}
	for path, seen := range in.files {
		if seen.pipe {
			continue
		}
		if now := read(path); !bytes.Equal(now.data, seen.data) || (now.err == nil) != (seen.err == nil) {
			return true
		}
	}
	return false
}

// Env returns an environment variable.
func (in *Inputs) Env(name string) string {
	in.variables[name] = os.Getenv(name)
	return in.variables[name]
}

// File returns a file's content. Its error does not hold the path.
func (in *Inputs) File(path string) ([]byte, error) {
	path = absolute(path)
	seen, ok := in.files[path]
	if !ok {
		seen = read(path)
		in.files[path] = seen
	}
	return seen.data, seen.err
}

// Folder returns the paths of the files in a folder, and none if it is no folder.
func (in *Inputs) Folder(path string) []string {
	in.folders[path] = list(path)
	return in.folders[path]
}

func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path
}

func list(folder string) []string {
	entries, _ := os.ReadDir(folder) // What cannot be listed has no files to offer.
	var paths []string
	for _, entry := range entries[:min(len(entries), maxFolderFiles)] {
		path := filepath.Join(folder, entry.Name())
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			paths = append(paths, path)
		}
	}
	return paths
}

func read(path string) content {
	data, err := textfile.ReadBytes(path)
	if err != nil {
		return content{err: err}
	}
	info, err := os.Stat(path)
	// Standard input may be a file, but shares its position with other readers.
	return content{data: data, pipe: err == nil && !info.Mode().IsRegular() || path == "/dev/stdin"}
}
