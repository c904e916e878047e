package commitnote

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"

	"github.com/headway/headway/internal/leaderepoch"
)

// The most epochs that a note lists below its commit, and from there on.
const mostEpochsBelow, mostEpochsAbove = 8, 32

// A LogID tells a topic from an earlier one of its name, and from its copy in another
// cluster. A part that the brokers do not give is 0.
type LogID struct{ Cluster, Topic uint32 }

// NewLogID takes the IDs of a Metadata response.
func NewLogID(cluster string, topic [16]byte) LogID {
	id := LogID{Cluster: crc32.Checksum([]byte(cluster), castagnoli)}
	if topic != [16]byte{} {
		id.Topic = crc32.Checksum(topic[:], castagnoli)
	}
	return id
}

// A Log is the one that a note's writer was reading.
type Log struct {
	ID      LogID
	History leaderepoch.History
}

// around is the part of a History that a note needs for its offsets, from the commit up
// to another. It ends sooner if they span too many epochs.
func around(h leaderepoch.History, commit, to int64) leaderepoch.History {
	if to < h.End {
		h = h.Below(to)
	}
	below := slices.IndexFunc(h.Starts, func(s leaderepoch.Start) bool { return s.Offset >= commit })
	if below < 0 {
		below = len(h.Starts)
	}
	if len(h.Starts) > below+mostEpochsAbove {
		h = h.Below(h.Starts[below+mostEpochsAbove].Offset)
	}
	return h.Forget(below - mostEpochsBelow)
}

// appendLog needs a History that reaches the commit.
func appendLog(payload []byte, commit int64, log Log) []byte {
	body := binary.BigEndian.AppendUint32(nil, log.ID.Cluster)
	body = binary.BigEndian.AppendUint32(body, log.ID.Topic)
	at := log.History.End
	body = binary.AppendUvarint(body, uint64(at-commit))
	for _, start := range slices.Backward(log.History.Starts) {
		body = binary.AppendUvarint(body, uint64(at-start.Offset))
		body = binary.AppendUvarint(body, uint64(int64(start.Epoch)+1))
		at = start.Offset
	}
	return appendSection(payload, tagLog, body)
}

func decodeLog(commit int64, body []byte) (log Log, ok bool) {
	const idSize = 8
	if len(body) < idSize {
		return Log{}, false
	}
	log.ID = LogID{Cluster: binary.BigEndian.Uint32(body), Topic: binary.BigEndian.Uint32(body[4:])}
	in := numbers{rest: body[idSize:]}
	at := commit + in.next(math.MaxInt64-commit)
	log.History.End = at
	for len(in.rest) > 0 && !in.failed {
		length := in.next(at)
		if length == 0 && len(log.History.Starts) > 0 {
			return Log{}, false
		}
		at -= length
		epoch := int32(in.next(math.MaxInt32+1) - 1)
		log.History.Starts = append(log.History.Starts, leaderepoch.Start{Offset: at, Epoch: epoch})
	}
	slices.Reverse(log.History.Starts)
	return log, !in.failed
}

// numbers reads uvarints.
type numbers struct {
	rest   []byte
	failed bool
}

// next fails if the number is missing, or above most.
func (in *numbers) next(most int64) int64 {
	n, size := binary.Uvarint(in.rest)
	if size <= 0 || n > uint64(most) {
		in.failed = true
		return 0
	}
	in.rest = in.rest[size:]
	return int64(n)
}
