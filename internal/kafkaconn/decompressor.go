package kafkaconn

import (
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// LargeBatch is the decompressed size above which a batch gets memory of its own.
	LargeBatch = 4 << 20

	firstBufferBytes = 64 << 10
	// widestWindow is what zstd declares at its highest level, however small the batch.
	widestWindow = 128 << 20
)

// A Decompressor decompresses whole batches, in no more memory than each needs: a buffer
// that grows as it is filled would take several times that. What it returns is valid until
// its next call, unless that is larger than [LargeBatch]. It is not safe for concurrent use.
type Decompressor struct {
	limit  int
	codecs codecs
	// zstd needs no window, because it decodes straight into buffer.
	zstd   *zstd.Decoder
	buffer []byte
}

// NewDecompressor returns one that refuses a batch above a limit with [kgo.ErrMaxDecompress].
func NewDecompressor(limit int) *Decompressor {
	return &Decompressor{limit: limit, codecs: codecs{maxWindow: max(limit, widestWindow)}}
}

// Decompress implements [kgo.Decompressor].
func (d *Decompressor) Decompress(compressed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	defer d.codecs.source.Reset(nil)
	if codec == kgo.CodecSnappy && !bytes.HasPrefix(compressed, []byte(framedSnappyMagic)) {
		return d.decompressBlock(compressed)
	}
	for {
		batch, err := d.intoBuffer(compressed, codec)
		switch {
		case err == nil && len(batch) > d.limit:
			return nil, kgo.ErrMaxDecompress
		case !pastCap(err):
			return batch, err
		case len(d.buffer) >= LargeBatch:
			return d.decompressLarge(compressed, codec)
		}
		d.buffer = make([]byte, max(firstBufferBytes, 4*len(d.buffer)))
	}
}

func (d *Decompressor) intoBuffer(compressed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if codec == kgo.CodecZstd {
		return d.zstdIntoBuffer(compressed)
	}
	stream, err := d.codecs.open(codec, compressed)
	for filled := 0; err == nil; {
		if filled == len(d.buffer) {
			return nil, errPastCap
		}
		var n int
		n, err = stream.Read(d.buffer[filled:])
		filled += n
		if errors.Is(err, io.EOF) {
			return d.buffer[:filled], nil
		}
	}
	return nil, err
}

func (d *Decompressor) zstdIntoBuffer(compressed []byte) (batch []byte, err error) {
	if d.zstd == nil {
		d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
		if err != nil {
			return nil, err
		}
	}
	batch, err = d.zstd.DecodeAll(compressed, d.buffer[:0])
	if err != nil {
		// A full buffer has several errors, some of which damage has too. The stream tells them apart.
		return nil, errPastCap
	}
	return batch, nil
}

// decompressBlock is for snappy's bare block, which says how large it is.
func (d *Decompressor) decompressBlock(block []byte) ([]byte, error) {
	size, err := s2.DecodedLen(block)
	switch {
	case err != nil:
		return nil, err
	case size > d.limit:
		return nil, kgo.ErrMaxDecompress
	}
	return s2.Decode(nil, block)
}

// decompressLarge goes through a batch twice, first only to learn its size.
func (d *Decompressor) decompressLarge(compressed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	defer func() { d.codecs.zstd = nil }() // Its window may be as large as the batch.
	stream, err := d.codecs.open(codec, compressed)
	if err != nil {
		return nil, err
	}
	size, err := io.Copy(io.Discard, io.LimitReader(stream, int64(d.limit)+1))
	switch {
	case size > int64(d.limit) || pastCap(err):
		return nil, kgo.ErrMaxDecompress
	case err != nil:
		return nil, err
	}
	stream, err = d.codecs.open(codec, compressed)
	if err != nil {
		return nil, err
	}
	batch := make([]byte, size)
	_, err = io.ReadFull(stream, batch)
	return batch, err
}
