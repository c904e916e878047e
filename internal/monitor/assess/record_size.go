package assess

import "github.com/headway/headway/internal/monitor/snapshot"

// recordSize compares the bytes per offset of a topic's new records with those
// of everything that it retains.
type recordSize struct {
	bytes, ends, retained int64
	// The growth of the logs, with older looks fading.
	addedBytes, addedOffsets float64
}

func (s *recordSize) learn(topic *snapshot.Topic) {
	var bytes, ends, retained int64
	for i := range topic.Logs {
		log := &topic.Logs[i]
		size, known := log.Bytes.Get()
		if !known || log.Problem != nil {
			return
		}
		bytes += size
		ends += log.End
		retained += log.End - max(log.Start, log.LocalStart)
	}
	// Only a look between which nothing was deleted shows what was added.
	if s.bytes > 0 && bytes >= s.bytes && retained-s.retained == ends-s.ends {
		s.addedBytes = fadePerLook*s.addedBytes + float64(bytes-s.bytes)
		s.addedOffsets = fadePerLook*s.addedOffsets + float64(ends-s.ends)
	}
	s.bytes = bytes
	s.ends = ends
	s.retained = retained
}

// usual is the mean size of the retained records, or 0 when unknown.
func (s *recordSize) usual() float64 {
	if s.retained == 0 {
		return 0
	}
	return float64(s.bytes) / float64(s.retained)
}

// recent is the mean size of the latest records, or the usual one when too few came.
func (s *recordSize) recent() float64 {
	if s.addedOffsets < enoughToWeigh || s.addedBytes == 0 {
		return s.usual()
	}
	return s.addedBytes / s.addedOffsets
}
