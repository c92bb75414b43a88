// Package term draws what the commands show while they work.
package term

import (
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	xterm "golang.org/x/term"

	"github.com/dsssched/dsssched/clients/afl"
)

// NoUI is the variable by which a user asks AFL's tools for plain output.
const NoUI = "AFL_NO_UI"

// Progress draws a bar on standard error for each pass over some files, if a person
// is watching. Its methods may be called concurrently.
type Progress struct {
	label   string
	visible bool

	mu  sync.Mutex
	bar *progressbar.ProgressBar // of the pass that is under way
}

// NewProgress draws nothing until the first Step.
func NewProgress(label string) *Progress {
	return &Progress{label: label, visible: xterm.IsTerminal(int(os.Stderr.Fd())) && !afl.IsOn(NoUI)}
}

// Step counts one more of a pass's total files. The bar goes when the pass is over.
func (p *Progress) Step(total int) {
	if !p.visible {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar == nil {
		p.bar = progressbar.NewOptions(total,
			progressbar.OptionSetWriter(os.Stderr),
			progressbar.OptionSetDescription(p.label),
			progressbar.OptionShowCount(),
			progressbar.OptionSetWidth(30),
			progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionClearOnFinish())
	}
	_ = p.bar.Add(1) // a bar that cannot be drawn is no reason to stop
	if p.bar.IsFinished() {
		p.bar = nil
	}
}

// Erase clears the line for other text. The next Step draws the bar again.
func (p *Progress) Erase() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
