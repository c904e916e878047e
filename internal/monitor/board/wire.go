package board

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
)

// wireVersion changes only if a release could misread a round of another. A field may be added or dropped under the same one.
const wireVersion = 1

// wireRound adds what a Report leaves out of its JSON.
type wireRound struct {
	Version int `json:"version"`
	Round
	ClusterID   string            `json:"cluster_id"`
	NoCommitLog *report.Problem   `json:"no_commit_log"`
	Inventory   *report.Inventory `json:"inventory"`
	Groups      []wireGroup       `json:"groups"`
}

type wireGroup struct {
	CommitsWithin maybe.Value[float64] `json:"commits_within"`
	Past          float64              `json:"past"`
	Workload      report.Workload      `json:"workload"`
	Hidden        []report.LastSeen    `json:"hidden,omitzero"`
	LastWaits     []wireWait           `json:"last_waits,omitempty"`
	// These are by the index of a partition, a hidden one, a note and a throttled topic.
	Partitions       map[int]wirePartition `json:"partitions,omitempty"`
	HiddenPartitions map[int]wirePartition `json:"hidden_partitions,omitempty"`
	Revoked          map[int]bool          `json:"revoked,omitempty"`
	ThrottledFor     map[int]float64       `json:"throttled_for,omitempty"`
}

type wirePartition struct {
	LastOwner   string `json:"last_owner,omitempty"`
	MeantToWait bool   `json:"meant_to_wait,omitempty"`
}

type wireWait struct {
	report.PartitionRef
	Seconds float64 `json:"seconds"`
}

// wireGroupOf takes what JSON leaves out of a group.
func wireGroupOf(g *report.Group) wireGroup {
	ofPartition := func(p *report.Partition) wirePartition { return wirePartition{p.LastOwner, p.MeantToWait} }
	w := wireGroup{
		CommitsWithin: g.CommitsWithinSeconds, Past: g.PastSeconds, Workload: g.Workload, Hidden: g.Hidden,
		Partitions:       byIndex(g.Partitions, ofPartition),
		HiddenPartitions: byIndex(g.Hidden, func(p *report.LastSeen) wirePartition { return ofPartition(&p.Partition) }),
		Revoked:          byIndex(g.Notes, func(n *report.Note) bool { return n.Revoked }),
		ThrottledFor:     byIndex(g.Throttling, func(t *report.Throttling) float64 { return t.Seconds }),
	}
	for ref, seconds := range g.LastWaits {
		w.LastWaits = append(w.LastWaits, wireWait{ref, seconds})
	}
	return w
}

// byIndex leaves out zero values.
func byIndex[T any, F comparable](list []T, field func(*T) F) map[int]F {
	values := map[int]F{}
	var zero F
	for i := range list {
		if value := field(&list[i]); value != zero {
			values[i] = value
		}
	}
	return values
}

// complete puts it back.
func (w *wireGroup) complete(g *report.Group) {
	g.CommitsWithinSeconds, g.PastSeconds, g.Workload, g.Hidden = w.CommitsWithin, w.Past, w.Workload, w.Hidden
	for i := range g.Partitions {
		w.Partitions[i].complete(&g.Partitions[i])
	}
	for i := range g.Hidden {
		w.HiddenPartitions[i].complete(&g.Hidden[i].Partition)
	}
	for i := range g.Notes {
		g.Notes[i].Revoked = w.Revoked[i]
	}
	for i := range g.Throttling {
		g.Throttling[i].Seconds = w.ThrottledFor[i]
	}
	if len(w.LastWaits) > 0 {
		g.LastWaits = make(map[report.PartitionRef]float64, len(w.LastWaits))
	}
	for _, wait := range w.LastWaits {
		g.LastWaits[wait.PartitionRef] = wait.Seconds
	}
}

func (w wirePartition) complete(p *report.Partition) {
	p.LastOwner, p.MeantToWait = w.LastOwner, w.MeantToWait
}

// Encode writes a round that has a Report.
func (r Round) Encode() ([]byte, error) {
	wire := wireRound{wireVersion, r, r.Report.ClusterID, r.Report.NoCommitLog, r.Report.Inventory, make([]wireGroup, len(r.Report.Groups))}
	for i := range r.Report.Groups {
		wire.Groups[i] = wireGroupOf(&r.Report.Groups[i])
	}
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // The level is valid.
	err := errors.Join(json.NewEncoder(packer).Encode(wire), packer.Close())
	return packed.Bytes(), err
}

// DecodeRound reads what Encode wrote.
func DecodeRound(data []byte) (Round, error) {
	unpacker, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return Round{}, err
	}
	var wire wireRound
	if err := json.NewDecoder(unpacker).Decode(&wire); err != nil {
		return Round{}, err
	}
	r := wire.Report
	if wire.Version != wireVersion || r == nil || len(r.Groups) != len(wire.Groups) {
		return Round{}, fmt.Errorf("it is not a whole round of version %d", wireVersion)
	}
	r.ClusterID, r.NoCommitLog, r.Inventory = wire.ClusterID, wire.NoCommitLog, wire.Inventory
	for i := range r.Groups {
		wire.Groups[i].complete(&r.Groups[i])
	}
	return wire.Round, nil
}
