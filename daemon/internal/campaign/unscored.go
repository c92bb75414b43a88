package campaign

import (
	"container/list"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/seeds"
	"github.com/dsssched/dsssched/daemon/policy"
)

// unscored is a fuzzer's entries that the campaign refused at a limit. They take turns, newest
// first, and get as much time each as the scored ones do on average. The zero value is empty.
type unscored struct {
	line    list.List // of *unscoredEntry; the next to be picked is in front
	byEntry map[uint32]*list.Element
	credit  time.Duration // that they are owed
}

type unscoredEntry struct {
	entry, length uint32
	name          string
	digest        Digest
	history       policy.History
}

func (f *fuzzer) keepUnscored(form seeds.Form) {
	u := &f.unscored
	element := u.byEntry[form.Entry]
	if element == nil {
		f.unbind(form.Entry)
		if u.byEntry == nil {
			u.byEntry = map[uint32]*list.Element{}
		}
		element = u.line.PushFront(&unscoredEntry{entry: form.Entry, digest: form.Digest})
		u.byEntry[form.Entry] = element
	}
	e := element.Value.(*unscoredEntry)
	e.name, e.length = form.Name, uint32(len(form.Input))
}

func (u *unscored) remove(entry uint32) {
	if element := u.byEntry[entry]; element != nil {
		u.line.Remove(element)
		delete(u.byEntry, entry)
	}
}

// due reports whether the next round is theirs.
func (u *unscored) due() bool { return u.line.Len() > 0 && u.credit >= 0 }

// next returns the entry whose turn it is, or nil, and sends it to the back.
func (u *unscored) next() *unscoredEntry {
	front := u.line.Front()
	if front == nil {
		return nil
	}
	u.line.MoveToBack(front)
	return front.Value.(*unscoredEntry)
}

// shortestRound is what a round counts for at least, or those that report no time would
// keep the turn for ever.
const shortestRound = time.Millisecond

// earn follows a round on one of so many scored entries.
func (u *unscored) earn(spent time.Duration, scored int) {
	const most = float64(time.Hour)
	owed := float64(max(spent, shortestRound)) * float64(u.line.Len()) / float64(max(scored, 1))
	u.credit = time.Duration(min(float64(u.credit)+owed, most))
}

// spend follows a round on one of theirs.
func (u *unscored) spend(e *unscoredEntry, round Round) {
	e.history = e.history.Plus(policy.History{Rounds: 1, Spent: round.Time})
	u.credit = max(u.credit-min(max(round.Time, shortestRound), time.Hour), -time.Hour)
}
