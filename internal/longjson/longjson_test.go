package longjson

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/headway/headway/internal/names"
)

func FuzzWritesWhatTheEncoderWould(f *testing.F) {
	for shift := range uint8(5) {
		f.Add([]byte("😀"), shift)
		f.Add([]byte("\"\\\x00é\xff\x80\x80\x80\x80<"), shift)
	}
	f.Add([]byte{}, uint8(0))
	encode := func(value any) (string, error) {
		text, err := json.MarshalIndent(value, "", " ")
		return string(text) + "\n", err
	}
	f.Fuzz(func(t *testing.T, unit []byte, shift uint8) {
		unit = append([]byte{}, unit...) // Not nil.
		long := append(bytes.Repeat([]byte("x"), int(shift)+1), bytes.Repeat(unit, 2*pieceBytes/(len(unit)+1))...)
		d := New(encode)
		var got strings.Builder
		err := d.Write(&got, []any{
			d.Text(long, names.Escape), d.Bytes(long), d.Text(unit, names.Escape), d.Bytes(unit), d.Text(nil, names.Escape), d.Bytes(nil),
		})
		want, _ := encode([]any{names.Escape(string(long)), long, names.Escape(string(unit)), unit, nil, nil})
		if err != nil || got.String() != want {
			t.Errorf("%q after %d bytes is written differently (%v)", unit, shift, err)
		}
	})
}
