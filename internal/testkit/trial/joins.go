package trial

import (
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	joining "github.com/headway/headway/internal/monitor/join"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// A trial has one broker and one host, where nothing can be told apart. So it is also joined as if it were spread over these.
const scatteredBrokers, scatteredHosts = 3, 8

// joins follows what is joined in one replay. A trial stages each group's trouble by itself, so every join is wrong.
type joins struct {
	joiner, scatteredJoiner joining.Joiner
	// staged and scattered are the joins that were made, each once.
	staged, scattered []string
}

// add joins a round, as a monitor does.
func (j *joins) add(snap *snapshot.Snapshot, r *report.Report) {
	spreadSnap, spread := scatter(snap, r)
	j.scatteredJoiner.Join(spreadSnap, spread)
	j.joiner.Join(snap, r)
	j.staged, j.scattered = addJoins(j.staged, r), addJoins(j.scattered, spread)
}

func addJoins(known []string, r *report.Report) []string {
	for _, c := range r.SharedCauses {
		if joined := c.ID + ": " + strings.Join(slices.Sorted(slices.Values(c.Groups)), ", "); !slices.Contains(known, joined) {
			known = append(known, joined)
		}
	}
	return known
}

// scatter copies a round, with a topic's partitions led by each broker in turn, and all of a group's members on a host that its name picks.
func scatter(snap *snapshot.Snapshot, r *report.Report) (*snapshot.Snapshot, *report.Report) {
	pick := func(name string, of uint32) int { return int(crc32.ChecksumIEEE([]byte(name)) % of) }
	spreadSnap, spread := *snap, *r
	spreadSnap.Topics, spread.Groups = maps.Clone(snap.Topics), slices.Clone(r.Groups)
	for name, topic := range snap.Topics {
		logs := slices.Clone(topic.Logs)
		for i := range logs {
			if logs[i].Leader >= 0 {
				logs[i].Leader = int32((pick(name, scatteredBrokers) + i) % scatteredBrokers)
			}
		}
		spreadSnap.Topics[name] = &snapshot.Topic{Logs: logs}
	}
	for i := range spread.Groups {
		g := &spread.Groups[i]
		g.Partitions = slices.Clone(g.Partitions)
		member := &report.Member{Host: fmt.Sprint("host-", pick(g.Name, scatteredHosts))}
		for k := range g.Partitions {
			if p := &g.Partitions[k]; p.Owner != nil {
				p.Owner = member
			}
		}
	}
	return &spreadSnap, &spread
}

func (r *replay) scoreJoins(scores *Scores, v variant) {
	for _, joined := range r.joins[v].staged {
		scores.WrongJoins = append(scores.WrongJoins, r.label(joined))
	}
	for _, joined := range r.joins[v].scattered {
		scores.ScatteredJoins = append(scores.ScatteredJoins, r.label(joined))
	}
}
