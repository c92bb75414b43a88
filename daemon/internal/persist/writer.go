// Package persist stands between the campaigns and the store. A campaign tells its Journal
// of each change and goes on; one Writer carries the changes to disk behind it, so no pick
// waits for the disk and scheduling goes on when the disk is full.
package persist

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/memory"
	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/daemon/internal/wake"
	"github.com/dsssched/dsssched/daemon/internal/warnings"
)

// A pause follows each commit. It bounds both their cost and the history that a SIGKILL can
// take; seeds lost with it are sent again by their clients. It grows while changes keep coming.
const firstPause, longestPause = time.Second, 5 * time.Second

// Config says where a Writer keeps its campaigns.
type Config struct {
	// Folder is the state folder. Without one, journals keep all in memory.
	Folder string
	// SetAsideDamaged begins a new state file in place of a damaged one, which is kept.
	SetAsideDamaged bool
	// CountMapping charges the budget for the addresses that the file takes.
	CountMapping bool
	Budget       *memory.Budget
	Warnings     *warnings.Registry
}

// Writer saves the journals of one daemon.
type Writer struct {
	config  Config
	store   *store.Store // nil without a folder
	mapping *memory.Share
	urgent  wake.Bell // a journal is too full to wait out the pause
	stop    chan struct{}
	running sync.WaitGroup

	writing sync.Mutex // held over each commit, so that none revives a dropped campaign

	mu       sync.Mutex
	journals []*Journal
}

// Open returns a writer, and a journal for each campaign in the folder.
func Open(config Config) (*Writer, []*Journal, error) {
	w := &Writer{config: config, mapping: config.Budget.Share(), urgent: wake.New(), stop: make(chan struct{})}
	if config.Folder == "" {
		return w, nil, nil
	}
	var summaries []store.Summary
	var err error
	if w.store, summaries, err = store.Open(config.Folder, config.SetAsideDamaged); err != nil {
		return nil, nil, err
	}
	if w.store.SetAside != nil {
		config.Warnings.Incident("state-damaged", "began a new state file", w.store.SetAside)
	}
	for _, summary := range summaries {
		w.Begin(summary).dirty = false
	}
	w.chargeMapping()
	journals := w.all()
	w.running.Go(w.run)
	return w, journals, nil
}

// Begin returns the journal of a new campaign.
func (w *Writer) Begin(summary store.Summary) *Journal {
	j := &Journal{
		writer: w, build: summary.Build, share: w.config.Budget.Share(), attempted: make(chan struct{}),
		summary: summary, dirty: true, stored: summary.Seeds, changed: map[int]*store.Seed{},
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.journals = append(w.journals, j)
	return j
}

func (w *Writer) all() []*Journal {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.journals)
}

// Drop removes a campaign from the file. Its journal must not be changed again.
func (w *Writer) Drop(j *Journal) error {
	w.writing.Lock()
	defer w.writing.Unlock()
	if w.store != nil {
		if err := w.store.Drop(j.build); err != nil {
			return err
		}
	}
	j.share.Set(0)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.journals = slices.DeleteFunc(w.journals, func(other *Journal) bool { return other == j })
	return nil
}

// Compact gives the file's unused space back to the disk. Changes wait meanwhile, and readers do not.
func (w *Writer) Compact() error {
	if w.store == nil {
		return nil
	}
	w.writing.Lock()
	defer w.writing.Unlock()
	defer w.chargeMapping()
	return w.store.Compact()
}

func (w *Writer) run() {
	for pause := firstPause; ; {
		select {
		case <-time.After(pause):
		case <-w.urgent:
		case <-w.stop:
			return
		}
		busy := slices.ContainsFunc(w.all(), func(j *Journal) bool { return !j.Saved() })
		more, err := w.commitEach()
		if more {
			w.urgent.Ring()
		}
		if pause = min(pause+firstPause, longestPause); !busy || err != nil {
			pause = firstPause
		}
		if err != nil {
			err = fmt.Errorf("state is not being saved, but scheduling goes on: %w", err)
		}
		w.config.Warnings.Condition("save", err)
	}
}

// Save writes all that the journals hold.
func (w *Writer) Save() (err error) {
	for more := w.store != nil; more; {
		more, err = w.commitEach()
	}
	return err
}

// commitEach gives each journal one transaction, and says whether one that had success has more.
func (w *Writer) commitEach() (more bool, err error) {
	w.writing.Lock()
	defer w.writing.Unlock()
	defer w.chargeMapping()
	restored, unusable := w.store.Mend()
	if restored {
		w.config.Warnings.Incident("state-restored", "the state folder had gone",
			fmt.Errorf("%s was written again, and nothing is lost; "+
				"keep cleaners away from it, or name another with --state", w.store.Path()))
	}
	for _, j := range w.all() {
		if unusable != nil {
			j.noteAttempt(unusable)
			continue
		}
		left, failure := j.commit()
		more, err = more || left, errors.Join(err, failure)
	}
	return more, errors.Join(unusable, err)
}

func (w *Writer) chargeMapping() {
	if w.config.CountMapping {
		w.mapping.Set(2 * w.store.Size()) // bbolt maps up to twice what it has written
	}
}

// Close saves what has changed, and releases the folder.
func (w *Writer) Close() error {
	if w.store == nil {
		return nil
	}
	close(w.stop)
	w.running.Wait()
	err := w.Save()
	if err == nil && w.store.MostlyFree() {
		w.config.Warnings.Condition("compact", w.Compact())
	}
	return errors.Join(err, w.store.Close())
}
