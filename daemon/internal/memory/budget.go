// Package memory says how much memory the daemon may use, and counts what its parts hold.
package memory

import "sync/atomic"

// Budget is a limit that several holders share. It takes no lock, so any goroutine may
// consult it whatever locks it holds.
type Budget struct {
	limit, ceiling int64
	used           atomic.Int64
}

// NewBudget returns a budget of which nothing is used. Nothing new should be taken past
// the limit. What was taken earlier, under a higher one, may be loaded up to the ceiling.
func NewBudget(limit, ceiling int64) *Budget {
	return &Budget{limit: limit, ceiling: max(limit, ceiling)}
}

// Exhausted reports whether the ceiling has been passed.
func (b *Budget) Exhausted() bool { return b.used.Load() > b.ceiling }

// Limit returns the budget's size in bytes.
func (b *Budget) Limit() int64 { return b.limit }

// Room returns the bytes that are left, which may be fewer than none.
func (b *Budget) Room() int64 { return b.limit - b.used.Load() }

// Share is what one holder has of a budget.
type Share struct {
	budget *Budget
	bytes  atomic.Int64
}

// Share returns a new holder's part, which is empty.
func (b *Budget) Share() *Share { return &Share{budget: b} }

// Set says how much the holder has now.
func (s *Share) Set(bytes int64) { s.budget.used.Add(bytes - s.bytes.Swap(bytes)) }

// Bytes returns what was last set.
func (s *Share) Bytes() int64 { return s.bytes.Load() }
