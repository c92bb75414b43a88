package triage

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/stack"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// A Report is the result of a Session, and the JSON that scripts rely on. Its strings come from
// the target and from file names, and may hold anything.
type Report struct {
	Bugs          []*Bug   `json:"bugs"` // the gravest first
	NotReproduced []File   `json:"not_reproduced"`
	Hangs         []File   `json:"hangs"`
	Fixed         []Record `json:"fixed"`
	Unchecked     []Record `json:"unchecked"` // known bugs that were neither seen nor shown to be fixed
	Replayed      int      `json:"replayed"`  // files
	Compared      bool     `json:"compared"`  // with known bugs; if not, every bug is new
	Notes         []string `json:"notes"`
}

// A File is an input that belongs to no bug.
type File struct {
	safetext.Name        // its path
	SavedAs       Role   `json:"saved_as"`
	Fuzzer        string `json:"fuzzer,omitempty"`
	Tries         int    `json:"tries"`
	Outcome       string `json:"outcome"`
}

// A Fault is the kind and the place of a crash.
type Fault struct {
	Kind     crash.Kind `json:"kind"`
	Access   string     `json:"access"`   // "read", "write" or ""
	Function string     `json:"function"` // the first in the user's code
	File     string     `json:"file"`
	Line     int        `json:"line"`
	// CalledAt is set if the function is a helper, whose callers count as different bugs.
	CalledAt *stack.Frame `json:"called_at,omitempty"`
}

// A Record is what a later report needs of a bug.
type Record struct {
	ID string `json:"id"`
	Fault
	Severity   string   `json:"severity"`
	Sanitizer  string   `json:"sanitizer,omitempty"`
	Flaky      bool     `json:"flaky,omitempty"`
	Reproducer string   `json:"reproducer"` // a path; see Bug.Relocate
	Data       []byte   `json:"reproducer_base64"`
	Inputs     []string `json:"inputs"`
	Reason     string   `json:"reason,omitempty"` // why it is unchecked
}

// validID also keeps an id from a file of known bugs fit to name a folder.
var validID = regexp.MustCompile(`^[0-9A-Za-z][\w-]{0,63}$`)

// A Bug is a group of crashes with one cause, as far as their stacks can tell.
type Bug struct {
	Record
	New     bool            `json:"new"`
	Count   int             `json:"count"`
	Rank    int             `json:"severity_rank"` // 4 for critical, down to 1 for low
	Message string          `json:"message"`
	Kinds   []crash.Kind    `json:"kinds"`   // all that its crashes have shown
	Callers []string        `json:"callers"` // of its function
	Stack   []stack.Frame   `json:"stack"`
	Related []crash.Related `json:"related_stacks,omitempty"`
	First   *Sighting       `json:"first_found,omitempty"`

	Input     string `json:"input"` // the file from which the reproducer was made; "" if it came with a known bug
	InputSize int    `json:"input_size"`
	Size      int    `json:"reproducer_size"`
	Command   string `json:"command"` // for a shell

	Nearest *Nearest `json:"nearest,omitempty"`
	Split   *Split   `json:"split,omitempty"`

	Extension  string `json:"-"` // that the reproducer's name must have
	invocation func(path string) target.Invocation
}

// A Sighting is the earliest file of a bug.
type Sighting struct {
	Time   time.Time `json:"time"`
	Fuzzer string    `json:"fuzzer,omitempty"`
	Input  string    `json:"input"`
}

// Relocate records where the reproducer is. Until then a bug has one only if no shorter
// input than its own file was found.
func (b *Bug) Relocate(path string) {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	b.Reproducer = path
	if b.invocation == nil {
		return
	}
	call := b.invocation(path)
	var words []string
	for _, setting := range call.Env {
		name, value, _ := strings.Cut(setting, "=")
		words = append(words, name+"="+safetext.Command(value))
	}
	words = append(words, safetext.Command(call.Arguments...))
	if call.Stdin != "" {
		words = append(words, "<", safetext.Command(call.Stdin))
	}
	b.Command = strings.Join(words, " ")
}

func faultOf(c *crash.Crash, l location) Fault {
	f := Fault{Kind: c.Kind, Access: c.Access, CalledAt: l.call}
	if len(l.frames) > 0 {
		f.Function = l.frames[0].Name()
		f.File = l.frames[0].File
		f.Line = l.frames[0].Line
	}
	return f
}

// What reads like "heap-buffer-overflow (write)".
func (f Fault) What() string {
	if f.Access == "" {
		return string(f.Kind)
	}
	return fmt.Sprintf("%s (%s)", f.Kind, f.Access)
}

// Where reads like "parse.c:12" or "bytes.h:3, from parse at parse.c:12", or is empty.
func (f Fault) Where() string {
	where := fileAndLine(f.File, f.Line)
	if call := f.CalledAt; call != nil {
		where += ", from " + call.Name() + " at " + fileAndLine(call.File, call.Line)
	}
	return where
}

func fileAndLine(file string, line int) string {
	switch {
	case file == "":
		return ""
	case line == 0:
		return filepath.Base(file)
	}
	return fmt.Sprintf("%s:%d", filepath.Base(file), line)
}

// String reads like "heap-buffer-overflow (write) in parse at parse.c:12", and is safe to print.
func (f Fault) String() string { return safetext.Line(strings.TrimSpace(f.What() + " " + f.Place())) }

// Place reads like "in parse at parse.c:12", or is empty.
func (f Fault) Place() string {
	var parts []string
	if f.Function != "" {
		parts = append(parts, "in "+f.Function)
	}
	if f.File != "" {
		parts = append(parts, "at "+f.Where())
	}
	return strings.Join(parts, " ")
}

// NewBugs is the error of a run that has found bugs which were not known.
type NewBugs int

// ExitNewBugs is the exit status for NewBugs.
const ExitNewBugs = 3

func (n NewBugs) Error() string { return english.Plural(int(n), "new bug", "") }

// Verdict returns NewBugs, or nil if there are none.
func (r *Report) Verdict() error {
	var fresh NewBugs
	for _, bug := range r.Bugs {
		if bug.New {
			fresh++
		}
	}
	if fresh == 0 {
		return nil
	}
	return fresh
}
