//go:build real

package clients

import (
	"os/exec"
	"testing"
)

func TestRealNodePackagePassesItsOwnTests(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"package.test.js", "packed.test.js"} {
		if out, err := exec.CommandContext(t.Context(), "node", "../../clients/node/test/"+file).CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", file, err, out)
		}
	}
}
