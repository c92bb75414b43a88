package mutate

import (
	"bytes"
	"slices"
	"testing"
	"time"
)

func TestLessonIsRepeatedAfterTheSameBytes(t *testing.T) {
	m := newMutator(1 << 10)
	aim(m, []byte("mode=0;"))
	m.data = append(m.data[:0], "mode=fast;"...)
	m.NoteFind(1, true)
	if n := results(m, (*Mutator).applyLesson, "x; size=7; y", call, "x; size=fast; y"); n < 1000 {
		t.Errorf("%d times in 3,000", n)
	}
}

func TestNeighboursLearnFromAFindForAWhile(t *testing.T) {
	const flipBit, place = 0, 700
	m, zeros := newMutator(1<<20), make([]byte, 1000)
	repeats := func(entry, partner int) (n int) {
		m.Aim(Input{entry, zeros}, []Input{{partner, zeros}})
		for range 1000 {
			if mutant := m.Mutate(zeros); slices.Equal(m.recipe.edits(), []uint8{flipBit}) && mutant[place] != 0 {
				n++
			}
		}
		return n
	}
	repeats(5, 6)
	m.data = append(m.data[:0], zeros...)
	m.data[place], m.recipe = 1, recipe{mask: aroundFinds}
	for find := range 4 {
		m.NoteFind(100+find, true)
	}

	elsewhere, beside := repeats(7, 8), repeats(7, 5)
	for range 60 {
		repeats(5, 6)
	}
	if later := repeats(7, 5); elsewhere >= 3 || beside <= 30 || later >= beside/2 {
		t.Errorf("of 1,000 mutants, the find was repeated by %d elsewhere, %d beside it, and %d later",
			elsewhere, beside, later)
	}
}

func TestSlowRecipesLoseTheirShare(t *testing.T) {
	m, input := newMutator(1<<10), []byte(call)
	tall := 0
	for round := range 200 {
		aim(m, input)
		for range 100 {
			m.Mutate(input)
			took := time.Millisecond
			if m.recipe.height > 0 {
				took *= 10
				tall += round / 100
			}
			m.NoteRun(took)
			m.credit(0, 0.01) // all find alike in a run
		}
	}
	if tall > 2000 {
		t.Errorf("%d of the last 10,000 stacks were of the slow heights", tall)
	}
}

// train has only one kind of donor find anything, and returns that kind's share at the end.
func train(m *Mutator, paying DonorKind, rounds int, run time.Duration) float64 {
	for range rounds {
		aim(m, []byte(call))
		kind := m.DrawDonor(true)
		m.Mutate([]byte("x = g[3](y);"))
		m.NoteRun(run)
		if kind == paying {
			m.NoteFind(1, true)
		}
	}
	m.experiences = nil
	aim(m, []byte(call))
	drawn := 0
	for range 1000 {
		if m.DrawDonor(true) == paying {
			drawn++
		}
	}
	return float64(drawn) / 1000
}

func TestTheDonorsThatPayAreDrawn(t *testing.T) {
	for kind := range donorKinds {
		if share := train(newMutator(100), kind, 500, time.Millisecond); share < 0.8 {
			t.Errorf("kind %d has a share of %v", kind, share)
		}
	}
}

func TestNotesCarryOddsAndLessons(t *testing.T) {
	teacher, resumed, peer := newMutator(100), newMutator(100), newMutator(100)
	train(teacher, RandomDonor, 500, 30*time.Millisecond)
	notes, blank := teacher.Notes(), peer.Notes()
	resumed.Resume(notes)
	peer.Borrow([][]byte{notes})
	for name, m := range map[string]*Mutator{"resumed": resumed, "peer": peer} {
		lessons := slices.Concat(m.lessons, m.borrowed)
		if share := train(m, RandomDonor, 0, 0); share < 0.8 || !slices.Equal(lessons, teacher.lessons) {
			t.Errorf("%s: a share of %v, and %d lessons of %d", name, share, len(lessons), len(teacher.lessons))
		}
	}
	if !bytes.Equal(resumed.Notes(), notes) || !bytes.Equal(peer.Notes(), blank) {
		t.Error("notes must hold a mutator's own evidence, and nothing else")
	}
	peer.Borrow(nil)
	if share := train(peer, RandomDonor, 0, 0); share > 0.6 || len(peer.borrowed) > 0 {
		t.Errorf("a peer that has gone leaves a share of %v, and %d lessons", share, len(peer.borrowed))
	}
}

func TestDamagedNotesAreIgnored(t *testing.T) {
	teacher, m := newMutator(100), newMutator(100)
	train(teacher, RandomDonor, 20, time.Millisecond)
	notes, blank := teacher.Notes(), m.Notes()
	for at := range notes {
		flipped := bytes.Clone(notes)
		flipped[at] ^= 0x80
		m.Resume(flipped)
		m.Resume(notes[:at])
	}
	if !bytes.Equal(m.Notes(), blank) {
		t.Error("something was learnt")
	}
}

func TestOddsLearnAndForget(t *testing.T) {
	r, o := new(random), append(evenOdds(3), choice{})
	// Three choices run for a while, of which only one finds anything.
	shareAfter := func(paying, rounds int) float64 {
		for range rounds {
			o.update(make([]float32, len(o)))
			if drawn := o.draw(r); drawn == paying {
				o[drawn].credit(1e6, 1)
			} else {
				o[drawn].credit(1e6, 0)
			}
		}
		var draws [4]int
		for range 10000 {
			draws[o.draw(r)]++
		}
		if slices.Index(draws[:], 0) != 3 {
			t.Errorf("only the choice without a prior should starve: %v", draws)
		}
		return float64(draws[paying]) / 10000
	}
	first, learnt, relearnt := shareAfter(1, 1), shareAfter(1, 100000), shareAfter(2, 1000)
	if first > 0.4 || learnt < 0.7 || relearnt < 0.7 {
		t.Errorf("shares of %v, %v and %v", first, learnt, relearnt)
	}
}
