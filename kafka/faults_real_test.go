//go:build real

package kafka_test

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/headway/headway/internal/testkit/kafkatest"
)

// The two share a node of their own, since each changes it for everyone.
func TestRealCommitsOnATroubledCoordinator(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t)

	t.Run("a commit is too large as a whole", func(t *testing.T) {
		s := newScene(t, cluster, 40)
		limit := []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("4000")}}
		altered, err := s.admin.AlterTopicConfigs(t.Context(), limit, "__consumer_offsets")
		must(t, errors.Join(err, altered[0].Err))
		s.commitsInParts(40, true)
	})

	t.Run("it freezes before a shutdown", func(t *testing.T) {
		s := newScene(t, cluster, 1)
		s.produce(0, "a")
		m := s.start(succeed, withoutPeriodicCommits)
		s.awaitKeys("a")
		cluster.Freeze(t, 0)
		defer cluster.Thaw(t, 0)
		m.cancel()
		m.wantFailure("the last commit", "will run again")
	})
}
