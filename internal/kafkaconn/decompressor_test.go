package kafkaconn_test

import (
	"bytes"
	"errors"
	"runtime"
	"testing"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/kafkaconn"
)

type compressed struct {
	wire  []byte
	codec kgo.CompressionCodecType
}

func everyWay(t *testing.T, batch []byte) map[string]compressed {
	t.Helper()
	ways := map[string]compressed{"Java's snappy": {xerial.Encode(nil, batch), kgo.CodecSnappy}}
	for name, codec := range map[string]kgo.CompressionCodec{
		"gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	} {
		compressor, _ := kgo.DefaultCompressor(codec)
		wire, used := compressor.Compress(new(bytes.Buffer), batch)
		ways[name] = compressed{wire, used}
	}
	ways["Java's zstd"] = compressed{zstdStream(t, batch, 2<<20), kgo.CodecZstd}
	return ways
}

// zstdStream declares a window and no size, as Java's producer does.
func zstdStream(t *testing.T, batch []byte, window int) []byte {
	t.Helper()
	var wire bytes.Buffer
	w, err := zstd.NewWriter(&wire, zstd.WithWindowSize(window), zstd.WithEncoderConcurrency(1))
	if err != nil {
		t.Fatal(err)
	}
	_, err = w.Write(batch)
	if err := errors.Join(err, w.Flush(), w.Close()); err != nil {
		t.Fatal(err)
	}
	return wire.Bytes()
}

func TestABatchIsDecompressedUpToTheLimitExactly(t *testing.T) {
	for _, size := range []int{1, 64 << 10, 64<<10 + 1, kafkaconn.LargeBatch, kafkaconn.LargeBatch + 1} {
		batch := bytes.Repeat([]byte("abcdefg"), size)[:size]
		for name, c := range everyWay(t, batch) {
			if got, err := kafkaconn.NewDecompressor(size).Decompress(c.wire, c.codec); err != nil || !bytes.Equal(got, batch) {
				t.Errorf("%s, %d bytes: got %d, %v", name, size, len(got), err)
			}
			if _, err := kafkaconn.NewDecompressor(size-1).Decompress(c.wire, c.codec); !errors.Is(err, kgo.ErrMaxDecompress) {
				t.Errorf("%s, %d bytes, one over the limit: %v", name, size, err)
			}
		}
	}
}

func TestALargeBatchTakesLittleMoreThanItsSize(t *testing.T) {
	const size = 60 << 20
	for name, c := range everyWay(t, make([]byte, size)) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got, err := kafkaconn.NewDecompressor(64<<20).Decompress(c.wire, c.codec)
		runtime.ReadMemStats(&after)
		if took := after.TotalAlloc - before.TotalAlloc; err != nil || len(got) != size || took > size+size/2 {
			t.Errorf("%s: %d bytes in %d MiB, %v", name, len(got), took>>20, err)
		}
	}
}

func TestASmallBatchMayDeclareTheWidestWindow(t *testing.T) {
	batch := bytes.Repeat([]byte("level 22 "), 30)
	got, err := kafkaconn.NewDecompressor(1<<20).Decompress(zstdStream(t, batch, 128<<20), kgo.CodecZstd)
	if err != nil || !bytes.Equal(got, batch) {
		t.Errorf("got %q, %v", got, err)
	}
}
