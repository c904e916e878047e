//go:build real

package cli

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/skip"
	"github.com/headway/headway/internal/testkit/kafkatest"
)

func TestRealSkipWaitsForAStreamsGroupToStop(t *testing.T) {
	t.Parallel()
	s := stuckAtThree(t, kafkatest.Shared(t))
	node := s.Client(t).SeedBrokers()[0]
	request := kmsg.NewPtrStreamsGroupHeartbeatRequest()
	request.Group = s.group
	request.MemberID = "member"
	request.ProcessID = new("process")
	request.RebalanceTimeoutMillis = 60_000
	request.ActiveTasks = []kmsg.TaskIDs{}
	request.StandbyTasks = []kmsg.TaskIDs{}
	request.WarmupTasks = []kmsg.TaskIDs{}
	request.Topology = &kmsg.StreamsGroupHeartbeatRequestTopology{
		Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{SubtopologyID: "0", SourceTopics: []string{s.topic}}},
	}
	beat := func() error {
		response, err := request.RequestWith(t.Context(), node)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.ErrorCode)
	}
	kafkatest.Eventually(t, beat)
	s.skip("--save-file", s.file, "--execute", "--json").refuses(t, skip.HasMembers)

	request.MemberEpoch, request.Topology = -1, nil // Leaves the group.
	kafkatest.Eventually(t, beat)
	s.skip("--save-file", s.file, "--execute").exits(t, exitDone)
	s.standsAt(4)
}

func TestRealSkipRefusesACompactedTopicWhoseSettingsItMayNotRead(t *testing.T) {
	t.Parallel()
	s := newStuck(t, kafkatest.Start(t, kafkatest.ACLs()))
	s.ProduceRecords(t, &kgo.Record{Topic: s.topic, Key: []byte("key"), Value: []byte("bad")})
	s.Commit(t, s.group, s.topic, map[int32]int64{0: 0})
	compacted, kept := s.Topic(t, 1, map[string]string{"cleanup.policy": "compact"}), s.Topic(t, 3, nil)
	s.Grant(t, kadm.NewACLs().Allow(kafkatest.Anonymous).Groups(s.group).Topics(s.topic).Operations(kadm.OpRead))
	s.Grant(t, kadm.NewACLs().Allow(kafkatest.Anonymous).Topics(compacted, kept).Operations(kadm.OpWrite))

	s.skip("--offset", "0", "--save-topic", compacted, "--execute", "--json").refuses(t, skip.NotSaved, "it is compacted")
	s.standsAt(0)
	saved := s.skip("--offset", "0", "--save-topic", kept, "--execute", "--json").exits(t, exitDone).skipResult(t).Saved
	s.standsAt(1)
	ends, err := s.admin.ListEndOffsets(t.Context(), kept)
	if end, _ := ends.Lookup(kept, *saved.Partition); err != nil || end.Offset != 1 || *saved.Offset != 0 {
		t.Errorf("saved at offset %d of a partition that ends at %d (%v)", *saved.Offset, end.Offset, err)
	}
}
