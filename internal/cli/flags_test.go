package cli

import (
	"strings"
	"testing"
)

func TestBadUsageNamesItsCause(t *testing.T) {
	// Should a refusal fail, the command reaches only this test's own cluster.
	address := newCluster(t).address
	for _, c := range []struct{ args, variable, cause string }{
		{args: "explian", cause: "did you mean explain?"},
		{args: "lag --group billing", cause: "name groups as arguments"},
		{args: "lag -xyz", cause: "goes after --"},
		{args: "lag --interval 5", cause: `--interval="5": 5 has no unit`},
		{args: "lag --interval 1ms", cause: "--interval is too short"},
		{args: "lag --objective 0s", cause: "longer than zero"},
		{args: "lag --format csv", cause: "choose one of table, kafka"},
		{args: "lag --format kafka --json", cause: "--json and --format"},
		{args: "lag --include-group (", cause: "missing closing )"},
		{args: "lag --exclude-group b* billing", cause: "leaves it out"},
		{args: "lag -b " + address + ", " + address, cause: "quote the list"},
		{args: "explain --window 5s --interval 1m", cause: "--interval (1m) is longer than --window (5s)"},
		{args: "explain --peek", variable: "HEADWAY_DESCRIBE_ONLY=yes", cause: "which HEADWAY_DESCRIBE_ONLY forbids"},
		{args: "explain", variable: "HEADWAY_REACTION_TIME=soon", cause: `HEADWAY_REACTION_TIME="soon": not a duration`},
		{args: "lag", variable: "HEADWAY_JSON=maybe", cause: `HEADWAY_JSON="maybe": write true or false`},
		{args: "lag", variable: "HEADWAY_BOOTSTRAP_SERVER=127.0.0.1:x", cause: "HEADWAY_BOOTSTRAP_SERVER: the port"},
		{args: "demo --duration 1s --kafka-listen " + address, cause: "choose another --kafka-listen"},
	} {
		env := map[string]string{"HEADWAY_BOOTSTRAP_SERVER": address}
		name, value, _ := strings.Cut(c.variable, "=")
		env[name] = value
		out := invocation{env: env}.run(t, strings.Fields(c.args)...).exits(t, exitUsage)
		mentions(t, out.stderr, c.cause)
		if out.stdout != "" {
			t.Errorf("%s wrote to stdout: %s", c.args, out.stdout)
		}
	}
}

func TestFlagsOutrankTheEnvironment(t *testing.T) {
	c := newCluster(t)
	c.commit(t, "billing", "orders", 40)
	in := invocation{env: map[string]string{
		"HEADWAY_BOOTSTRAP_SERVER": " PLAINTEXT://" + c.address + ",", "HEADWAY_JSON": "on",
		"HEADWAY_OBJECTIVE": "2 hours", "HEADWAY_VERSION": "1.2.3",
	}}
	if got := in.run(t, "lag").exits(t, exitDone).report(t).Groups[0].ObjectiveSeconds; got != 7200 {
		t.Errorf("the objective from the environment is %v s, want 7200", got)
	}
	if got := in.run(t, "lag", "--objective", "90s").exits(t, exitDone).report(t).Groups[0].ObjectiveSeconds; got != 90 {
		t.Errorf("the objective from the flag is %v s, want 90", got)
	}
}
