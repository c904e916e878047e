package plan

import (
	"errors"
	"math"
	"time"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/report"
)

// What is assumed when it is neither typed nor measured. The retention is Kafka's default.
const (
	assumedRecordBytes = 1000
	assumedRetention   = 7 * 24 * time.Hour
)

// Inputs is a Load while its gaps are being filled.
type Inputs struct {
	Load
	// Steps say what was measured or assumed, and not typed.
	Steps []Step
}

// Measure fills the gaps from a group that was watched. hottestKeyGiven tells a typed 0 from a gap.
func (in *Inputs) Measure(g *report.Group, hottestKeyGiven bool) error {
	w := g.Workload
	in.Objective = inSeconds(g.ObjectiveSeconds)
	handler := "as the consumers report it"
	if w.HandlerInferred {
		handler = "from the output of members that are behind, supposing that each takes one record at a time"
	}
	fill(in, &in.PerSecond, g.InPerSecond.Or(0), "Rate", human.Rate, "measured over "+human.Seconds(g.WindowSeconds))
	rounded := func(d time.Duration) string { return d.Round(10 * time.Microsecond).String() }
	fill(in, &in.HandlerTime, inSeconds(w.HandlerSeconds.Or(0)), "Handler time", rounded, handler)
	fill(in, &in.RecordBytes, int64(math.Ceil(w.RecordBytes.Or(0))), "Record size", human.Bytes,
		"as stored; if records are compressed, give --record-size")
	fill(in, &in.Retention, inSeconds(w.RetentionSeconds.Or(0)), "Retention", human.Duration, "the topics' least")
	fill(in, &in.RetentionBytes, w.RetentionBytes.Or(0), "Retention size", human.Bytes, "the topics' least")
	if !hottestKeyGiven {
		fill(in, &in.HottestKey, ExcessShare(g), "Key skew", func(s float64) string { return human.Number(100*s) + "%" },
			"what the busiest partition gets beyond a typical one, taken for one key")
	}
	switch {
	case in.PerSecond == 0:
		return errors.New("no records arrived while the group was watched: give --rate")
	case in.HandlerTime == 0:
		return errors.New("no member reports vitals or is seen to work flat out, " +
			"so the handler's time cannot be measured: give --handler-time")
	default:
		return nil
	}
}

// Assume fills the gaps that have a usual value.
func (in *Inputs) Assume() {
	fill(in, &in.RecordBytes, assumedRecordBytes, "Record size", human.Bytes, "assumed; see --record-size")
	fill(in, &in.Retention, assumedRetention, "Retention", human.Duration, "assumed; see --retention")
}

// fill sets an input that is still zero, if there is a value for it, and says where that is from.
func fill[T comparable](in *Inputs, input *T, value T, name string, format func(T) string, origin string) {
	var none T
	if *input == none && value != none {
		*input = value
		in.Steps = append(in.Steps, Step{Name: name, Result: format(value), Arithmetic: origin})
	}
}

func inSeconds(seconds float64) time.Duration {
	return time.Duration(seconds * float64(time.Second)).Round(time.Microsecond)
}
