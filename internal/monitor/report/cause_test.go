package report_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/headway/headway/internal/monitor/report"
)

// declaredCauses reads the constants of type Cause from the source, since a program cannot list them.
func declaredCauses(t *testing.T) (causes []report.Cause) {
	t.Helper()
	paths, err := filepath.Glob("*.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok {
				continue
			}
			if kind, ok := spec.Type.(*ast.Ident); !ok || kind.Name != "Cause" {
				continue
			}
			name, err := strconv.Unquote(spec.Values[0].(*ast.BasicLit).Value)
			if err != nil {
				t.Fatal(err)
			}
			causes = append(causes, report.Cause(name))
		}
	}
	return causes
}

func TestEveryCauseHasARow(t *testing.T) {
	declared, rows := declaredCauses(t), report.Causes()
	for _, cause := range declared {
		if !slices.Contains(rows, cause) {
			t.Errorf("%s has no row in the table of traits in cause.go", cause)
		}
	}
	for _, cause := range rows {
		if !slices.Contains(declared, cause) {
			t.Errorf("%s has a row, but no constant of type Cause", cause)
		}
	}
}

func TestAPeekIsOfferedOnlyWhereItCanShowSomething(t *testing.T) {
	for _, c := range []struct {
		kind  report.Kind
		cause report.Cause
		want  bool
	}{
		{report.Classic, report.GroupStalled, true},
		{report.Classic, report.StuckMember, true},
		{report.Classic, report.HandlerTimeouts, true},
		{report.Classic, report.NoConsumers, false},
		{report.Queue, report.GroupStalled, false},
	} {
		g := report.Group{Kind: c.kind, Findings: []report.Finding{{Cause: c.cause}}}
		if g.Peekable() != c.want {
			t.Errorf("%s with %s: want Peekable to be %t", c.kind, c.cause, c.want)
		}
	}
}
