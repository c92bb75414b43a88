package triage

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/target/stack"
)

// A Step is one frame of a bug's route, with what it takes to know its line again after an edit.
type Step struct {
	Function string `json:"function"`
	File     string `json:"file,omitempty"` // without its folder
	Line     int    `json:"line,omitempty"`
	Start    int    `json:"start,omitempty"` // the function's first line
	Text     string `json:"text,omitempty"`  // of the line, if the source was at hand
	Source   Digest `json:"source,omitzero"` // of the file then
}

// Sources reads the files that a build's debug information names, each once.
type Sources map[string]*sourceFile

type sourceFile struct {
	lines  [][]byte
	digest Digest
}

func (s Sources) file(path string) *sourceFile {
	const longest = 32 << 20
	if s[path] == nil {
		s[path] = &sourceFile{}
		if text, err := afl.ReadInput(path, longest); err == nil {
			s[path] = &sourceFile{bytes.Split(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\n")), digestOf(text)}
		}
	}
	return s[path]
}

// Line returns a line of a file, without the space at its end, and whether there is one.
func (s Sources) Line(path string, number int) (string, bool) {
	const longest = 200
	lines := s.file(path).lines
	if number < 1 || number > len(lines) {
		return "", false
	}
	line := bytes.TrimRight(lines[number-1], " \t\r")
	if len(line) > longest {
		return strings.ToValidUTF8(string(line[:longest]), "") + "...", true
	}
	return strings.ToValidUTF8(string(line), "\ufffd"), true
}

func (s Sources) steps(route []stack.Frame) []Step {
	var steps []Step
	for _, frame := range route {
		step := Step{Function: frame.Name(), Line: frame.Line, Start: frame.Start}
		if frame.File != "" {
			text, _ := s.Line(frame.File, frame.Line)
			step.File = filepath.Base(frame.File)
			step.Text = strings.TrimSpace(text)
			step.Source = s.file(frame.File).digest
		}
		steps = append(steps, step)
	}
	return steps
}

// isLine reports whether two steps are on one line of source, which may have moved.
func (s Step) isLine(other Step) bool {
	if s.File != other.File || s.Line == 0 || other.Line == 0 {
		return false
	}
	if s.Text != "" && other.Text != "" {
		return s.Text == other.Text && (s.Line == other.Line || s.Source != other.Source)
	}
	return s.Line == other.Line
}

// isFunction allows for the names that compilers give: with or without a namespace, and with a
// number in that of a lambda. A function whose line is the same has only been renamed.
func (s Step) isFunction(other Step) bool {
	isAddress := strings.Contains(s.Function+other.Function, "+0x")
	return isAddress || isSameFunction(s.Function, other.Function) || s.isLine(other)
}

// isSameFunction compares two names without their namespaces and classes.
func isSameFunction(a, b string) bool {
	return a[strings.LastIndex(a, ":")+1:] == b[strings.LastIndex(b, ":")+1:]
}

// isElsewhere reports whether two steps in one function are on different lines of it.
func (s Step) isElsewhere(other Step) bool {
	known := s.Line > 0 && other.Line > 0 && s.Text != "" && other.Text != ""
	return known && s.Text != other.Text && s.Line-s.Start != other.Line-other.Start
}

// isAlong reports whether one route is part of the other. Which helpers a stack shows, and which
// of them we know for helpers, depends on how the build was optimised.
func isAlong(a, b []Step) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	for _, step := range a {
		i := slices.IndexFunc(b, step.isFunction)
		if i < 0 {
			return false
		}
		b = b[i+1:]
	}
	return true
}
