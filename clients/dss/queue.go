package dss

import (
	"cmp"
	"crypto/sha256"
	"slices"

	"github.com/dsssched/dsssched/shmproto"
)

// queue is the client's copy of the fuzzer's queue, and what the daemon has yet
// to hear of it.
type queue struct {
	entries map[uint32]*entry
	order   []*entry // as first published, which is how the daemon breaks ties
	unsent  []*entry
	// changes counts every change ever; the daemon has scored the first scored of them.
	changes, scored uint64
	sending         int // records taken and not yet scored

	withheld []uint32 // entries that are past a limit, next in turn first
	credit   int      // earned by the withheld entries towards their next turn
}

type entry struct {
	record shmproto.Record // its slices are replaced, never written to
	unsent bool
}

func (q *queue) publish(record shmproto.Record) {
	q.release(record.Entry)
	e := q.entries[record.Entry]
	if e == nil {
		if q.entries == nil {
			q.entries = map[uint32]*entry{}
		}
		e = &entry{}
		q.entries[record.Entry], q.order = e, append(q.order, e)
	} else {
		earlier := e.record
		record.Origin = earlier.Origin
		if record.Origin == [sha256.Size]byte{} {
			record.Origin = sha256.Sum256(earlier.Input)
		}
		if record.Name == "" {
			record.Name = earlier.Name
		}
		if record.Trace == nil {
			record.Trace = earlier.Trace
			record.Steady = earlier.Steady
		}
		record.Resumed = record.Resumed || earlier.Resumed
		record.Imported = record.Imported || earlier.Imported
		record.Parent = cmp.Or(record.Parent, earlier.Parent)
	}
	e.record = record
	q.touch(e)
}

func (q *queue) retract(number uint32) {
	q.release(number)
	if e := q.entries[number]; e != nil {
		e.record.Retracted = true
		q.touch(e)
	}
}

func (q *queue) holds(number uint64) bool {
	e := q.entries[uint32(number)]
	return number < shmproto.MaxEntries && e != nil && !e.record.Retracted
}

// withhold notes an entry that the daemon cannot be told of, and so will never pick.
func (q *queue) withhold(number uint32) {
	if !q.holds(uint64(number)) && !slices.Contains(q.withheld, number) {
		q.withheld = append(q.withheld, number)
	}
}

func (q *queue) release(number uint32) {
	q.withheld = slices.DeleteFunc(q.withheld, func(withheld uint32) bool { return withheld == number })
}

// withheldTurn is asked before each round. It gives the withheld entries, in
// rotation, the share of the rounds that they have of the queue.
func (q *queue) withheldTurn() (number uint32, due bool) {
	all := len(q.order) + len(q.withheld)
	q.credit += len(q.withheld)
	if len(q.withheld) == 0 || q.credit < all {
		return 0, false
	}
	q.credit -= all
	number = q.withheld[0]
	q.withheld = append(q.withheld[1:], number)
	return number, true
}

func (q *queue) touch(e *entry) {
	q.changes++
	if !e.unsent {
		e.unsent, q.unsent = true, append(q.unsent, e)
	}
}

// startOver prepares for a new connection, which knows no entry.
func (q *queue) startOver() {
	q.unsent, q.scored, q.sending = slices.Clone(q.order), 0, 0
	for _, e := range q.unsent {
		e.unsent = true
	}
}

// take returns the records to send, and the value of scored once they are.
func (q *queue) take() (records []shmproto.Record, changes uint64) {
	for _, e := range q.unsent {
		e.unsent, records = false, append(records, e.record)
	}
	q.unsent, q.sending = nil, len(records)
	return records, q.changes
}

func (q *queue) backlog() int { return len(q.unsent) + q.sending }
