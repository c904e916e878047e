package metrics

import (
	"bufio"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/names"
)

// A family is a metric, and how to write its samples for one subject. It is a
// counter if its name ends in _total, and otherwise a gauge.
type family[T any] struct {
	name, help string
	write      func(series, T)
}

// writeFamilies walks the subjects once for each family, because the format
// wants a family's samples together. walk adds the labels that name a subject.
func writeFamilies[T any](e *exposition, families []family[T], walk func(s series, visit func(series, T))) {
	for _, f := range families {
		kind := "gauge"
		if strings.HasSuffix(f.name, "_total") {
			kind = "counter"
		}
		walk(e.begin(f.name, kind, f.help), f.write)
	}
}

// exposition writes Prometheus's text format, version 0.0.4.
type exposition struct {
	// out keeps its first error, and drops whatever follows.
	out *bufio.Writer
	// header waits for the family's first sample: a family with none is left out.
	header string
	line   []byte
}

func newExposition(w io.Writer) *exposition {
	return &exposition{out: bufio.NewWriterSize(w, 64<<10), line: make([]byte, 0, 1<<10)}
}

// begin starts a family, and returns its series without labels.
func (e *exposition) begin(name, kind, help string) series {
	e.header = "# HELP " + name + " " + help + "\n# TYPE " + name + " " + kind + "\n"
	return series{e, append(e.line[:0], name...)}
}

// A series is the beginning of a sample's line. Those made from one series
// share its bytes, so each is good only until the next is made.
type series struct {
	*exposition
	text []byte
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (s series) with(label, value string) series {
	if !utf8.ValidString(value) { // A Report's names are escaped already, but one stray byte would fail the whole scrape.
		value = names.Escape(value)
	}
	s.text = append(append(s.open(label), labelEscaper.Replace(value)...), '"')
	return s
}

func (s series) withNumber(label string, value int32) series {
	s.text = append(strconv.AppendInt(s.open(label), int64(value), 10), '"')
	return s
}

func (s series) labelled() bool { return s.text[len(s.text)-1] == '"' }

func (s series) open(label string) []byte {
	separator := byte('{')
	if s.labelled() {
		separator = ','
	}
	return append(append(append(s.text, separator), label...), '=', '"')
}

func (s series) closed() []byte {
	if s.labelled() {
		return append(s.text, '}', ' ')
	}
	return append(s.text, ' ')
}

func (s series) count(n int64) { s.emit(strconv.AppendInt(s.closed(), n, 10)) }

func (s series) number(x float64) { s.emit(appendNumber(s.closed(), x)) }

// appendNumber writes the shortest form. Most figures are rounded to thousandths, whose digits need no search.
func appendNumber(text []byte, x float64) []byte {
	const firstWithExponent = 1e6
	n := int64(x*1000 + 0.5)
	if x <= 0 || x >= firstWithExponent || float64(n)/1000 != x {
		return strconv.AppendFloat(text, x, 'g', -1, 64)
	}
	text = strconv.AppendInt(text, n/1000, 10)
	if n %= 1000; n > 0 {
		text = append(text, '.')
	}
	for ; n > 0; n = n % 100 * 10 {
		text = append(text, "0123456789"[n/100])
	}
	return text
}

func (s series) flag(set bool) {
	if set {
		s.count(1)
	} else {
		s.count(0)
	}
}

func (s series) knownCount(value maybe.Value[int64]) {
	if n, known := value.Get(); known {
		s.count(n)
	}
}

func (s series) knownNumber(value maybe.Value[float64]) {
	if x, known := value.Get(); known {
		s.number(x)
	}
}

func (e *exposition) emit(sample []byte) {
	if e.header != "" {
		_, _ = e.out.WriteString(e.header)
		e.header = ""
	}
	_, _ = e.out.Write(append(sample, '\n'))
}
