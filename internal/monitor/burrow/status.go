package burrow

import (
	"slices"

	"github.com/headway/headway/internal/monitor/report"
)

// Burrow's statuses. Its readers rank any other word, and notFound, below ok, so what is unknown must be one of the worse.
const (
	notFound = "NOTFOUND"
	ok       = "OK"
	warn     = "WARN"
	failed   = "ERR"
	stop     = "STOP"
	stall    = "STALL"
	rewind   = "REWIND"
)

// unknown stands for a figure that is not known. Readers written in Go would take null for 0.
const unknown = -1

// doubtful is what is given for a lag that could not be measured in full. One above 0 stands, so that an alert on it stays open.
func doubtful(lag int64) int64 {
	if lag > 0 {
		return lag
	}
	return unknown
}

type groupStatus struct {
	Cluster        string            `json:"cluster"`
	Group          string            `json:"group"`
	Status         string            `json:"status"`
	Complete       float64           `json:"complete"`
	Partitions     []partitionStatus `json:"partitions"`
	PartitionCount int               `json:"partition_count"`
	MaxLag         *partitionStatus  `json:"maxlag"`
	TotalLag       int64             `json:"totallag"`
}

type partitionStatus struct {
	Topic      string  `json:"topic"`
	Partition  int32   `json:"partition"`
	Owner      string  `json:"owner"`
	ClientID   string  `json:"client_id"`
	Status     string  `json:"status"`
	Start      *commit `json:"start"`
	End        *commit `json:"end"`
	CurrentLag int64   `json:"current_lag"`
	Complete   float64 `json:"complete"`
}

// commit has its times in Unix milliseconds.
type commit struct {
	Offset     int64 `json:"offset"`
	Timestamp  int64 `json:"timestamp"`
	ObservedAt int64 `json:"observedAt"`
	Lag        int64 `json:"lag"`
}

// end is the newest commit with the lag of now, which some readers take from there.
func (p *position) end() *commit {
	end := p.newest
	end.Lag = p.lag
	return &end
}

// blind reports whether some of a group could not be measured.
func blind(g *report.Group) bool {
	failure := func(p report.Problem) bool { return !p.Doubt }
	return g.UnmeasuredPartitions > 0 || (g.Status == report.Unknown && slices.ContainsFunc(g.Problems, failure))
}

func (g *group) status(cluster string) groupStatus {
	s := groupStatus{
		Cluster: cluster, Group: g.Name, Status: g.word(), Complete: g.complete(), TotalLag: g.Lag.Or(0),
		Partitions: make([]partitionStatus, len(g.positions)), PartitionCount: len(g.positions),
	}
	named := g.findingsByPartition()
	for i := range g.positions {
		p := &g.positions[i]
		out := partitionStatus{
			Topic: p.Topic, Partition: p.Partition, Owner: p.host, ClientID: p.clientID,
			Status: stop, Start: &p.previous, End: p.end(), CurrentLag: p.lag,
		}
		if p.measured != nil {
			out.Status, out.Complete = g.partitionWord(p.measured, named[p.PartitionRef]), g.window()
		} else {
			s.TotalLag += max(p.lag, 0)
		}
		s.Partitions[i] = out
		if s.MaxLag == nil || weight(out.CurrentLag) > weight(s.MaxLag.CurrentLag) {
			s.MaxLag = &out
		}
	}
	if blind(g.Group) || (!g.Lag.Known() && s.Status != ok) {
		s.TotalLag = doubtful(s.TotalLag)
		if s.MaxLag == nil || s.MaxLag.CurrentLag == 0 { // Either would be read as no lag anywhere.
			s.MaxLag = &partitionStatus{Partition: unknown, Status: stop, CurrentLag: unknown}
		}
	}
	return s
}

// weight ranks an unknown lag above none.
func weight(lag int64) float64 {
	if lag == unknown {
		return 0.5
	}
	return float64(lag)
}

func (g *group) word() string {
	rewound := slices.ContainsFunc(g.Findings, func(f report.Finding) bool { return f.Cause == report.OffsetRewind })
	switch {
	case blind(g.Group), rewound, g.Status == report.Stalled:
		return failed
	case g.Status == report.OK, g.Status == report.CatchingUp && !mayBeLate(g.Backlog.Or(1), g.JudgedTimeLag(), g.ObjectiveSeconds):
		return ok
	default:
		return warn
	}
}

func mayBeLate(backlog int64, wait report.TimeLag, objective float64) bool {
	seconds, dated := wait.TimeLagSeconds.Get()
	return backlog > 0 && (!dated || seconds > objective)
}

func (g *group) complete() float64 {
	if blind(g.Group) {
		return 0
	}
	return g.window()
}

// window says only whether enough has been seen, since Headway's window is no number of commits.
func (g *group) window() float64 {
	if g.WarmingUp || g.Status == report.Unknown {
		return 0.5
	}
	return 1
}

// mention is what a group's findings say of one partition.
type mention struct{ named, root, rewound bool }

// findingsByPartition takes a finding that names no partition to be about them all.
func (g *group) findingsByPartition() map[report.PartitionRef]mention {
	mentions := map[report.PartitionRef]mention{}
	for i := range g.Findings {
		refs, rewound := g.Findings[i].Partitions, g.Findings[i].Cause == report.OffsetRewind
		if len(refs) == 0 {
			refs = make([]report.PartitionRef, len(g.positions))
			for j := range g.positions {
				refs[j] = g.positions[j].PartitionRef
			}
		}
		for _, ref := range refs {
			was := mentions[ref]
			mentions[ref] = mention{named: true, root: was.root || i == 0, rewound: was.rewound || rewound}
		}
	}
	return mentions
}

func (g *group) partitionWord(p *report.Partition, m mention) string {
	backlog := p.Backlog.Or(1)
	stands := g.Status == report.Stalled && backlog > 0 && (m.root || (m.named && p.OutPerSecond.Or(0) == 0))
	grows := g.Status == report.FallingBehind && p.InPerSecond.Or(0) > p.OutPerSecond.Or(0)
	switch {
	case m.rewound:
		return rewind
	case stands && p.Owner == nil:
		return stop
	case stands:
		return stall
	case g.Status == report.Unknown:
		return warn
	case g.Status != report.OK && mayBeLate(backlog, p.TimeLag, g.ObjectiveOf(p)):
		return warn
	case g.Status != report.OK && g.Status != report.CatchingUp && backlog > 0 && (m.named || grows):
		return warn
	default:
		return ok
	}
}
