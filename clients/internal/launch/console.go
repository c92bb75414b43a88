package launch

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	xterm "golang.org/x/term"

	"github.com/dsssched/dsssched/clients/internal/term"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
)

// A console keeps a screen of figures below the notices, which scroll as any command's do
// and so are still there at the end. Any goroutine may use it. Errors in writing are
// dropped, because a campaign outlives whatever was reading it.
type console struct {
	out, notices io.Writer
	// size returns the rows of the terminal, and is nil if out is none.
	size func() int
	// forward takes the notices of a console that has no screen of its own, and is otherwise nil.
	forward func(string)

	mu     sync.Mutex
	screen []string
	said   map[string]bool
}

func newConsole() *console {
	c := &console{out: os.Stdout, notices: os.Stderr}
	fd := int(os.Stdout.Fd())
	if xterm.IsTerminal(fd) && os.Getenv("TERM") != "dumb" && os.Getenv(term.NoUI) == "" {
		c.size = func() int {
			const usualRows = 24
			if _, rows, err := xterm.GetSize(fd); err == nil && rows > 0 {
				return rows
			}
			return usualRows
		}
	}
	return c
}

// about returns a console for one harness, whose notices begin with its name.
func (c *console) about(name string) *console {
	return &console{forward: func(text string) { c.say(safetext.Terminal(name) + ": " + text) }}
}

func (c *console) isTerminal() bool { return c.size != nil }

// say prints a notice. On a terminal its lines are wrapped, except indented ones: those are
// commands to copy, or another program's words.
func (c *console) say(text string) {
	if c.forward != nil {
		c.forward(text)
		return
	}
	const label = "dsssched: "
	text = label + safetext.Message(text)
	if c.isTerminal() {
		var lines []string
		for line := range strings.SplitSeq(text, "\n") {
			if rest, isFirst := strings.CutPrefix(line, label); isFirst {
				lines = append(lines, status.Wrap(label, rest)...)
			} else if strings.HasPrefix(line, " ") {
				lines = append(lines, line)
			} else {
				lines = append(lines, status.Wrap(strings.Repeat(" ", len(label)), line)...)
			}
		}
		text = strings.Join(lines, "\n")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	screen := c.screen
	c.draw(nil)
	fmt.Fprintln(c.notices, text)
	c.draw(screen)
}

// sayOnce is for what every fuzzer or every build would say alike.
func (c *console) sayOnce(text string) {
	const most = 100 // a target that is allowed to print could fill the memory
	c.mu.Lock()
	known := c.said[text] || len(c.said) >= most
	if !known {
		if c.said == nil {
			c.said = map[string]bool{}
		}
		c.said[text] = true
	}
	c.mu.Unlock()
	if !known {
		c.say(text)
	}
}

// show replaces the screen, if there is a terminal. No lines erase it.
func (c *console) show(lines ...string) {
	if c.isTerminal() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.draw(lines)
	}
}

// draw turns wrapping off meanwhile, so that a line takes one row in a narrow window too.
func (c *console) draw(lines []string) {
	const wrapOff, wrapOn, eraseRest, eraseBelow = "\x1b[?7l", "\x1b[?7h", "\x1b[K", "\x1b[J"
	if len(c.screen)+len(lines) == 0 {
		return
	}
	var text strings.Builder
	text.WriteString("\r" + wrapOff)
	if len(c.screen) > 0 {
		fmt.Fprintf(&text, "\x1b[%dA", len(c.screen))
	}
	for _, line := range lines {
		text.WriteString(eraseRest + line + "\n")
	}
	text.WriteString(eraseBelow + wrapOn)
	c.screen = lines
	fmt.Fprint(c.out, text.String())
}
