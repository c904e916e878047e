package cli

import (
	"cmp"
	"runtime"
	"runtime/debug"
	"testing"
)

func TestVersionDescribesTheBuild(t *testing.T) {
	if got, want := headway(t, "--version").exits(t, exitDone).stdout, "headway "+version()+"\n"; got != want {
		t.Errorf("--version prints %q, want %q", got, want)
	}
	mentions(t, headway(t, "version").exits(t, exitDone).stdout,
		"headway "+version()+" Commit ", "Go "+runtime.Version(), "Platform "+runtime.GOOS+"/"+runtime.GOARCH)
	mentions(t, headway(t, "version", "--json").exits(t, exitDone).stdout, `"version": "`+version()+`"`,
		`"commit": `, `"go_version": "`, `"platform": "`)
}

func TestVersionFindsTheCommitInEachKindOfBuild(t *testing.T) {
	const hash = "0123456789abcdef0123456789abcdef01234567"
	for name, build := range map[string]struct{ version, revision, wantCommit string }{
		"a clone":              {"v0.0.0-20260102030405-0123456789ab+dirty", hash, hash},
		"go install of main":   {"v1.2.4-0.20260102030405-0123456789ab", "", hash[:12]},
		"go install of a tag":  {"v1.2.3", "", "null"},
		"a tree without .git":  {"(devel)", "", "null"},
		"no build information": {"", "", "null"},
	} {
		facts := factsOf(&debug.BuildInfo{
			Main: debug.Module{Version: build.version}, Settings: revisionSetting(build.revision),
		})
		if commit := *cmp.Or(facts.Commit, new("null")); facts.Version != cmp.Or(build.version, "(devel)") || commit != build.wantCommit {
			t.Errorf("%s gives version %q and commit %q", name, facts.Version, commit)
		}
	}
}

func revisionSetting(revision string) []debug.BuildSetting {
	if revision == "" {
		return nil
	}
	return []debug.BuildSetting{{Key: "vcs.revision", Value: revision}}
}
