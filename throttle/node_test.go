//go:build real

package throttle

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"testing"
)

func node(t *testing.T, result any, script string, args ...string) {
	t.Helper()
	const imports = `import { allowance, Gate } from "../examples/node/throttle.js"; const all = ["low", "normal", "critical"];`
	cmd := exec.CommandContext(t.Context(), "node", append([]string{"--input-type=module", "--eval", imports + script}, args...)...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(out, result)
	}
	if err != nil {
		t.Fatalf("node: %v: %s", err, out)
	}
}

func TestRealNodeExampleHasTheSameLaw(t *testing.T) {
	var got [priorities][151]float64
	node(t, &got,
		`console.log(JSON.stringify(all.map((p) => Array.from({ length: 151 }, (_, i) => Math.min(1e9, allowance(p, i / 100, 80))))))`)
	for p := Low; p <= Critical; p++ {
		for i, perSecond := range got[p.index()] {
			if want := min(1e9, allowance(p, float64(i)/100, 80)); math.Abs(perSecond-want) > 1e-9 {
				t.Errorf("priority %d at a pressure of %d%%: %v a second, want %v", p, i, perSecond, want)
			}
		}
	}
}

func TestRealNodeExampleFollowsTheMonitor(t *testing.T) {
	monitor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("topic") != "orders" {
			http.Error(w, `{"error": "unknown"}`, http.StatusServiceUnavailable)
			return
		}
		fmt.Fprint(w, `{"pressure": 0.8, "out_per_second": 0.01}`)
	}))
	defer monitor.Close()
	for topic, want := range map[string][]int{"orders": {0, 1, 100}, "other": {0, 0, 100}} {
		var passed []int
		node(t, &passed, `const gate = new Gate(process.argv[1], ["critical"]); await gate.ready;
			console.log(JSON.stringify(all.map((p) => Array(100).fill(p).filter((p) => gate.allow(p)).length)))`,
			monitor.URL+"/api/v1/pressure?topic="+topic)
		if !slices.Equal(passed, want) {
			t.Errorf("%s: of 100 records of each priority %v passed, want %v", topic, passed, want)
		}
	}
}
