package policy

import "time"

// A Scheduler is a policy at work on one campaign. It is told what happens to the seeds,
// and keeps them in order on its Schedule. Seeds are numbered from 0 as they are added.
// It is not safe for concurrent use.
type Scheduler interface {
	// Expect makes room for so many more seeds.
	Expect(seeds int)
	// Add takes the next seed. Unless a focus is preferred, its trace may lack the edges that
	// more than Common earlier seeds hit.
	Add(trace []uint32, facts Facts)
	// Amend replaces a seed's facts, after a round or a trim.
	Amend(id int, facts Facts)
	// Measure copies the sums and maxima of the first seeds' distances.
	Measure(sums []uint64, maxima []uint32)
	// UseNeighbours says where to look up a seed's neighbours from now on.
	UseNeighbours(near Near)
	// Prefer favours the seeds in a focus, which has seen all so far, or ends that if it is nil.
	Prefer(focus *Focus)
	// Schedule returns the seeds' order, brought up to date with the calls above. It holds only
	// the seeds that can be scored yet. Below its top, a key may be higher than it deserves.
	Schedule() *Schedule
	// Scored returns how many seeds Schedule would hold, without its work.
	Scored() int

	// Due returns the seed that a fuzzer should get next, or false if it should choose
	// for itself. A partial queue still lacks some of the fuzzer's seeds.
	Due(queue *Queue, partial bool) (id int, ok bool)
	// NoteRound takes the cost of a round that has ended on one of this machine's picks.
	NoteRound(execs uint64, took time.Duration)
	// Explore returns how long a fuzzer's explorer should have in place of a round on that seed, or 0.
	Explore(id int) time.Duration
	// Begin starts a round on that seed, or on one of its Rivals.
	Begin(queue *Queue, id int) Turn
	// Limit returns how long a round may last on an input with this history, or 0.
	Limit(history History) time.Duration

	// Bytes returns about the memory held.
	Bytes() int64
}

// Common is the number of seeds on one edge past which a Scheduler stops counting.
const Common = common

// Neighbours are the seeds nearest to one.
type Neighbours struct {
	Seeds    [8]uint32 // nearest first, each as 1 + its number; the rest is 0
	Distance float32   // the mean
}

// Near returns a seed's neighbours, or false if they are not known yet.
type Near func(id int) (Neighbours, bool)

// History is what fuzzing a seed has cost and found.
type History struct {
	Rounds, Execs, Finds uint64
	Spent                time.Duration
}

// Plus returns the two histories together.
func (h History) Plus(other History) History {
	return History{h.Rounds + other.Rounds, h.Execs + other.Execs, h.Finds + other.Finds, h.Spent + other.Spent}
}

// Facts is what a policy knows of a seed besides its coverage.
type Facts struct {
	History                // on all machines
	ExecTime time.Duration // of the seed itself, or 0 if unknown
	Length   uint32
	Parent   uint32 // 1 + the earlier seed from which it was mutated, or 0
	Due      uint32 // the highest Turn.Due of its rounds on this machine
	Heard    uint32 // the highest Turn.Number that another machine has announced for it
}

// Turn is the terms of one round.
type Turn struct {
	Score float64
	// Terms are those of the score under auto, and Arm is auto or the control whose turn it is.
	Terms Terms
	Arm   string
	// Partners are the seeds that should guide its mutation, nearest first.
	Partners []int
	// Donors are the seeds to cross it with. If there are none, the partners serve.
	Donors []int
	// Number is the cycle, counted from 1. Without cycles it says which of the seed's
	// rounds this is.
	Number uint32
	// Due is the first cycle, counted from 0, in which the seed may be picked again. It is
	// 0 without cycles, so that it means one thing in a state that outlives its policy.
	Due uint32
}
