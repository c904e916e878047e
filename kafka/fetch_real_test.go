//go:build real

package kafka_test

import (
	"path/filepath"
	"testing"

	"github.com/headway/headway/internal/testkit/kafkatest"
)

// At that level a batch of any size declares a window of 128 MiB.
func TestRealJavaProducerAtTheHighestLevelOfZstd(t *testing.T) {
	s := shared(t, 1)
	config := filepath.Join(t.TempDir(), "producer.properties")
	kafkatest.WriteFile(t, config, "compression.type=zstd\ncompression.zstd.level=22\nlinger.ms=1000\n")
	s.Tool(t, "org.apache.kafka.tools.VerifiableProducer", "--topic", s.topic, "--max-messages", "20", "--command-config", config)
	s.start(succeed, withBudget(1<<20))
	s.awaitEachOnce(20)
}
