package terminal

import (
	"cmp"
	"strconv"

	"github.com/headway/headway/internal/monitor/report"
)

var kafkaColumns = []string{"GROUP", "TOPIC", "PARTITION", "CURRENT-OFFSET", "LOG-END-OFFSET", "LAG", "CONSUMER-ID", "HOST", "CLIENT-ID"}

// KafkaFormat adds the table of kafka-consumer-groups.sh --describe for each
// group. It is for scripts written for that tool, so it is never wrapped.
// A queue is one row, with its vhost for a topic and its depth for a lag.
func (p *Page) KafkaFormat(r *report.Report) {
	for _, g := range r.Groups {
		rows := [][]string{kafkaColumns}
		if !g.HasPartitions() {
			rows = append(rows, []string{visible(g.Name), visible(g.Vhost), dash, dash, dash, figure(g.Lag, offset), dash, dash, dash})
		} else if len(g.Partitions) == 0 {
			continue
		}
		for _, partition := range g.Partitions {
			owner := cmp.Or(partition.Owner, &report.Member{})
			rows = append(rows, []string{
				visible(g.Name), partition.Topic, offset(int64(partition.Partition)),
				figure(partition.Committed, offset), figure(partition.End, offset), figure(partition.Lag, offset),
				cmp.Or(owner.ID, dash), cmp.Or(owner.Host, dash), cmp.Or(owner.ClientID, dash),
			})
		}
		p.line()
		p.padded(rows)
	}
}

func (p *Page) padded(rows [][]string) {
	const narrowestColumn = 15 // As in Kafka's tool.

	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], plain.of(cell).width(), narrowestColumn)
		}
	}
	for _, row := range rows {
		var line text
		for i, cell := range row {
			line = join(line, plain.of(cell), spaces(widths[i]-plain.of(cell).width()+1))
		}
		p.line(line)
	}
}

func offset(n int64) string { return strconv.FormatInt(n, 10) }
