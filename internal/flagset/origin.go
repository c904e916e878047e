package flagset

// Level is a kind of place in which a setting can be given. This is the one order of precedence: a higher level wins.
type Level int

// The levels, lowest first.
const (
	Default Level = iota
	// FileTop is the top of the --config file, and FileEntry a cluster's own entry in it.
	FileTop
	FileEntry
	Environment
	CommandLine
)

// Origin is where a setting was given.
type Origin struct {
	Level Level
	// Name is the setting as the user wrote it: --window, HEADWAY_WINDOW or "window (headway.yaml:3)".
	Name string
}

func (o Origin) String() string { return o.Name }

// Given reports whether the setting was given anywhere.
func (o Origin) Given() bool { return o.Level > Default }

// OutsideFile reports whether the setting is from a flag or a variable, which a command that reads the same file would not know.
func (o Origin) OutsideFile() bool { return o.Level >= Environment }

// Origins holds the origin of each flag that was given, by its name.
type Origins map[string]Origin

// Of also names a flag that was not given, as --name.
func (o Origins) Of(name string) Origin {
	if origin, given := o[name]; given {
		return origin
	}
	return Origin{Name: "--" + name}
}
