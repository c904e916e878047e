package kafkaconn

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

// errPastCap says that a batch cannot be read in the memory that is allowed.
var errPastCap = errors.New("past the cap")

// codecs decompress one batch at a time, as a stream, and keep their buffers for the next.
type codecs struct {
	// maxWindow caps what a codec must hold to go on: zstd's window and snappy's
	// block. Those of gzip and lz4 are small by their formats.
	maxWindow int
	// makeRoom, unless it is nil, is told the size of a snappy block before that is allocated.
	makeRoom func(int)

	source bytes.Reader
	gzip   gzip.Reader
	lz4    *lz4.Reader
	zstd   *zstd.Decoder
}

func (c *codecs) open(codec kgo.CompressionCodecType, compressed []byte) (io.Reader, error) {
	source := &c.source
	source.Reset(compressed)
	switch codec {
	case kgo.CodecNone:
		return source, nil
	case kgo.CodecGzip:
		return &c.gzip, c.gzip.Reset(source)
	case kgo.CodecSnappy:
		return newSnappyReader(compressed, c), nil
	case kgo.CodecLz4:
		if c.lz4 == nil {
			c.lz4 = lz4.NewReader(nil)
		}
		c.lz4.Reset(source)
		return c.lz4, nil
	case kgo.CodecZstd:
		if c.zstd == nil {
			// With a concurrency of one it starts no goroutine, and need not be closed.
			decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(uint64(c.maxWindow)))
			if err != nil {
				return nil, err
			}
			c.zstd = decoder
		}
		return c.zstd, c.zstd.Reset(source)
	default:
		return nil, fmt.Errorf("its compression, %d, is unknown", codec)
	}
}

// pastCap tells a stream that was refused for its size from one that is damaged.
func pastCap(err error) bool {
	return errors.Is(err, errPastCap) || errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded)
}

// Java writes snappy as a header and then blocks, each behind its length. Other clients write one bare block.
const (
	framedSnappyMagic  = "\x82SNAPPY\x00"
	framedSnappyHeader = 16
	blockLengthBytes   = 4
)

type snappyReader struct {
	compressed []byte
	framed     bool
	codecs     *codecs
	// unread is the end of block.
	block, unread []byte
}

func newSnappyReader(compressed []byte, c *codecs) *snappyReader {
	if len(compressed) >= framedSnappyHeader && bytes.HasPrefix(compressed, []byte(framedSnappyMagic)) {
		return &snappyReader{compressed: compressed[framedSnappyHeader:], framed: true, codecs: c}
	}
	return &snappyReader{compressed: compressed, codecs: c}
}

func (r *snappyReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if len(r.compressed) == 0 {
			return 0, io.EOF
		}
		if err := r.nextBlock(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *snappyReader) nextBlock() error {
	block, rest := r.compressed, []byte(nil)
	if r.framed {
		if len(block) < blockLengthBytes {
			return errMalformed
		}
		end := blockLengthBytes + int64(binary.BigEndian.Uint32(block))
		if end > int64(len(block)) {
			return errMalformed
		}
		block, rest = block[blockLengthBytes:end], block[end:]
	}
	size, err := s2.DecodedLen(block)
	if err != nil {
		return err
	}
	if size > r.codecs.maxWindow {
		return errPastCap
	}
	if size > cap(r.block) && r.codecs.makeRoom != nil {
		r.codecs.makeRoom(size)
	}
	r.block, err = s2.Decode(r.block[:cap(r.block)], block)
	if err != nil {
		return err
	}
	r.compressed, r.unread = rest, r.block
	return nil
}
