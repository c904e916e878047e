package store

import (
	"cmp"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

// Memory is the value of --store that asks for no file.
const Memory = "memory"

// Place is where a store is. The zero Place is memory.
type Place struct {
	Path string
	// address is that of a PostgreSQL database, and is a secret. database names it without the login.
	address, database string
	// ownFolder lets the folder be made. One that the user named may be a volume that is not mounted yet.
	ownFolder bool
	// missing says why there is no Path, though one was wanted.
	missing error
}

// IsDatabase reports whether it is in PostgreSQL.
func (p Place) IsDatabase() bool { return p.address != "" }

// String holds no secret, and is empty for memory.
func (p Place) String() string { return cmp.Or(p.database, p.Path) }

// connectionString matches a database's URL, or its settings as libpq takes them. Either may hold a password.
var connectionString = regexp.MustCompile(`(?i)^[a-z][a-z0-9+:]+:/|://|^postgres(ql)?:|\b(password|host|dbname)\s*=`)

// Locate reads a value of --store. An empty one is the file in the user's state folder. An error never repeats the value.
func Locate(value string, getenv func(string) string) (Place, error) {
	switch value = strings.TrimSpace(value); {
	case strings.EqualFold(value, Memory), value == ":memory:":
		return Place{}, nil
	case connectionString.MatchString(value):
		return locateDatabase(value)
	case strings.HasPrefix(value, "~/") && getenv("HOME") != "": // No shell has seen a value from a file.
		return Place{Path: filepath.Join(getenv("HOME"), value[2:])}, nil
	case value != "":
		path, err := filepath.Abs(value)
		return Place{Path: path}, err
	}
	folder := stateFolder(runtime.GOOS, getenv)
	if folder == "" {
		return Place{missing: errNoHome}, nil
	}
	return Place{Path: filepath.Join(folder, "headway", "headway.db"), ownFolder: true}, nil
}

func stateFolder(system string, getenv func(string) string) string {
	switch xdg, home := getenv("XDG_STATE_HOME"), getenv("HOME"); {
	case filepath.IsAbs(xdg): // The specification says to ignore a relative one.
		return xdg
	case system == "windows":
		return getenv("LOCALAPPDATA")
	case home == "":
		return ""
	case system == "darwin":
		return filepath.Join(home, "Library", "Application Support")
	default:
		return filepath.Join(home, ".local", "state")
	}
}
