package mutate

import (
	"encoding/binary"
	"hash/fnv"
	"math"
	"slices"
)

// A mutator's notes hold what it has learnt on the whole target, for its next start and for other
// fuzzers. They hold nothing that it has from those, so no evidence counts twice.
//
// After the magic come, in little-endian order: the FNV-1a of the rest; for each choice of all odds
// its microseconds and its thousandths of a reward, in 32 bits each; and the lessons.
const (
	notesMagic  = "dssnote1" // changes with the meaning of any choice
	notesHeader = len(notesMagic) + 4
	tallySize   = 8
	lessonSize  = lessonContext + 2 + longestLesson

	// LongestNotes bounds the size of notes.
	LongestNotes = 64 << 10
)

func (m *Mutator) allOdds() (all []odds) {
	for _, h := range []habits{m.binaryHabits, m.textHabits} {
		all = append(all, h.edits, h.heights, h.masks, h.framings, h.donors)
	}
	return all
}

func checksum(body []byte) uint32 {
	hash := fnv.New32a()
	hash.Write(body)
	return hash.Sum32()
}

func appendRounded(body []byte, value float64) []byte {
	return binary.LittleEndian.AppendUint32(body, uint32(min(value+0.5, math.MaxUint32)))
}

// Notes returns what the mutator has learnt by itself.
func (m *Mutator) Notes() []byte {
	var body []byte
	for _, c := range slices.Concat(m.allOdds()...) {
		body = appendRounded(body, c.micros)
		body = appendRounded(body, 1000*c.reward)
	}
	for _, l := range m.lessons {
		body = append(body, l.context[:]...)
		body = append(body, l.removed, l.size)
		body = append(body, l.bytes[:]...)
	}
	return append(binary.LittleEndian.AppendUint32([]byte(notesMagic), checksum(body)), body...)
}

// readNotes returns tallies in the shape of allOdds, or nothing if the notes are damaged or of another release.
func (m *Mutator) readNotes(notes []byte) (tallies []odds, lessons []lesson) {
	if len(notes) < notesHeader || string(notes[:len(notesMagic)]) != notesMagic {
		return nil, nil
	}
	body := notes[notesHeader:]
	if binary.LittleEndian.Uint32(notes[len(notesMagic):]) != checksum(body) {
		return nil, nil
	}
	for _, own := range m.allOdds() {
		if len(body) < len(own)*tallySize {
			return nil, nil
		}
		read := make(odds, len(own))
		for i := range read {
			read[i].micros = float64(binary.LittleEndian.Uint32(body))
			read[i].reward = float64(binary.LittleEndian.Uint32(body[4:])) / 1000
			body = body[tallySize:]
		}
		tallies = append(tallies, read)
	}
	for ; len(body) >= lessonSize; body = body[lessonSize:] {
		l := lesson{
			context: [lessonContext]byte(body),
			removed: body[lessonContext],
			size:    body[lessonContext+1],
			bytes:   [longestLesson]byte(body[lessonContext+2:]),
		}
		if l.size > 0 && l.size <= longestLesson {
			lessons = append(lessons, l)
		}
	}
	return tallies, lessons
}

// Resume takes back the Notes of an earlier run. Anything else is ignored.
func (m *Mutator) Resume(notes []byte) {
	tallies, lessons := m.readNotes(notes)
	own := m.allOdds()
	for i, read := range tallies {
		for j, c := range read {
			own[i][j].credit(c.micros, c.reward)
		}
	}
	for _, l := range lessons {
		m.keepLesson(&m.lessons, l)
	}
}

// Borrow puts the Notes of other fuzzers in the place of those that it had. Anything else is ignored.
func (m *Mutator) Borrow(peers [][]byte) {
	own := m.allOdds()
	for _, o := range own {
		for i := range o {
			o[i].peers = luck{}
		}
	}
	m.borrowed = m.borrowed[:0]
	for _, notes := range peers {
		tallies, lessons := m.readNotes(notes)
		for i, read := range tallies {
			own[i].borrow(read)
		}
		for _, l := range lessons {
			m.keepLesson(&m.borrowed, l)
		}
	}
}
