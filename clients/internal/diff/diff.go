// Package diff reads which lines a change touches, from git or from a patch file.
package diff

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	godiff "github.com/sourcegraph/go-diff/diff"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dsssched/dsssched/shmproto/safetext"
)

const maxPatch = 256 << 20

// A Change is the files that differ, as they are afterwards.
type Change struct {
	// Base is the revision or the patch file, as the user gave it.
	Base string
	// Root is the top of git's working tree, or "" for a patch file.
	Root  string
	Files []File
	// Untracked are the files below Root that git neither knows nor ignores. They are no part of the change.
	Untracked []string
}

// A File is one that the change adds or alters.
type File struct {
	// Path lies below Root. That of a patch file may begin with one more folder, such as b/.
	Path  string
	hunks []hunk
}

// A hunk is a stretch of the new text.
type hunk struct {
	first   int      // the number of its first line
	lines   []string // the context, and what is added
	added   []int    // indexes of lines
	removed []int    // indexes of the lines before which some are removed, with none in their place
}

// Load reads a patch file, or else compares the working tree with a revision of git.
func Load(ctx context.Context, base string) (*Change, error) {
	if info, err := os.Stat(base); err != nil || info.IsDir() {
		return fromGit(ctx, base)
	}
	name := safetext.Terminal(base)
	file, err := os.Open(base)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// PowerShell saves a command's output as UTF-16.
	patch, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxPatch+1))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	} else if len(patch) > maxPatch {
		return nil, fmt.Errorf("%s is longer than %d MiB; give a patch of the source alone", name, maxPatch>>20)
	}
	change := &Change{Base: base}
	if err := change.parse(patch); err != nil {
		return nil, fmt.Errorf("%s is no unified diff (%s); write it with `git diff --no-color` or `diff -ru`",
			name, safetext.Line(err.Error()))
	}
	return change, nil
}

func (c *Change) parse(patch []byte) error {
	files, err := godiff.ParseMultiFileDiff(patch)
	if err != nil {
		return err
	}
	if len(files) == 0 && len(bytes.TrimSpace(patch)) > 0 {
		return errors.New("it names no file")
	}
	for _, f := range files {
		if f.NewName == os.DevNull || len(f.Hunks) == 0 {
			continue
		}
		file := File{Path: path.Clean(f.NewName)}
		for _, h := range f.Hunks {
			parsed, err := parseHunk(h)
			if err != nil {
				return err
			}
			file.hunks = append(file.hunks, parsed)
		}
		c.Files = append(c.Files, file)
	}
	return nil
}

func parseHunk(h *godiff.Hunk) (hunk, error) {
	parsed := hunk{first: int(h.NewStartLine)}
	if h.NewLines == 0 { // then the header names the line before
		parsed.first++
	}
	old := 0
	for line := range strings.Lines(string(h.Body)) {
		if old == int(h.OrigLines) && len(parsed.lines) == int(h.NewLines) {
			break // a mail's signature follows
		}
		at := len(parsed.lines)
		followsRemoval := len(parsed.removed) > 0 && parsed.removed[len(parsed.removed)-1] == at
		switch line[0] {
		case '-':
			old++
			if !followsRemoval {
				parsed.removed = append(parsed.removed, at)
			}
			continue
		case '+':
			parsed.added = append(parsed.added, at)
			if followsRemoval { // it takes the place of the removed lines
				parsed.removed = parsed.removed[:len(parsed.removed)-1]
			}
		default:
			old++
		}
		parsed.lines = append(parsed.lines, line[1:])
	}
	if len(parsed.lines) != int(h.NewLines) || old != int(h.OrigLines) {
		return hunk{}, fmt.Errorf("the hunk at line %d has not as many lines as its header says", h.NewStartLine)
	}
	return parsed, nil
}

// Lines returns the numbers of the lines that are added or altered, and of those before which others
// are removed. It finds each hunk in the file's present text, as patch would, and fails if one is not
// there. If the text is nil it trusts the hunks' headers.
func (f File) Lines(text []string) (changed, gaps []int, found bool) {
	for _, h := range f.hunks {
		first := h.first
		if text != nil {
			if first = h.find(text); first == 0 {
				return nil, nil, false
			}
		}
		for _, i := range h.added {
			changed = append(changed, first+i)
		}
		for _, i := range h.removed {
			gaps = append(gaps, first+i)
		}
	}
	return changed, gaps, true
}

// find returns the nearest line at which the text has the hunk, or 0.
func (h hunk) find(text []string) int {
	stated := min(max(h.first-1, 0), len(text))
	for distance := range len(text) + 1 {
		for _, at := range []int{stated + distance, stated - distance} {
			end := at + len(h.lines)
			if 0 <= at && end <= len(text) && slices.EqualFunc(h.lines, text[at:end], sameLine) {
				return at + 1
			}
		}
	}
	return 0
}

// sameLine disregards what editors and mail change: white space at the ends, and the encoding.
func sameLine(a, b string) bool { return strings.TrimSpace(ascii(a)) == strings.TrimSpace(ascii(b)) }

func ascii(text string) string {
	return strings.Map(func(r rune) rune {
		if r > '~' {
			return -1
		}
		return r
	}, text)
}

// MayBe returns how many elements at the ends of two paths agree: the file's, and one from debug
// information. It is 0 if they cannot name the same file. The build may have been made in another
// folder, or have relative names.
func (f File) MayBe(name string) (agreeing int) {
	ours, theirs := strings.Split(f.Path, "/"), strings.Split(name, "/")
	for agreeing < min(len(ours), len(theirs)) && ours[len(ours)-1-agreeing] == theirs[len(theirs)-1-agreeing] {
		agreeing++
	}
	rest := theirs[:len(theirs)-agreeing]
	usedUp := !slices.ContainsFunc(rest, func(element string) bool { return element != ".." })
	if agreeing >= len(ours)-1 || path.IsAbs(f.Path) || usedUp {
		return agreeing
	}
	return 0
}
