package persist

import (
	"slices"

	"github.com/dsssched/dsssched/daemon/internal/store"
)

// probeBytes is what each attempt writes while the disk fails.
const probeBytes = 256 << 10

// transaction is what one commit takes from the journal.
type transaction struct {
	summary store.Summary
	changes []store.Change // ascending, because bbolt is quadratic on unordered keys
	fresh   int            // how many of them, at the end, are from the backlog
	scores  *store.Scores
}

// commit writes a bounded part of what the journal holds, and says whether it left some out.
func (j *Journal) commit() (more bool, err error) {
	t, more := j.nextTransaction()
	if t == nil {
		return false, nil
	}
	err = j.writer.store.Save(t.summary, t.changes, t.scores)
	if err == nil {
		j.settle(t)
	}
	j.noteAttempt(err)
	return more && err == nil, err
}

// nextTransaction returns nil if there is nothing to write.
func (j *Journal) nextTransaction() (t *transaction, more bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.dirty && len(j.changed)+len(j.backlog) == 0 && j.scores == nil {
		return nil, false
	}
	room := 2 * commitBytes
	if j.failure != nil {
		room = probeBytes
	}
	t = &transaction{summary: j.summary}
	for id, seed := range j.changed {
		if room <= 0 {
			break
		}
		t.changes = append(t.changes, store.Change{ID: id, Seed: seed})
		room -= seedBytes
	}
	slices.SortFunc(t.changes, func(a, b store.Change) int { return a.ID - b.ID })
	for ; t.fresh < len(j.backlog) && room > 0; t.fresh++ {
		change := j.backlog[t.fresh]
		t.changes = append(t.changes, change)
		room -= seedBytes + len(change.Trace) + len(change.Input)
	}
	t.summary.Seeds = j.stored + t.fresh
	if j.scores != nil && len(j.scores.Sums) <= t.summary.Seeds {
		t.scores, j.scores = j.scores, nil // they are tried once: the next ones will do as well
	}
	j.dirty = false
	return t, room <= 0
}

// settle forgets what has been written, but for seeds that were amended meanwhile.
func (j *Journal) settle(t *transaction) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for i, written := range j.backlog[:t.fresh] {
		j.changed[written.ID] = written.Seed
		j.count(written, -1)
		j.backlog[i] = store.Change{}
	}
	j.backlog = j.backlog[t.fresh:]
	j.stored += t.fresh
	for _, written := range t.changes {
		if j.changed[written.ID] == written.Seed {
			delete(j.changed, written.ID)
		}
	}
}

func (j *Journal) noteAttempt(failure error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.failure = failure
	j.dirty = j.dirty || failure != nil
	close(j.attempted)
	j.attempted = make(chan struct{})
}
