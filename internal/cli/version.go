package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// The linker sets these where the Go tool has no repository to read them from, as in the Dockerfile.
var linkedVersion, linkedCommit string

// buildFacts says which binary this is.
type buildFacts struct {
	Version   string  `json:"version"`
	Commit    *string `json:"commit"`
	GoVersion string  `json:"go_version"`
	Platform  string  `json:"platform"`
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version, commit and platform",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			facts := thisBuild()
			if a.json {
				return a.printJSON(facts, false)
			}
			commit := "unknown"
			if facts.Commit != nil {
				commit = *facts.Commit
			}
			return a.print(fmt.Sprintf("headway %s\n  Commit    %s\n  Go        %s\n  Platform  %s\n",
				facts.Version, commit, facts.GoVersion, facts.Platform))
		},
	}
}

func version() string { return thisBuild().Version }

func thisBuild() buildFacts {
	stamp, _ := debug.ReadBuildInfo()
	return factsOf(cmp.Or(stamp, new(debug.BuildInfo)))
}

// pseudoVersion ends in the start of a commit's hash, which is all that `go install ...@main` records of it.
var pseudoVersion = regexp.MustCompile(`\d{14}-([0-9a-f]{12})$`)

func factsOf(stamp *debug.BuildInfo) buildFacts {
	facts := buildFacts{
		Version:   cmp.Or(linkedVersion, stamp.Main.Version, "(devel)"),
		GoVersion: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}
	var commit string
	if match := pseudoVersion.FindStringSubmatch(stamp.Main.Version); match != nil {
		commit = match[1]
	}
	for _, setting := range stamp.Settings {
		if setting.Key == "vcs.revision" {
			commit = setting.Value
		}
	}
	commit = cmp.Or(linkedCommit, commit)
	if commit != "" {
		facts.Commit = &commit
	}
	return facts
}
