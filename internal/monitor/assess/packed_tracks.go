package assess

import (
	"encoding/binary"
	"maps"
	"math/bits"
	"slices"
	"unsafe"
)

// packedTracks are a group's tracks between rounds, by topic. They are most of what is remembered of a large cluster. Packed, they
// take half the room, and the collector has little in them to follow.
type packedTracks map[string]packedTopic

type packedTopic struct {
	// figures has for each track a mask of the words that differ from those of the track before, those words, the size of its
	// troughs in two bytes, and the troughs. A member's partitions have most of their times in common.
	figures []byte
	links   []trackLinks
}

// figureWords are a track's figures as they lie in memory, so that a new field needs no line here. They never leave the process.
type figureWords [unsafe.Sizeof(trackFigures{}) / 8]uint64

func (f *trackFigures) words() *figureWords {
	return (*figureWords)(unsafe.Pointer(f)) //nolint:gosec // They hold no pointer, which a test checks.
}

// A trackPacker reuses its room for each group in turn. What it unpacks is good until it next does.
type trackPacker struct {
	// lent lists those of spare that are in use, for its borrower to change.
	spare, lent []*track
	figures     []byte
}

func (p *trackPacker) unpack(packed packedTracks) tracks {
	open := make(tracks, len(packed))
	p.lent = p.lent[:0]
	for name, topic := range packed {
		from, to := len(p.lent), len(p.lent)+len(topic.links)
		for len(p.spare) < to {
			p.spare = append(p.spare, new(track))
		}
		p.lent = append(p.lent, p.spare[from:to]...)
		open[name] = slices.Clip(p.lent[from:to])
		topic.unpackInto(open[name])
	}
	return open
}

func (topic packedTopic) unpackInto(onTopic []*track) {
	var words figureWords
	rest := topic.figures
	for i, t := range onTopic {
		differ := binary.LittleEndian.Uint64(rest)
		for rest = rest[8:]; differ != 0; differ, rest = differ&(differ-1), rest[8:] {
			words[bits.TrailingZeros64(differ)] = binary.LittleEndian.Uint64(rest)
		}
		end := 2 + int(binary.LittleEndian.Uint16(rest))
		*t.words(), t.trackLinks, t.packed = words, topic.links[i], append(t.packed[:0], rest[2:end]...)
		rest = rest[end:]
	}
}

// pack replaces what was packed before.
func (p *trackPacker) pack(open tracks, packed packedTracks) {
	maps.DeleteFunc(packed, func(name string, _ packedTopic) bool { return open[name] == nil })
	for name, onTopic := range open {
		topic, before := packed[name], new(figureWords)
		if len(topic.links) != len(onTopic) {
			topic.links = make([]trackLinks, len(onTopic))
		}
		p.figures = p.figures[:0]
		for i, t := range onTopic {
			p.figures = appendChanges(p.figures, before, t.words())
			p.figures = append(binary.LittleEndian.AppendUint16(p.figures, uint16(len(t.packed))), t.packed...)
			topic.links[i], before = t.trackLinks, t.words()
		}
		if size := len(p.figures); size > cap(topic.figures) || size < cap(topic.figures)/2 {
			topic.figures = nil // Appending to them would double their room.
		}
		topic.figures = append(topic.figures[:0], p.figures...)
		packed[name] = topic
	}
}

func appendChanges(figures []byte, before, words *figureWords) []byte {
	var differ uint64
	for i := range words {
		if words[i] != before[i] {
			differ |= 1 << i
		}
	}
	for figures = binary.LittleEndian.AppendUint64(figures, differ); differ != 0; differ &= differ - 1 {
		figures = binary.LittleEndian.AppendUint64(figures, words[bits.TrailingZeros64(differ)])
	}
	return figures
}
