package launch

import (
	"sync"
	"time"

	"github.com/dsssched/dsssched/shmproto/status"
)

// A journal keeps summary.json current. Any goroutine may use it.
type journal struct {
	output outputFolder
	warn   func(string)

	mu      sync.Mutex
	summary status.Summary
}

// update changes the summary and writes it. A failure to write does not stop the campaign.
func (j *journal) update(change func(*status.Summary)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(&j.summary)
	j.summary.Updated = time.Now()
	if err := j.summary.Write(string(j.output)); err != nil {
		j.warn("warning: " + j.output.path(status.SummaryFile) + " cannot be written, so it is out of date")
	}
}

func (j *journal) current() *status.Summary {
	j.mu.Lock()
	defer j.mu.Unlock()
	summary := j.summary
	return &summary
}

// skip records a step that was left out, or cut short.
func (j *journal) skip(step string) {
	j.update(func(s *status.Summary) { s.Unchecked.Steps = append(s.Unchecked.Steps, step) })
}

// end records how the run ended. A new bug is no failure of the run's.
func (j *journal) end(failure error) {
	j.update(func(s *status.Summary) {
		s.State, s.Ended = status.Finished, time.Now()
		if failure != nil {
			s.State, s.Error = status.Failed, failure.Error()
		}
	})
}
