package kafkaconn

// The caps on a survey, which a monitor makes of every partition that lags.
const (
	// MaxSurveyBytes is the most that is decompressed of one answer, and the largest window.
	MaxSurveyBytes = 8 << 20
	// surveyors is how many answers a process decompresses at once.
	surveyors = 2
)

// decoders holds those that are free.
var decoders = func() chan *decoder {
	free := make(chan *decoder, surveyors)
	for range surveyors {
		free <- newDecoder(MaxSurveyBytes)
	}
	return free
}()

// A Run is one record, or several that are known only by the header of their batch.
type Run struct {
	// Offset is that of the first. In a compacted batch it may be too low, and Count too high.
	Offset, Count int64
	// Millis is the record's timestamp, or for several the first of their batch. It
	// is negative if that is not known. LatestMillis is a time that none is stamped after.
	Millis, LatestMillis int64
	// Estimated says that Millis may not be the timestamp of the record at Offset.
	Estimated bool
	// Aborted is known only to a fetch at ReadCommitted.
	Aborted bool
}

// A Survey is the outcome of [Read.Survey].
type Survey struct {
	// Next is the offset to go on from.
	Next int64
	// Spent is about how many bytes were decompressed.
	Spent int
}

// Survey visits the answer's records below end, in order and without markers, for
// their offsets and times alone. Once it has decompressed budget bytes, or
// MaxSurveyBytes, it goes by the headers of the batches.
func (r *Read) Survey(end int64, budget int, visit func(Run)) (Survey, error) {
	s := surveyor{Survey: Survey{Next: r.Offset}, end: end, budget: min(budget, MaxSurveyBytes), visit: visit, decoder: <-decoders}
	defer func() {
		s.decoder.release()
		decoders <- s.decoder
	}()
	for answer := newBatches(r); answer.more() && s.Next < end; {
		b, err := answer.next()
		if err != nil {
			return s.Survey, err
		}
		if b.hasRecords() && b.last() >= s.Next {
			err = s.decode(b)
		}
		switch {
		case pastCap(err) && b.legacy == nil: // The old formats have no header to go by.
			s.Spent = s.budget // Finding that out may have cost as much.
			s.estimate(b)
		case err != nil:
			return s.Survey, err
		}
		s.Next = min(max(s.Next, b.last()+1), end)
	}
	return s.Survey, nil
}

type surveyor struct {
	Survey
	end     int64
	budget  int
	visit   func(Run)
	decoder *decoder
}

func (s *surveyor) decode(b *batch) error {
	if s.Spent >= s.budget {
		return errPastCap
	}
	if err := s.decoder.open(b); err != nil {
		return err
	}
	for s.decoder.left > 0 {
		if s.Spent >= s.budget && b.legacy == nil {
			return errPastCap
		}
		h, err := s.decoder.next()
		s.Spent = min(s.Spent+h.size+maxHeadBytes, s.budget) // Reading the next head decompresses this record.
		switch {
		case err != nil:
			return err
		case h.offset >= s.end:
			return nil
		case h.offset >= s.Next:
			s.visit(Run{Offset: h.offset, Count: 1, Millis: h.millis, LatestMillis: h.millis, Aborted: b.aborted})
			s.Next = h.offset + 1
		}
	}
	return nil
}

// estimate visits what decode has not reached of a batch.
func (s *surveyor) estimate(b *batch) {
	from, to := max(s.Next, b.FirstOffset), min(b.last()+1, s.end)
	if from >= to {
		return
	}
	run := Run{Offset: from, Count: min(to-from, int64(b.NumRecords)), LatestMillis: b.MaxTimestamp, Aborted: b.aborted}
	switch {
	case b.Attributes&appendTimeBit != 0:
		run.Millis = b.MaxTimestamp
	case b.Attributes&deleteHorizonBit != 0:
		run.Millis, run.Estimated = -1, true
	default:
		run.Millis, run.Estimated = b.FirstTimestamp, true
	}
	s.visit(run)
}
