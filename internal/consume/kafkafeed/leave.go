package kafkafeed

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// epochAway is how a static member of a KIP-848 group says that it will be back.
const epochAway = -2

// leave tells the group that this member is gone, so that its partitions do not
// lie idle until the session expires. A static member keeps its place.
func (m *member) leave() {
	ctx, cancel := context.WithTimeout(m.alive, leaveTimeout)
	defer cancel()
	left := make(chan error, 1)
	m.tasks.Go(func() { left <- m.client.LeaveGroupContext(ctx) })

	var err error
	select {
	case err = <-left:
	case <-time.After(leaveTimeout / 3):
		if m.interruptJoin(ctx) {
			return
		}
		err = <-left
	}
	if err != nil && m.ConsumerProtocol && m.InstanceID != "" {
		err = m.releaseInstance(ctx)
	}
	if err != nil && m.joined.Load() && (m.InstanceID == "" || m.ConsumerProtocol) {
		m.Logger.Warn("could not leave the group; its partitions wait until the session expires", "group", m.Group, "error", err)
	}
}

// interruptJoin leaves a classic group behind the client's back, and reports
// whether that worked. The client would first finish a join, and a join lasts as
// long as the slowest member's drain.
func (m *member) interruptJoin(ctx context.Context) bool {
	id, _ := m.client.GroupMetadata()
	if id == "" || m.ConsumerProtocol || m.InstanceID != "" {
		return false
	}
	req := kmsg.NewPtrLeaveGroupRequest()
	req.Group, req.MemberID = m.Group, id
	req.Members = []kmsg.LeaveGroupRequestMember{{MemberID: id}}
	resp, err := req.RequestWith(ctx, m.client)
	return err == nil && resp.ErrorCode == 0
}

// releaseInstance lets the next process with this instance ID join at once. The
// client's own attempt leaves the ID out, which Kafka refuses.
func (m *member) releaseInstance(ctx context.Context) error {
	req := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	req.Group = m.Group
	req.InstanceID = &m.InstanceID
	req.MemberEpoch = epochAway
	req.MemberID, _ = m.client.GroupMetadata()
	resp, err := req.RequestWith(ctx, m.client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}
