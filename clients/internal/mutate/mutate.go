// Package mutate derives new inputs from old ones by stacks of random edits. It learns which
// edits, heights of stack, masks, framings and donors bring finds, on the whole target and in
// each neighbourhood. docs/internals/mutation.md explains it.
//
// afl-patch/src/mutator is the same in C. Both must give the mutants of testdata/golden/mutants.txt,
// so an edit draws its random numbers in the same order in both.
package mutate

import (
	"math/bits"
	"slices"
	"time"
)

const (
	heights = 5 // a stack has 1, 2, 4, 8 or 16 edits
	// longestCharge bounds what one run costs its recipe, so that a single hang condemns no edit.
	longestCharge = 50 * time.Millisecond
	// partnerBytes is how much the partners may hold before no further one is read.
	partnerBytes = 256 << 10
	// StepsPerDonor is how many mutants a donor should serve for, which spares a cache miss on each.
	StepsPerDonor = 8
)

// edits gives each edit's prior share of the choices, for binary inputs and for text.
var edits = []struct {
	apply        func(*Mutator)
	binary, text float64
}{
	{(*Mutator).flipBit, 8, 2},
	{(*Mutator).replaceByte, 11, 12},
	{(*Mutator).insertBytes, 2, 7},
	{(*Mutator).appendNoise, 1, 1},
	{(*Mutator).nudgeInteger, 14, 4},
	{(*Mutator).setInteger, 12, 1},
	{(*Mutator).replaceNumber, 0, 4},
	{(*Mutator).deleteBlock, 4, 6},
	{(*Mutator).copyOwnBlock, 6, 9},
	{(*Mutator).writeRun, 3, 2},
	{(*Mutator).repeatBlock, 1, 2},
	{(*Mutator).graftBlock, 5, 12},
	{(*Mutator).graftAligned, 3, 0},
	{(*Mutator).graftLong, 3, 4},
	{(*Mutator).graftTail, 4, 4},
	{(*Mutator).graftInContext, 6, 9},
	{(*Mutator).graftTailInContext, 2, 4},
	{(*Mutator).graftPhrase, 0, 7},
	{(*Mutator).copyOwnPhrase, 0, 4},
	{(*Mutator).deletePhrase, 0, 2},
	{(*Mutator).enclosePhrase, 0, 3},
	{(*Mutator).graftWord, 0, 3},
	{(*Mutator).substituteWord, 1, 5},
	{(*Mutator).writeWord, 4, 4},
	{(*Mutator).swapWord, 2, 12},
	{(*Mutator).swapNumber, 6, 1},
	{(*Mutator).applyLesson, 9, 13},
	{(*Mutator).writeToken, 7, 10}, // last, to be left out while there is no token
}

// An Input is an entry of the queue. Its bytes are not empty, and are never written to.
type Input struct {
	Entry int
	Bytes []byte
}

// Options say what a Mutator may write.
type Options struct {
	// Shortest and Longest bound a mutant's length. None is empty.
	Shortest, Longest int
	// Tokens come from dictionaries.
	Tokens [][]byte
	Constants
}

// A Mutator is deterministic for a given seed. It allocates nothing for a mutant.
type Mutator struct {
	options Options
	index   constantIndex
	random  random

	learned      [][]byte // tokens from the target's comparisons
	lessons      []lesson
	borrowed     []lesson     // from other fuzzers
	experiences  []experience // by entry
	binaryHabits habits
	textHabits   habits

	input       Input
	text        bool
	masks       [maskKinds]mask
	bigEndian   bool // the fields
	grams       gramSet
	wordSites   []site
	numberSites []site

	recipe    recipe
	donor     []byte
	donorKind DonorKind
	framing   int    // of the rest of this stack
	focus     int    // where the previous edit of this stack was, or -1
	data      []byte // the mutant; its capacity is the longest length
	scratch   []byte
}

// habits are the odds of each part of a recipe.
type habits struct{ edits, heights, masks, framings, donors odds }

// A recipe is how the latest mutant was made.
type recipe struct {
	mask, height, framing int
	donor                 DonorKind
	stack                 [1 << (heights - 1)]uint8
}

func (r *recipe) edits() []uint8 { return r.stack[:1<<r.height] }

// New returns a Mutator, which needs an Aim before its first mutant.
func New(seed uint64, options Options) *Mutator {
	m := &Mutator{
		options: options,
		random:  random(seed),
		data:    make([]byte, 0, options.Longest),
		scratch: make([]byte, maxBlock),
	}
	m.index.fill(options.Constants)
	for _, edit := range edits {
		m.binaryHabits.edits = append(m.binaryHabits.edits, choice{prior: edit.binary})
		m.textHabits.edits = append(m.textHabits.edits, choice{prior: edit.text})
	}
	for _, h := range []*habits{&m.binaryHabits, &m.textHabits} {
		h.heights = evenOdds(heights)
		h.masks = evenOdds(maskKinds)
		h.framings = evenOdds(framings)
		h.donors = evenOdds(int(donorKinds))
	}
	m.textHabits.masks[onFields].prior = 0
	return m
}

