package trial

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/headway/headway/internal/human"
)

// row is one figure. Those with no target have no missed.
type row struct {
	name   string
	value  func(*Scores) string
	target string
	missed func(*Scores) bool
}

func figure(name string, of func(*Scores) Ratio) row {
	return row{name: name, value: func(s *Scores) string { return of(s).String() }}
}

func atLeast(name string, share float64, of func(*Scores) Ratio) row {
	return row{name, figure(name, of).value, fmt.Sprintf(">= %g%%", 100*share), func(s *Scores) bool { return of(s).under(share) }}
}

func atMost(name string, share float64, of func(*Scores) Ratio) row {
	return row{name, figure(name, of).value, fmt.Sprintf("<= %g%%", 100*share), func(s *Scores) bool { return of(s).over(share) }}
}

func none(name string, of func(*Scores) []string) row {
	return row{name, func(s *Scores) string { return strconv.Itoa(len(of(s))) }, "0", func(s *Scores) bool { return len(of(s)) > 0 }}
}

var rows = []row{
	atLeast("first finding right", leastRight, func(s *Scores) Ratio { return s.Right }),
	figure("  of incidents", func(s *Scores) Ratio { return s.Incidents }),
	figure("  of healthy groups", func(s *Scores) Ratio { return s.Healthy }),
	none(fmt.Sprintf("scenarios under %g%%", 100*leastRightInScenario), func(s *Scores) []string {
		return s.scenariosUnder(leastRightInScenario)
	}),
	atMost("wrong and observed", mostWrongObserved, func(s *Scores) Ratio { return s.WrongObserved.Ratio }),
	atLeast("pages with the right cause", leastRightPages, func(s *Scores) Ratio { return s.Pages }),
	none("pages that need nobody", func(s *Scores) []string { return s.NeedlessPages }),
	atMost("breaches not announced before", 0, func(s *Scores) Ratio { return Ratio{len(s.Unannounced), s.Breaches} }),
	figure("  not paged before", func(s *Scores) Ratio { return Ratio{len(s.Unpaged), s.Breaches} }),
	none("joins of unrelated groups", func(s *Scores) []string { return s.WrongJoins }),
	{
		name:  fmt.Sprintf("  as if on %d brokers, %d hosts", scatteredBrokers, scatteredHosts),
		value: func(s *Scores) string { return strconv.Itoa(len(s.ScatteredJoins)) },
	},
	atMost("cold looks wrong", mostWrongCold, func(s *Scores) Ratio { return s.Cold.Wrong }),
	figure("  right", func(s *Scores) Ratio { return s.Cold.Right }),
	figure("  cannot tell", func(s *Scores) Ratio { return s.Cold.CannotTell }),
	figure("  since within 10s or two commits", func(s *Scores) Ratio { return s.Cold.SinceRight }),
	{name: "  watch: median, longest", value: func(s *Scores) string { return percentiles(s.Cold.Watches, 0, 50, 100) }},
	{name: "changes of cause in a phase", value: func(s *Scores) string {
		return fmt.Sprintf("%d in %s", s.Changes.total(), human.Plural(len(s.Changes), "group"))
	}},
	{name: "since is off by: median, 90th", value: func(s *Scores) string { return percentiles(s.SinceErrors, 0, 50, 90) }},
	figure("  not given", func(s *Scores) Ratio { return s.NoSince }),
	figure("scaling_helps where it cannot", func(s *Scores) Ratio { return s.FutileAdvice.Ratio }),
	figure("a healthy group told to grow", func(s *Scores) Ratio { return s.NeedlessGrowth.Ratio }),
}

// percentiles are by nearest rank.
func percentiles(all []time.Duration, decimals int, ranks ...int) string {
	if len(all) == 0 {
		return "-"
	}
	sorted := slices.Sorted(slices.Values(all))
	var words []string
	for _, rank := range ranks {
		words = append(words, fmt.Sprintf("%.*fs", decimals, sorted[(rank*len(sorted)+99)/100-1].Seconds()))
	}
	return strings.Join(words, ", ")
}

// Print scores the trials in dirs together, and writes the result.
func Print(w io.Writer, dirs ...string) error {
	result, err := Score(dirs...)
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, result.Text(false))
	return err
}

// Text is the table of figures, and the scenarios that were ever wrong. With details, it lists every other fault too.
func (result *Result) Text(details bool) string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s, %s\twith the commit log\twithout\ttarget\n",
		human.Plural(result.Trials, "trial"), human.Plural(result.Groups, "group"))
	for _, row := range rows {
		cell := func(s *Scores) string {
			if row.missed != nil && row.missed(s) {
				return row.value(s) + " MISS"
			}
			return row.value(s)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", row.name, cell(&result.WithLog), cell(&result.WithoutLog), row.target)
	}
	table.Flush()
	result.writeLooks(&out, details)
	if len(result.Unstaged) > 0 {
		fmt.Fprintf(&out, "\nNot staged in full: %s\n", strings.Join(result.Unstaged, ", "))
	}

	withLog, without := result.WithLog.faults(details), result.WithoutLog.faults(details)
	if len(withLog) > 0 {
		fmt.Fprintf(&out, "\nWith the commit log:\n%s\n", strings.Join(withLog, "\n"))
	}
	without = slices.DeleteFunc(without, func(line string) bool { return slices.Contains(withLog, line) })
	if len(without) > 0 {
		fmt.Fprintf(&out, "\nWithout it, where that differs:\n%s\n", strings.Join(without, "\n"))
	}
	return out.String()
}

func (s *Scores) faults(details bool) (lines []string) {
	for _, name := range s.scenariosUnder(1) {
		lines = append(lines, fmt.Sprintf("%s %s: %s", name, s.Scenarios[name].Right, s.Scenarios[name].Instead))
	}
	if !details {
		return lines
	}
	each := func(heading string, faults []string) {
		for _, fault := range faults {
			lines = append(lines, heading+": "+fault)
		}
	}
	together := func(heading, faults string) {
		if faults != "" {
			lines = append(lines, heading+": "+faults)
		}
	}
	together("observed", s.WrongObserved.Which.String())
	each("wrong page", s.WrongPages)
	each("needless page", s.NeedlessPages)
	together("not announced by", strings.Join(s.Unannounced, ", "))
	together("not paged by", strings.Join(s.Unpaged, ", "))
	each("wrong join", s.WrongJoins)
	each("wrong join if scattered", s.ScatteredJoins)
	each("wrong look", s.Cold.WrongLooks)
	together("cannot tell", s.Cold.Untold.String())
	together("since", strings.Join(s.Cold.SinceMisses, ", "))
	together("changes", s.Changes.String())
	together("scaling_helps", s.FutileAdvice.Which.String())
	together("told to grow", s.NeedlessGrowth.Which.String())
	return lines
}

func (t Tally) total() (n int) {
	for _, count := range t {
		n += count
	}
	return n
}

// String lists the commonest first.
func (t Tally) String() string {
	words := slices.SortedFunc(maps.Keys(t), func(a, b string) int { return cmp.Or(cmp.Compare(t[b], t[a]), cmp.Compare(a, b)) })
	for i, name := range words {
		words[i] = fmt.Sprintf("%s x%d", name, t[name])
	}
	return strings.Join(words, ", ")
}
