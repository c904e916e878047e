package web

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/phrase"
	"github.com/headway/headway/internal/monitor/report"
)

// A heat map shows the worst of a large group, and counts the rest.
const (
	heatRows  = 40
	heatCells = 1000
)

// heatSteps are the shares of full scale at which a cell gets hotter.
var heatSteps = []float64{0.05, 0.2, 0.5, 0.8, 1}

type heatMap struct {
	By, Measures []choice
	Rows         []heatRow
	// Full says what the hottest colour means.
	Full, Omitted string
	// Rates are no verdict, so they get colours that do not alarm.
	Rates bool
}

type heatRow struct {
	Label, Worst, Omitted string
	Cells                 []heatCell
}

type heatCell struct {
	Number     int32
	Class, Tip string
}

// gauge is what a heat map colours by.
type gauge struct {
	of     func(*report.Partition) maybe.Value[float64]
	format func(float64) string
}

var gauges = map[string]gauge{
	"":       {func(p *report.Partition) maybe.Value[float64] { return p.TimeLagSeconds }, human.Seconds},
	"input":  {func(p *report.Partition) maybe.Value[float64] { return p.InPerSecond }, human.Rate},
	"output": {func(p *report.Partition) maybe.Value[float64] { return p.OutPerSecond }, human.Rate},
}

// newHeatMap takes the group's partitions worst first.
func newHeatMap(at address, g *report.Group, partitions []report.Partition) heatMap {
	var m heatMap
	var by, measured string
	by, m.By = at.choose("by", option{"", "Owner"}, option{"host", "Host"}, option{"topic", "Topic"})
	measured, m.Measures = at.choose("heat", option{"", "Time lag"}, option{"input", "Input"}, option{"output", "Output"})
	gauge := gauges[measured]
	m.Rates = measured != ""

	ranked := make([]*report.Partition, len(partitions))
	for i := range partitions {
		ranked[i] = &partitions[i]
	}
	full := g.ObjectiveOf
	m.Full = "over the objective of " + human.Seconds(g.ObjectiveSeconds)
	if g.ObjectiveTopic != "" {
		m.Full = "over its topic's objective"
	}
	if m.Rates && len(ranked) > 0 {
		slices.SortStableFunc(ranked, func(a, b *report.Partition) int { return cmp.Compare(gauge.of(b).Or(-1), gauge.of(a).Or(-1)) })
		highest := gauge.of(ranked[0])
		full, m.Full = func(*report.Partition) float64 { return highest.Or(0) }, phrase.Figure(highest, gauge.format)
	}

	blamed := blamedIn(g)
	bands := bandsOf(ranked, by)
	if rest := len(bands) - heatRows; rest > 0 {
		bands, m.Omitted = bands[:heatRows], human.Plural(rest, "more row")+", none of them hotter"
	}
	// Rows keep their places from round to round, so that the eye can follow one.
	slices.SortFunc(bands, func(a, b *band) int { return cmp.Or(compareNames(a.label, b.label), cmp.Compare(a.key, b.key)) })
	for _, b := range bands {
		row := heatRow{Label: b.label, Worst: phrase.Figure(gauge.of(b.partitions[0]), gauge.format)}
		kept := b.partitions[:min(len(b.partitions), heatCells/len(bands))]
		if rest := len(b.partitions) - len(kept); rest > 0 {
			row.Omitted = "+" + count(rest) + " no hotter"
		}
		slices.SortFunc(kept, func(a, b *report.Partition) int {
			return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
		})
		for _, p := range kept {
			cell := heatCell{Number: p.Partition, Class: heatOf(p, gauge.of(p), full(p)), Tip: tipOf(p)}
			if blamed[p.Ref()] {
				cell.Class += " blamed"
			}
			row.Cells = append(row.Cells, cell)
		}
		m.Rows = append(m.Rows, row)
	}
	return m
}

// band is the partitions of one owner, host or topic.
type band struct {
	key, label string
	partitions []*report.Partition
}

// bandsOf keeps the order of the partitions, within bands and among them.
func bandsOf(partitions []*report.Partition, by string) []*band {
	var bands []*band
	byKey := map[string]*band{}
	for _, p := range partitions {
		key, label := "", "No owner"
		switch {
		case by == "topic":
			key, label = p.Topic, p.Topic
		case p.Owner == nil:
		case by == "host":
			key, label = "@"+p.Owner.Host, cmp.Or(strings.TrimPrefix(p.Owner.Host, "/"), "Unknown host")
		default:
			key, label = "@"+p.Owner.ID, phrase.Member(*p.Owner)
		}
		if byKey[key] == nil {
			byKey[key] = &band{key: key, label: label}
			bands = append(bands, byKey[key])
		}
		byKey[key].partitions = append(byKey[key].partitions, p)
	}
	return bands
}

// heatOf is the class of a partition's value against full scale.
func heatOf(p *report.Partition, value maybe.Value[float64], full float64) string {
	v, known := value.Get()
	switch {
	case slices.Contains(p.Notes, report.Unsubscribed):
		return "heat-out"
	case !known:
		return "heat-unknown"
	}
	level := 0
	for level < len(heatSteps) && v > 0 && v >= heatSteps[level]*full {
		level++
	}
	return "heat-" + strconv.Itoa(level)
}

func tipOf(p *report.Partition) string {
	row := rowOf(p, 0)
	tip := fmt.Sprintf("%s: time lag %s, backlog %s, in %s, out %s", row.Name, row.TimeLag, row.Backlog, row.In, row.Out)
	if row.Notes != "" {
		tip += " (" + row.Notes + ")"
	}
	return tip
}
