package relay

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/names"
)

func FuzzAResultIsReadAsJSONWouldBe(f *testing.F) {
	for _, index := range []string{"3", "+3", "03", "-1", `3,"index":4`} {
		for _, millis := range []string{"15e-2", "10.40", "Inf", "NaN", "0x1p2", "1e999", `1,"status":500`} {
			f.Add([]byte(`{"index":` + index + `,"status":204,"duration_ms":` + millis + `}`))
		}
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		// The space keeps it from being read by hand.
		if got, want := parseResult(line), parseResult(append([]byte(" "), line...)); got != want {
			t.Errorf("%q gives %+v, want %+v", line, got, want)
		}
	})
}

func FuzzARecordsBytesStayDataInTheDocument(f *testing.F) {
	f.Add("orders", []byte("value"))
	f.Add("a\"},{\"\\x41\n\xff\u2028\x7f", []byte("\"}]\x00\xff"))
	f.Fuzz(func(t *testing.T, name string, data []byte) {
		record := &headway.Record{Topic: name, Key: data, Value: data, Headers: []headway.Header{{Key: name, Value: data}}}
		var document struct {
			Records []struct {
				Topic   string                 `json:"topic"`
				Key     []byte                 `json:"key_base64"`
				Value   []byte                 `json:"value_base64"`
				Headers []struct{ Key string } `json:"headers"`
			} `json:"records"`
		}
		body := new(Relay).encodeBatch([]*headway.Record{record})
		if err := json.Unmarshal(body, &document); err != nil || len(document.Records) != 1 {
			t.Fatalf("%s: %v", body, err)
		}
		got, escaped := document.Records[0], names.Escape(name)
		if got.Topic != escaped || got.Headers[0].Key != escaped || !bytes.Equal(got.Key, data) || !bytes.Equal(got.Value, data) {
			t.Errorf("%q and %q come out as %s", name, data, body)
		}
	})
}
