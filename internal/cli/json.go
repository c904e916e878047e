package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"unicode"
	"unicode/utf16"

	"github.com/headway/headway/internal/longjson"
)

// terminalControls are those that encoding/json leaves as they are: DEL, the C1
// set and the marks that reorder text.
var terminalControls = regexp.MustCompile(`[\x7f-\x9f\p{Cf}]`)

func (a *app) printJSON(value any, oneLine bool) error {
	text, err := encodeJSON(value, oneLine)
	if err != nil {
		return err
	}
	return a.print(text)
}

// newRecordJSON is for a result that holds a record's bytes, however many.
func newRecordJSON(oneLine bool) *longjson.Document {
	return longjson.New(func(value any) (string, error) { return encodeJSON(value, oneLine) })
}

func (a *app) printRecordJSON(document *longjson.Document, value any) error {
	if err := document.Write(a.Stdout, value); err != nil {
		return unfinishedError{fmt.Errorf("write the result: %w", err)}
	}
	return nil
}

func encodeJSON(value any, oneLine bool) (string, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if !oneLine {
		encoder.SetIndent("", "  ")
	}
	if err := encoder.Encode(value); err != nil {
		return "", unfinishedError{fmt.Errorf("encode the result: %w", err)}
	}
	if !bytes.ContainsFunc(out.Bytes(), func(r rune) bool { return r >= unicode.MaxASCII }) {
		return out.String(), nil // The pattern is slow on a large record.
	}
	return terminalControls.ReplaceAllStringFunc(out.String(), func(control string) (escaped string) {
		for _, unit := range utf16.Encode([]rune(control)) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	}), nil
}