// Anew returns a Mutator that has the same options and tokens, and has learnt nothing else.
func (m *Mutator) Anew(seed uint64) *Mutator {
	fresh := New(seed, m.options)
	fresh.learned = slices.Clone(m.learned)
	return fresh
}

func (m *Mutator) habits() *habits {
	if m.text {
		return &m.textHabits
	}
	return &m.binaryHabits
}

// Aim sets the input of the mutants that follow. Its partners, if it has any, are the entries
// nearest to it by coverage, nearest first.
func (m *Mutator) Aim(input Input, partners []Input) {
	input.Bytes = input.Bytes[:min(len(input.Bytes), m.options.Longest)]
	m.input, m.text = input, IsText(input.Bytes)
	for i, size := 0, 0; i < len(partners); i++ {
		if size += len(partners[i].Bytes); size >= partnerBytes {
			partners = partners[:i+1]
		}
	}
	m.maskUnshared(partners)
	searched := input.Bytes[:min(len(input.Bytes), searchedBytes)]
	m.findWords(searched)
	m.findNumbers(searched)
	m.findFields(searched)

	var nearby rewards
	m.masks[aroundFinds] = m.masks[aroundFinds][:0]
	m.recall(input.Entry, &nearby)
	for _, partner := range partners {
		m.recall(partner.Entry, &nearby)
	}
	h := m.habits()
	h.edits.update(nearby.edits[:])
	h.heights.update(nearby.heights[:])
	h.masks.update(nearby.masks[:])
	h.framings.update(nearby.framings[:])
	h.donors.update(nearby.donors[:])
}

// A DonorKind says where the caller should take a donor from.
type DonorKind int

const (
	// NamedDonor is one of those that came with the pick. Its bytes are likely to fit where they land.
	NamedDonor DonorKind = iota
	// RandomDonor is any entry. It may bring what the whole neighbourhood lacks.
	RandomDonor
	donorKinds
)

// DrawDonor returns the kind of donor that the next mutants are to have, and charges them to it.
func (m *Mutator) DrawDonor(anyNamed bool) DonorKind {
	m.donorKind = RandomDonor
	if anyNamed {
		m.donorKind = DonorKind(m.habits().donors.draw(&m.random))
	}
	return m.donorKind
}

// IsText reports whether an input is mostly printable.
func IsText(input []byte) bool {
	printable := 0
	for _, b := range input {
		if b >= ' ' && b <= '~' || b == '\n' || b == '\t' || b == '\r' {
			printable++
		}
	}
	return printable*4 >= len(input)*3
}

// Mutate returns an edited copy of the input, valid until the next call. Some edits borrow
// from donor, which must not be empty.
func (m *Mutator) Mutate(donor []byte) []byte {
	m.data = append(m.data[:0], m.input.Bytes...)
	m.donor, m.focus = donor, -1
	h, r := m.habits(), &m.recipe
	r.donor = m.donorKind
	if r.mask = h.masks.draw(&m.random); r.mask != towardsEnd && len(m.masks[r.mask]) == 0 {
		r.mask = noMask
	}
	r.framing = free
	if !m.text {
		r.framing = h.framings.draw(&m.random)
	}
	m.framing = r.framing
	// A short input drowns under a tall stack, so it gets one edit for four bytes at most, or two.
	allowed := min(max(bits.Len(uint(len(m.data)))-2, 2), heights)
	r.height = h.heights[:allowed].draw(&m.random)
	usable := h.edits
	if len(m.options.Tokens)+len(m.learned) == 0 {
		usable = usable[:len(usable)-1]
	}
	for i := range r.edits() {
		r.stack[i] = uint8(usable.draw(&m.random))
		edits[r.stack[i]].apply(m)
	}
	for len(m.data) < m.options.Shortest {
		m.data = append(m.data, m.randomByte())
	}
	return m.data
}

// NoteRun charges the latest mutant's recipe with the time of its execution.
func (m *Mutator) NoteRun(took time.Duration) {
	m.credit(float64(min(took, longestCharge))/float64(time.Microsecond), 0)
}

// NoteFind says that the latest mutant has become an entry.
func (m *Mutator) NoteFind(entry int, hasNewEdge bool) {
	reward := 0.1 // hit counts are far easier to change than edges, mostly by making the input longer
	if hasNewEdge {
		reward = 1
	}
	head := agreement(m.input.Bytes, m.data)
	m.credit(0, reward)
	m.remember(entry, head, float32(reward))
	m.learnLesson(head)
}

// credit shares alike among a stack's edits, since nobody knows which of them did it.
func (m *Mutator) credit(micros, reward float64) {
	h, stack := m.habits(), m.recipe.edits()
	h.masks[m.recipe.mask].credit(micros, reward)
	h.heights[m.recipe.height].credit(micros, reward)
	h.framings[m.recipe.framing].credit(micros, reward)
	h.donors[m.recipe.donor].credit(micros, reward)
	share := 1 / float64(len(stack))
	for _, edit := range stack {
		h.edits[edit].credit(micros*share, reward*share)
	}
}
