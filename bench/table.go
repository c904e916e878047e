package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
)

// markers surround a section of results in a Markdown file.
func markers(section string) (begin, end string) {
	return "<!-- " + section + ": begin -->", "<!-- " + section + ": end -->"
}

var headings = map[string]string{
	bare:         "Bare loop",
	perPartition: "Goroutine per partition",
	hashedLanes:  "Hashed lanes",
	java:         "Parallel Consumer",
	ours:         "Headway",
	serial:       "Serial consumer",
	byHand:       "KafkaJS, parallel by hand",
	httpLoop:     "Load loop",
	relayed:      "Relay",
	alone:        "Relay, one record a request",
}

// A line of the table holds one figure for each contender.
type line struct {
	work, figure string
	cells        map[string]string
}

func (l *line) fill(figures map[string]float64, format func(contender string, figure float64) string) {
	l.cells = map[string]string{}
	for name, figure := range figures {
		l.cells[name] = format(name, figure)
	}
}

func medians(results map[string]series, figure func(result) float64) map[string]float64 {
	figures := map[string]float64{}
	for name, runs := range results {
		figures[name] = runs.median(figure)
	}
	return figures
}

func count(n float64) string { return humanize.Comma(int64(math.Round(n))) }

// ratio is empty when the baseline did not run.
func ratio(figure, baseline float64) string {
	if baseline == 0 {
		return ""
	}
	return fmt.Sprintf(" (%.2f)", figure/baseline)
}

func table(contenders []string, lines []line) string {
	var text strings.Builder
	write := func(l line) {
		fmt.Fprintf(&text, "| %s | %s |", l.work, l.figure)
		for _, name := range contenders {
			fmt.Fprintf(&text, " %s |", cmp.Or(l.cells[name], "-"))
		}
		text.WriteString("\n")
	}
	write(line{work: "Work", figure: "Figure", cells: headings})
	text.WriteString("|---|---|" + strings.Repeat("--:|", len(contenders)) + "\n")
	for _, l := range lines {
		write(l)
	}
	return text.String()
}

// aroundResults returns a file's text before and after its marked results.
func aroundResults(path, section string) (before, after string, err error) {
	beginMarker, endMarker := markers(section)
	text, err := os.ReadFile(path) //nolint:gosec // The user names the file.
	if err != nil {
		return "", "", err
	}
	before, rest, _ := strings.Cut(string(text), beginMarker)
	_, after, found := strings.Cut(rest, endMarker)
	if !found {
		return "", "", fmt.Errorf("%s needs the lines %s and %s, in that order", path, beginMarker, endMarker)
	}
	return before, after, nil
}

func rewrite(path, section, results string) error {
	before, after, err := aroundResults(path, section)
	if err != nil {
		return err
	}
	beginMarker, endMarker := markers(section)
	return os.WriteFile(path, []byte(before+beginMarker+"\n"+results+endMarker+after), 0o600)
}
