package saved

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/headway/headway/internal/names"
)

// Form is a JSON object that is being written or read. One function names a value's fields for both, so that the two cannot drift apart,
// and the stored names owe nothing to those in the code. A field that is zero is left out, and one that is missing reads as zero.
type Form struct {
	*formState
	// in has the fields of an object that is read, and cells what is left of a row.
	in    map[string]json.RawMessage
	cells []json.RawMessage
	// row says that the fields go by their order, and not by name.
	row bool
}

type formState struct {
	reading bool
	out     []byte
	// now is when the value was written, on the clock of its owner.
	now float64
	err error
}

// Never is the time, in seconds, of what has not happened.
var Never = math.Inf(-1)

// rooms spare each value the garbage of growing to its size.
var rooms = sync.Pool{New: func() any { return new([]byte) }}

// Write returns a value as of a time, which is now on the clock that its times in seconds go by.
func Write(version int, at time.Time, now float64, fields func(*Form)) []byte {
	room := rooms.Get().(*[]byte)
	defer rooms.Put(room)
	f := &Form{formState: &formState{now: now, out: fmt.Appendf((*room)[:0], `{"version":%d,"value":{`, version)}}
	Field(f, "at", new(at.UTC()))
	if fields(f); f.err != nil {
		return nil
	}
	*room = f.out
	return slices.Concat(f.out, []byte("}}"))
}

// Read fills in what Write wrote, by another clock. It returns when that was, on this clock.
func Read(version int, data []byte, clock func(time.Time) float64, fields func(*Form)) (writtenAt float64, err error) {
	in, err := Decode[map[string]json.RawMessage](version, data)
	if err != nil {
		return Never, err
	}
	f := &Form{formState: &formState{reading: true}, in: in}
	var at time.Time
	Field(f, "at", &at)
	f.Require(!at.IsZero(), "a time")
	f.now = clock(at)
	fields(f)
	return f.now, f.err
}

// Reading reports whether the fields are being filled in.
func (f *Form) Reading() bool { return f.reading }

// Require fails a value that lacks something.
func (f *Form) Require(has bool, what string) {
	if !has && f.err == nil {
		f.err = errors.New("it lacks " + what)
	}
}

// begin starts a field that is being written.
func (f *Form) begin(name string) {
	if last := f.out[len(f.out)-1]; last != '{' && last != '[' {
		f.out = append(f.out, ',')
	}
	if !f.row {
		f.out = append(append(append(f.out, '"'), name...), '"', ':')
	}
}

// take decodes a field that is being read, if it is there.
func (f *Form) take(name string, into any) {
	raw := f.in[name]
	if f.row && len(f.cells) > 0 {
		raw, f.cells = f.cells[0], f.cells[1:]
	}
	if raw != nil && f.err == nil {
		if err := json.Unmarshal(raw, into); err != nil {
			f.err = fmt.Errorf("%s: %w", name, err)
		}
	}
}

func (f *Form) put(name string, value any) {
	f.begin(name)
	switch v := value.(type) {
	case *int64:
		f.out = strconv.AppendInt(f.out, *v, 10)
	case *float64:
		f.appendNumber(name, *v)
	default:
		text, err := json.Marshal(value)
		f.out, f.err = append(f.out, text...), errors.Join(f.err, err)
	}
}

func (f *Form) appendNumber(name string, x float64) {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		f.Require(false, "a number for "+name)
	}
	f.out = strconv.AppendFloat(f.out, x, 'g', -1, 64)
}

// Field is a value with a JSON form of its own.
func Field[T comparable](f *Form, name string, value *T) {
	var zero T
	if f.reading {
		*value = zero
		f.take(name, value)
	} else if *value != zero || f.row {
		f.put(name, value)
	}
}

// Values is a list of values with a JSON form of their own.
func Values[T any](f *Form, name string, values *[]T) {
	if f.reading {
		*values = nil
		f.take(name, values)
	} else if len(*values) > 0 || f.row {
		f.put(name, values)
	}
}

// Name is a string that may hold any bytes.
func (f *Form) Name(name string, raw *string) {
	escaped := names.Escape(*raw)
	if Field(f, name, &escaped); f.reading {
		*raw = names.Unescape(escaped)
	}
}

// Time is one in seconds, which is stored as its distance from the value's own, to the microsecond. One that is missing is Never.
func (f *Form) Time(name string, at *float64) {
	microseconds := func(seconds float64) float64 { return math.Round(seconds*1e6) / 1e6 }
	switch {
	case f.reading:
		var offset *float64
		*at = Never
		if f.take(name, &offset); offset != nil {
			*at = microseconds(f.now + *offset)
		}
	case !math.IsInf(*at, 0):
		f.begin(name)
		f.appendNumber(name, microseconds(*at-f.now))
	case f.row:
		f.put(name, nil)
	}
}

// Object is a field that has fields.
func (f *Form) Object(name string, fields func(*Form)) { f.nest(name, false, fields) }

func (f *Form) nest(name string, row bool, fields func(*Form)) {
	inner := &Form{formState: f.formState, row: row}
	switch {
	case f.reading && row:
		f.take(name, &inner.cells)
		fields(inner)
	case f.reading:
		f.take(name, &inner.in)
		fields(inner)
	default:
		brackets := "{}"
		if row {
			brackets = "[]"
		}
		f.begin(name)
		f.out = append(f.out, brackets[0])
		fields(inner)
		f.out = append(f.out, brackets[1])
	}
}

// Optional is an object that may be missing.
func Optional[T any](f *Form, name string, value **T, fields func(*T, *Form)) {
	if f.reading {
		if *value = nil; f.in[name] != nil {
			*value = new(T)
		}
	}
	if *value != nil {
		f.Object(name, func(f *Form) { fields(*value, f) })
	}
}

// List is a list of objects.
func List[S ~[]T, T any](f *Form, name string, items *S, fields func(*T, *Form)) {
	list(f, name, items, false, fields)
}

// Table is a List whose fields go by their order, to save room. Add new ones at the end.
func Table[S ~[]T, T any](f *Form, name string, items *S, fields func(*T, *Form)) {
	list(f, name, items, true, fields)
}

func list[S ~[]T, T any](f *Form, name string, items *S, rows bool, fields func(*T, *Form)) {
	if !f.reading && len(*items) == 0 && !f.row {
		return
	}
	f.nest(name, true, func(f *Form) {
		if f.reading {
			*items = slices.Grow(S(nil), len(f.cells))[:len(f.cells)]
		}
		for i := range *items {
			f.nest(name, rows, func(f *Form) { fields(&(*items)[i], f) })
		}
	})
}

// Map is a List in which each object also has the fields of its key. It is written in the order of compare.
func Map[K comparable, V any](f *Form, name string, m *map[K]V, compare func(a, b K) int, fields func(*K, *V, *Form)) {
	type entry struct {
		key   K
		value V
	}
	var entries []entry
	for _, key := range slices.SortedFunc(maps.Keys(*m), compare) {
		entries = append(entries, entry{key, (*m)[key]})
	}
	if List(f, name, &entries, func(e *entry, f *Form) { fields(&e.key, &e.value, f) }); f.reading {
		*m = make(map[K]V, len(entries))
		for i := range entries {
			(*m)[entries[i].key] = entries[i].value
		}
	}
}

// Word is a field that has a word for each of its values, so that they can be renumbered. One that is not known reads as zero.
func Word[T comparable](f *Form, name string, value *T, words map[T]string) {
	word := words[*value]
	Field(f, name, &word)
	for v, w := range words {
		if w == word {
			*value = v
		}
	}
}
