package deadletter

import (
	"bytes"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// largeBatch is near what a topic takes by default.
const largeBatch = 900 << 10

// A compressor uses gzip, which every consumer reads, but only where it is needed. Some
// brokers refuse it, yet a record may have fitted its own topic only because it was compressed.
type compressor struct {
	gzip kgo.Compressor
	// needed is set once a topic has refused a batch as too large.
	needed atomic.Bool
}

func newCompressor() *compressor {
	gzip, _ := kgo.DefaultCompressor(kgo.GzipCompression()) // It fails only for an unknown codec.
	return &compressor{gzip: gzip}
}

// Compress implements [kgo.Compressor].
func (c *compressor) Compress(dst *bytes.Buffer, src []byte, flags ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	if len(src) < largeBatch && !c.needed.Load() {
		return src, kgo.CodecNone
	}
	return c.gzip.Compress(dst, src, flags...)
}

// OnProduceRecordUnbuffered runs before the writer hears of the refusal, and tries again.
func (c *compressor) OnProduceRecordUnbuffered(_ *kgo.Record, err error) {
	if err != nil {
		c.needed.Store(tooLarge(err))
	}
}
