// Package longjson writes JSON that holds the bytes of a record, which may be
// many megabytes. encoding/json would keep several copies of them, each up to
// six times their size. So the value gets short stand-ins for them, and the
// bytes are written a piece at a time where those turn up.
package longjson

import (
	"bufio"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"io"
	"strings"
	"unicode/utf8"
)

const (
	// shortBytes is the most that is not worth a stand-in.
	shortBytes = 64
	pieceBytes = 64 << 10
	// A stand-in is a random mark and a number, each a whole number of base64's groups of three bytes.
	markBytes   = 12
	numberBytes = 6
)

// A Document is one value's stand-ins.
type Document struct {
	encode func(any) (string, error)
	mark   [markBytes]byte
	fields []field
}

type field struct {
	data []byte
	// toText is nil for base64.
	toText func(string) string
}

// New takes the function that gives the JSON of the value, and of a piece of a string.
func New(encode func(any) (string, error)) *Document {
	d := &Document{encode: encode}
	rand.Read(d.mark[:])
	return d
}

// Bytes returns what to put in the value for data that is written in base64.
func (d *Document) Bytes(data []byte) []byte {
	if len(data) <= shortBytes {
		return data
	}
	return d.add(field{data: data})
}

// Text returns what to put in the value for data that toText makes a string of, or
// nil for nil. toText is given pieces that are cut between characters.
func (d *Document) Text(data []byte, toText func(string) string) *string {
	switch {
	case data == nil:
		return nil
	case len(data) <= shortBytes:
		return new(toText(string(data)))
	}
	return new(base64.StdEncoding.EncodeToString(d.add(field{data, toText})))
}

func (d *Document) add(f field) (standIn []byte) {
	d.fields = append(d.fields, f)
	number := binary.LittleEndian.AppendUint64(nil, uint64(len(d.fields)-1))
	return append(d.mark[:], number[:numberBytes]...)
}

// Write writes the value, with the data in place of each stand-in.
func (d *Document) Write(w io.Writer, value any) error {
	rest, err := d.encode(value)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w) // It keeps its first error for Flush.
	mark := base64.StdEncoding.EncodeToString(d.mark[:])
	numberLength := base64.StdEncoding.EncodedLen(numberBytes)
	for {
		before, after, found := strings.Cut(rest, mark)
		_, _ = out.WriteString(before)
		if !found {
			return out.Flush()
		}
		var number [8]byte
		if _, err := base64.StdEncoding.Decode(number[:], []byte(after[:numberLength])); err != nil {
			return err
		}
		if err := d.writeField(out, d.fields[binary.LittleEndian.Uint64(number[:])]); err != nil {
			return err
		}
		rest = after[numberLength:]
	}
}

func (d *Document) writeField(out *bufio.Writer, f field) error {
	if f.toText == nil {
		encoder := base64.NewEncoder(base64.StdEncoding, out)
		_, _ = encoder.Write(f.data)
		return encoder.Close()
	}
	for data := f.data; len(data) > 0; {
		end := pieceEnd(data)
		quoted, err := d.encode(f.toText(string(data[:end])))
		if err != nil {
			return err
		}
		if _, err := out.WriteString(quoted[1:strings.LastIndexByte(quoted, '"')]); err != nil {
			return err
		}
		data = data[end:]
	}
	return nil
}

func pieceEnd(data []byte) int {
	if len(data) <= pieceBytes {
		return len(data)
	}
	for end := pieceBytes; end > pieceBytes-utf8.UTFMax; end-- {
		if utf8.RuneStart(data[end]) {
			return end
		}
	}
	return pieceBytes // No character is that long, so this byte is part of none.
}
