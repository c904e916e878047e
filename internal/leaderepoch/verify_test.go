package leaderepoch_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/headway/headway/internal/leaderepoch"
)

// A leader has the epoch of each offset, and answers as Kafka does.
type leader struct {
	log      []int32
	epoch    int32
	requests int
	edit     func(*kmsg.OffsetForLeaderEpochResponseTopicPartition)
}

func (l *leader) Request(_ context.Context, request kmsg.Request) (kmsg.Response, error) {
	l.requests++
	asked := request.(*kmsg.OffsetForLeaderEpochRequest).Topics[0]
	if len(asked.Partitions) != 1 {
		return nil, errors.New("a partition is named twice")
	}
	answer := kmsg.OffsetForLeaderEpochResponseTopicPartition{LeaderEpoch: asked.Partitions[0].LeaderEpoch}
	end, _ := slices.BinarySearch(l.log, answer.LeaderEpoch+1)
	answer.EndOffset = int64(end)
	if end > 0 {
		answer.LeaderEpoch = l.log[end-1]
	}
	if l.edit != nil {
		l.edit(&answer)
	}
	return &kmsg.OffsetForLeaderEpochResponse{Topics: []kmsg.OffsetForLeaderEpochResponseTopic{
		{Topic: asked.Topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{answer}},
	}}, nil
}

func historyOf(log []int32) (h leaderepoch.History) {
	for offset, epoch := range log {
		h.Extend(int64(offset)+1, epoch)
	}
	return h
}

// Each leader starts from any part of any earlier leader's log, as after unclean elections.
func TestVerifyFindsExactlyWhatTwoLogsShare(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		logs := [][]int32{nil}
		for epoch := range rapid.Int32Range(1, 8).Draw(t, "leaders") {
			base := rapid.SampledFrom(logs).Draw(t, "base")
			base = base[:rapid.IntRange(0, len(base)).Draw(t, "kept")]
			logs = append(logs, slices.Concat(base, slices.Repeat([]int32{epoch}, rapid.IntRange(0, 5).Draw(t, "written"))))
		}
		now := &leader{log: logs[len(logs)-1], epoch: int32(len(logs) - 2)}
		var checks []*leaderepoch.Check
		for _, read := range logs {
			checks = append(checks, &leaderepoch.Check{Topic: "orders", LeaderEpoch: now.epoch, History: historyOf(read)})
		}
		for _, read := range logs {
			history := historyOf(read)
			history = history.Forget(rapid.IntRange(0, max(0, len(history.Starts)-1)).Draw(t, "forgotten"))
			checks = append(checks, &leaderepoch.Check{Topic: "orders", LeaderEpoch: now.epoch, History: history})
		}
		leaderepoch.Verify(context.Background(), now, checks)
		for i, read := range logs {
			shared := 0
			for shared < min(len(read), len(now.log)) && read[shared] == now.log[shared] {
				shared++
			}
			if c := checks[i]; c.Err != nil || c.History.End != int64(shared) {
				t.Fatalf("%v shares %d offsets with %v, but got %+v", read, shared, now.log, c)
			}
			if c := checks[len(logs)+i]; c.Err != nil || c.History.End > int64(shared) {
				t.Fatalf("%v shares %d offsets with %v, but having forgotten some epochs got %+v", read, shared, now.log, c)
			}
		}
	})
}

func TestVerifyAsksNothingOfTheSameLeader(t *testing.T) {
	now := &leader{log: []int32{0, 2}, epoch: 2}
	check := &leaderepoch.Check{LeaderEpoch: 2, History: historyOf(now.log)}
	leaderepoch.Verify(t.Context(), now, []*leaderepoch.Check{check})
	if now.requests != 0 || check.Err != nil {
		t.Errorf("%d requests, and %v", now.requests, check.Err)
	}
}

func TestAReaderThatHasSeenNoRecordNoticesAShorterLog(t *testing.T) {
	for logEnd, want := range map[int]int64{7: 7, 10: 10, 12: 10} {
		history := leaderepoch.History{End: 10}
		history.Anchor(1)
		check := &leaderepoch.Check{LeaderEpoch: 2, History: history}
		leaderepoch.Verify(t.Context(), &leader{log: make([]int32, logEnd), epoch: 2}, []*leaderepoch.Check{check})
		if check.History.End != want {
			t.Errorf("a log of %d shares %d offsets, want %d", logEnd, check.History.End, want)
		}
	}
}

func TestVerifyProvesNothingWithoutAnAnswer(t *testing.T) {
	type answer = kmsg.OffsetForLeaderEpochResponseTopicPartition
	undefined := func(a *answer) { a.LeaderEpoch, a.EndOffset = -1, -1 }
	for _, c := range []struct {
		read, leaderEpoch int32
		edit              func(*answer)
		want              error
	}{
		{1, 2, undefined, leaderepoch.ErrCannotTell},
		{1, -1, nil, leaderepoch.ErrCannotTell},
		{7, 2, undefined, leaderepoch.ErrOtherLog},
		{7, 2, func(a *answer) { a.ErrorCode = kerr.FencedLeaderEpoch.Code }, kerr.FencedLeaderEpoch},
	} {
		check := &leaderepoch.Check{LeaderEpoch: c.leaderEpoch, History: leaderepoch.OfCommit(5, c.read)}
		leaderepoch.Verify(t.Context(), &leader{edit: c.edit}, []*leaderepoch.Check{check})
		if !errors.Is(check.Err, c.want) || check.History.End != 5 {
			t.Errorf("got %+v, want %v", check, c.want)
		}
	}
}
