package trial

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// The targets, as shares.
const (
	leastRight           = 0.98
	leastRightInScenario = 0.90
	mostWrongObserved    = 0.005
	leastRightPages      = 0.95
	mostWrongCold        = 0.05
)

// Result is how the monitor did on some trials together.
type Result struct {
	Trials, Groups      int
	WithLog, WithoutLog Scores
	// Cold and Hindsight are of the real explain, as it answered then. They are not replayed.
	Cold, Hindsight LookScores
	// Unstaged are groups that were never listed, or have a phase that never began. They are the trial's faults.
	Unstaged []string
}

// Scores are those of one way to replay the trials. Each round of each group counts once.
type Scores struct {
	// Right are the rounds whose first finding is, which Incidents and Healthy divide between them.
	Right, Incidents, Healthy Ratio
	Scenarios                 map[string]*Scenario
	// WrongObserved are the rounds with a root cause that is wrong and said to be observed.
	WrongObserved Faults

	// Pages are the critical announcements that name a right cause.
	Pages Ratio
	// NeedlessPages went out for a group that needs nobody. They may be among WrongPages too.
	WrongPages, NeedlessPages []string
	// Breaches counts the incidents that passed their objective. Nobody had been told of Unannounced by then, nor paged for Unpaged.
	Breaches             int
	Unannounced, Unpaged []string

	// WrongJoins are the causes that unrelated groups were given, and ScatteredJoins those that would be on more brokers and hosts.
	WrongJoins, ScatteredJoins []string

	Cold ColdScores

	// Changes counts, for each group that has any, how often its first cause changed within a phase.
	Changes Tally
	// SinceErrors are how far from the onset right first findings put it, and NoSince are those that did not say.
	SinceErrors []time.Duration
	NoSince     Ratio

	// FutileAdvice are the rounds that say that scaling helps where it cannot, and NeedlessGrowth those that grow a healthy group.
	FutileAdvice, NeedlessGrowth Faults
}

// Scenario is the part of Scores.Right that one scenario has.
type Scenario struct {
	Right Ratio
	// Instead counts the wrong rounds, by group and what was said.
	Instead Tally
}

// ColdScores count each group in each start of explain as one look.
type ColdScores struct {
	Right, Wrong, CannotTell Ratio
	WrongLooks               []string
	// Untold counts CannotTell by group.
	Untold  Tally
	Watches []time.Duration
	// SinceRight are the right first findings that date their cause well enough, where it began during the trial.
	SinceRight  Ratio
	SinceErrors []time.Duration
	SinceMisses []string
}

// Ratio is a count out of a number of chances.
type Ratio struct{ Count, Of int }

func (r *Ratio) add(counts bool) {
	r.Of++
	if counts {
		r.Count++
	}
}

func (r Ratio) under(share float64) bool { return float64(r.Count) < share*float64(r.Of) }
func (r Ratio) over(share float64) bool  { return float64(r.Count) > share*float64(r.Of) }

func (r Ratio) String() string {
	if r.Of == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2f%% %d/%d", 100*float64(r.Count)/float64(r.Of), r.Count, r.Of)
}

// Tally counts things by name.
type Tally map[string]int

func (t *Tally) add(name string) {
	if *t == nil {
		*t = Tally{}
	}
	(*t)[name]++
}

// Faults are a Ratio of rounds, and which they were.
type Faults struct {
	Ratio
	Which Tally
}

// note counts a round, as a fault unless that is empty.
func (f *Faults) note(group, fault string) {
	f.add(fault != "")
	if fault != "" {
		f.Which.add(group + " " + fault)
	}
}

// Misses names the targets that were not met.
func (s *Scores) Misses() (misses []string) {
	if s.Right.Of == 0 {
		return []string{"no round was scored"}
	}
	for _, row := range rows {
		if row.missed != nil && row.missed(s) {
			misses = append(misses, fmt.Sprintf("%s: %s, want %s", row.name, row.value(s), row.target))
		}
	}
	return misses
}

// scenariosUnder names those that are right in less than a share of their rounds.
func (s *Scores) scenariosUnder(share float64) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Scenarios)), func(name string) bool { return !s.Scenarios[name].Right.under(share) })
}
