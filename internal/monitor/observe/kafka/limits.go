package kafka

import (
	"slices"

	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// The notes on optional facts that could not be read.
const (
	noSettings  = "Retention and compaction are unknown: "
	oldSettings = "Retention and compaction are as last read: to follow them needs the DescribeConfigs ACL on the topic."
	noLogDirs   = "Disk space and log sizes are unknown: "
	noRead      = "Transaction markers and timestamps out of order cannot be checked: that needs the Read ACL on the topic."
)

// noteLimits tells each group, once, about each optional fact that it lacks.
func (o *Observer) noteLimits(snap *snapshot.Snapshot, logDirsNote string) {
	for i := range snap.Groups {
		g := &snap.Groups[i]
		add := func(message string, revoked bool) {
			if message == "" {
				return
			}
			at := slices.IndexFunc(g.Notes, func(n report.Note) bool { return n.Message == message })
			if at < 0 {
				at = len(g.Notes)
				g.Notes = append(g.Notes, report.Note{Code: report.Limited, Message: message})
			}
			g.Notes[at].Revoked = g.Notes[at].Revoked || revoked
		}
		for name := range snapshot.ByTopic(g.Positions) {
			memory := o.topics[name]
			if memory.unreadable() {
				add(noRead, memory.readRevoked)
			}
			add(memory.settings.note, memory.settings.note == oldSettings)
		}
		if len(g.Positions) > 0 {
			add(logDirsNote, o.logDirsRefusal.wasAllowed && o.logDirsRefusal.note != "")
		}
	}
}

// markUnreadable says of each topic whose records cannot be fetched why that is.
func (o *Observer) markUnreadable(snap *snapshot.Snapshot) {
	for name, topic := range snap.Topics {
		switch {
		case o.config.DescribeOnly:
			topic.ReadProblem = cluster.NewProblem(report.Denied,
				"Grant this principal the Read ACL on topic "+name+", and drop --describe-only.",
				"--describe-only forbids reading it")
		case o.topics[name].unreadable():
			topic.ReadProblem = denied("Read", "topic", name)
		}
	}
}
