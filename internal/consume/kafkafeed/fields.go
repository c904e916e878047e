package kafkafeed

import "github.com/twmb/franz-go/pkg/kbin"

// fields reads those of one record. Unlike kbin.Reader it stores no slice for each, which the collector would have to be told of.
type fields struct {
	record []byte
	at     int
	bad    bool
}

func (f *fields) varint() int32 {
	if f.at < len(f.record) && f.record[f.at] < 0x80 {
		b := int32(f.record[f.at])
		f.at++
		return b>>1 ^ -(b & 1)
	}
	n, used := kbin.Varint(f.record[f.at:])
	f.skip(used)
	return n
}

func (f *fields) varlong() int64 {
	n, used := kbin.Varlong(f.record[f.at:])
	f.skip(used)
	return n
}

func (f *fields) skip(used int) {
	if used <= 0 {
		f.bad = true
		return
	}
	f.at += used
}

// bytes is nil for a negative length.
func (f *fields) bytes() []byte {
	if length := f.varint(); length >= 0 {
		return f.span(int(length))
	}
	return nil
}

func (f *fields) span(length int) []byte {
	if length > len(f.record)-f.at {
		f.bad = true
		return nil
	}
	f.at += length
	return f.record[f.at-length : f.at : f.at]
}
