package launch

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/dsssched/dsssched/shmproto/status"
)

// A journal keeps summary.json current. Any goroutine may use it.
type journal struct {
	output string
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
	if err := j.summary.Write(j.output); err != nil {
		j.warn("warning: " + status.SummaryFile + " cannot be written, so it is out of date")
	}
}

// end records how the run ended.
func (j *journal) end(failure error) {
	j.update(func(s *status.Summary) {
		s.State = status.Finished
		s.Ended = time.Now()
		if failure != nil {
			s.State = status.Failed
			s.Error = failure.Error()
		}
	})
}

func (p *plan) describe(s *status.Summary) {
	*s = status.Summary{
		State: status.Running, PID: os.Getpid(), Folder: resolve("."), Corpus: p.Corpus,
		Limits: status.Limits{TimeoutMillis: p.Timeout.Milliseconds()}, Fuzzer: p.engine.String(), Started: time.Now(),
	}
	add := func(role status.Role, builds ...*build) {
		for _, b := range slices.DeleteFunc(slices.Clone(builds), func(b *build) bool { return b == nil }) {
			path, _ := exec.LookPath(b.program())
			content, _ := os.ReadFile(path)
			s.Builds = append(s.Builds, status.Build{Role: role, Command: b.command, ID: fmt.Sprintf("%x", sha256.Sum256(content))})
		}
	}
	add(status.Plain, p.builds.plain)
	add(status.CmpLog, p.builds.cmpLog)
	add(status.Variant, p.builds.variants...)
	add(status.Sanitizer, p.builds.sanitizers...)
	for _, r := range p.fuzzers {
		s.Fuzzers = append(s.Fuzzers, r.name)
	}
}
