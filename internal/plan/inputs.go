package plan

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/report"
)

// What is assumed when it is neither typed nor measured. The retention is Kafka's default.
const (
	assumedRecordBytes = 1000
	assumedCopies      = 3
	assumedRetention   = 7 * 24 * time.Hour
)

// Inputs is a Load while its gaps are being filled.
type Inputs struct {
	Load
	// HottestKeyGiven tells a typed 0 from a gap, and CallsGiven a typed CallsPerReplica from the default.
	HottestKeyGiven, CallsGiven bool

	// steps say what was measured or assumed, and not typed.
	steps              []Step
	supposed, warnings []string
	// live is nil unless a group was measured.
	live *Live
	// handlerInferred says that HandlerTime is a reading of the group's output, and keysKnown that records were sampled.
	handlerInferred, keysKnown bool
	// demandHidden says that PerSecond is only a lower bound.
	demandHidden bool
}

// Live is what was seen of a group.
type Live struct {
	Group   *report.Group
	Traffic report.Traffic
	// Throttled has the topics whose gates hold records back. It is nil if no monitor was asked.
	Throttled map[string]report.Throttling
}

// Measure fills the gaps from a group that was watched.
func (in *Inputs) Measure(live Live) error {
	in.live = &live
	w := live.Group.Workload
	in.Objective = inSeconds(live.Group.StrictestObjective())
	in.measureRate()
	in.measureHandler()
	fill(in, &in.RecordBytes, int64(math.Ceil(w.RecordBytes.Or(0))), "Record size", human.Bytes,
		"as stored; if records are compressed, give --record-size")
	fill(in, &in.Retention, inSeconds(w.RetentionSeconds.Or(0)), "Retention", human.Duration, "the topics' least")
	fill(in, &in.RetentionBytes, w.RetentionBytes.Or(0), "Retention size", human.Bytes, "the topics' least")
	fill(in, &in.Copies, live.Traffic.ReplicationFactor, "Replication", whole, "the topics' highest")
	in.measureKeys()
	switch {
	case in.PerSecond == 0:
		return errors.New("no records arrived lately: give --rate")
	case in.HandlerTime == 0:
		return errors.New("no member reports vitals or is seen to work flat out, " +
			"so the handler's time cannot be measured: give --handler-time")
	default:
		return nil
	}
}

func (in *Inputs) measureHandler() {
	w := in.live.Group.Workload
	fill(in, &in.HandlerTime, inSeconds(w.HandlerSeconds.Or(0)), "Handler time", brief, "as the consumers report it")
	byMember, byPartition := inSeconds(w.SecondsByMember.Or(0)), inSeconds(w.SecondsByPartition.Or(0))
	if in.HandlerTime != 0 || byMember == 0 {
		return
	}
	in.handlerInferred = true
	const member, partition = "each member takes one record at a time", "a member works on its partitions side by side"
	chosen, reading, other, otherReading := byPartition, partition, byMember, member
	if w.Workers == report.WorkerPerMember || byMember == byPartition {
		chosen, reading, other, otherReading = byMember, member, byPartition, partition
	}
	origin := "from the output of members that are behind, if " + reading
	if brief(other) != brief(chosen) {
		origin += "; " + brief(other) + " if " + otherReading
	}
	fill(in, &in.HandlerTime, chosen, "Handler time", brief, origin)
	in.suppose("That %s. If not, give --handler-time.", reading)
}

func brief(d time.Duration) string { return d.Round(10 * time.Microsecond).String() }

// Plan fills the gaps that have a usual value, plans, and judges the group that was measured.
func (in *Inputs) Plan() (Plan, error) {
	assume(in, &in.RecordBytes, assumedRecordBytes, "Record size", human.Bytes, "--record-size")
	assume(in, &in.Retention, assumedRetention, "Retention", human.Duration, "--retention")
	assume(in, &in.Copies, assumedCopies, "Replication", whole, "--replication-factor")
	if !in.keysKnown {
		if in.HottestKey == 0 && !in.HottestKeyGiven {
			in.suppose("That no key is hot. If one is, give --hottest-key.")
		}
		in.suppose("That there are enough keys to spread evenly over the partitions.")
	}
	in.suppose("That a record takes %s of CPU; see --cpu-time.", exact(in.CPUTime))
	in.suppose("That the handler is as quick at the peak, so that what it calls can take the load.")

	p, err := For(in.Load)
	if err != nil {
		return Plan{}, err
	}
	if in.live != nil {
		p.Current = in.judge()
		in.warnOfMovedKeys(&p)
	}
	p.Steps, p.Warnings, p.Supposed = slices.Concat(in.steps, p.Steps), append(p.Warnings, in.warnings...), in.supposed
	return p, nil
}

func (in *Inputs) suppose(format string, args ...any) {
	in.supposed = append(in.supposed, fmt.Sprintf(format, args...))
}

func (in *Inputs) warn(format string, args ...any) {
	in.warnings = append(in.warnings, fmt.Sprintf(format, args...))
}

func assume[T comparable](in *Inputs, input *T, value T, name string, format func(T) string, flag string) {
	if *input == *new(T) {
		fill(in, input, value, name, format, "assumed; see "+flag)
		in.suppose("That the %s is %s; see %s.", strings.ToLower(name), format(value), flag)
	}
}

// fill sets an input that is still zero, if there is a value for it, and says where that is from.
func fill[T comparable](in *Inputs, input *T, value T, name string, format func(T) string, origin string) {
	var none T
	if *input == none && value != none {
		*input = value
		in.steps = append(in.steps, Step{Name: name, Result: format(value), Arithmetic: origin})
	}
}

func inSeconds(seconds float64) time.Duration {
	return time.Duration(seconds * float64(time.Second)).Round(time.Microsecond)
}
