package cli

import "testing"

func TestEachTopicTakesTheFirstObjectiveThatMatches(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.commit(t, "billing-eu", "orders", 40)
	file := save(t, "headway.yaml", `
clusters:
  - name: eu
    bootstrap-server: %s
    groups:
      - match: "billing-*"
        topics: [{match: ["*.retry", "ord*"], objective: 1h}, {match: odrers, objective: 1m}]
groups:
  - {match: "*", objective: 2m, topics: [{match: orders, objective: 1s}]}
`, c.address)
	out := headway(t, "lag", "--config", file, "--json")
	mentions(t, out.stdout, `"objective_topic": "orders"`)
	mentions(t, out.stdout, `"objective_seconds": 3600`)
	mentions(t, out.stderr, "odrers matches no topic")
}

func TestASlipAboutTopicsNamesItsLineAndItsFix(t *testing.T) {
	t.Parallel()
	const entry, topics = "groups:\n- match: a\n  topics:\n  - ", "groups: [{match: a, topics: [{match: b, objective: 1h}]}]"
	const rabbit = "rabbitmq: 'http://127.0.0.1:1'"
	for text, want := range map[string]string{
		entry + "{match: b, objective: 60}":                   "headway.yaml:4)",
		entry + "{match: '(', objective: 1h}":                 "headway.yaml:4)",
		entry + "{match: b, objectve: 1h}":                    `:4: unknown key "objectve": the nearest that fits here is "objective"`,
		entry + "{objective: 1h}":                             ":4: say which topics this is for",
		entry + "{match: b}":                                  ":4: give these topics an objective",
		entry + "orders":                                      ":3: topics takes a list of entries such as",
		rabbit + "\n" + topics:                                ":2: this entry matches only RabbitMQ queues",
		"clusters:\n- {name: q, " + rabbit + "}\n" + topics:   ":3: this entry matches only RabbitMQ queues",
		"clusters:\n- name: q\n  " + rabbit + "\n  " + topics: ":4: this entry matches only RabbitMQ queues",
	} {
		out := headway(t, "lag", "-b", "127.0.0.1:1", "--config", save(t, "headway.yaml", "%s", text)).exits(t, exitUsage)
		mentions(t, out.stderr, want)
	}
}
