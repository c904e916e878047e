package series

// Flow is a number of records over a span of time. It is unknown without a span.
type Flow struct{ Count, Span float64 }

// Known reports whether anything was measured.
func (f Flow) Known() bool { return f.Span > 0 }

// Rate is 0 when the flow is unknown.
func (f Flow) Rate() float64 {
	if !f.Known() {
		return 0
	}
	return f.Count / f.Span
}

// Plus adds a flow that ran beside this one, perhaps measured over another span.
func (f Flow) Plus(other Flow) Flow {
	span := max(f.Span, other.Span)
	return Flow{Count: (f.Rate() + other.Rate()) * span, Span: span}
}
