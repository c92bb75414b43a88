package triage

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

type digest [sha256.Size]byte

func digestOf(data []byte) digest { return sha256.Sum256(data) }

// A content is the verdict on the bytes that one or more files hold.
type content struct {
	mu sync.Mutex // held while it is run, so that a copy waits for the verdict
	verdict
}

type verdict struct {
	site     *site // where it crashes, or nil
	tries    int   // on every build
	screened bool  // it has passed as a queue entry
	timedOut bool
	unread   bool
	ending   string // how it finished, in words
}

func (s *Session) add(ctx context.Context, file Input) error {
	if !s.claim(file.Path) {
		return nil
	}
	input, err := readInput(file.Path)
	if errors.Is(err, fs.ErrNotExist) { // a fuzzer has renamed it
		s.release(file.Path)
		return nil
	}
	if err != nil {
		s.note(fmt.Sprintf("%s cannot be read: %v", safetext.Terminal(file.Path), err))
		s.record(file, digest{}, verdict{ending: "cannot be read: " + err.Error()})
		return nil
	}
	tries := map[Role]int{Crash: s.Tries, Hang: 1, Queue: 0}[file.Role]
	sum, v, err := s.judge(ctx, input, file.Path, tries)
	if err != nil {
		s.release(file.Path)
		return err
	}
	s.record(file, sum, v)
	return nil
}

// claim reports whether a path is new to the session.
func (s *Session) claim(path string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := s.seen[path]
	s.seen[path] = true
	return !seen
}

func (s *Session) release(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.seen, path)
}

// judge runs an input until it crashes, hangs, or has had its tries. With no tries it is
// screened as a queue entry. The path is "" for the reproducer of a known bug.
func (s *Session) judge(ctx context.Context, input target.Input, path string, tries int) (digest, verdict, error) {
	sum := digestOf(input.Data)
	s.mu.Lock()
	c := s.contents[sum]
	if c == nil {
		c = &content{}
		s.contents[sum] = c
	}
	s.mu.Unlock()

	c.mu.Lock()
	defer c.mu.Unlock()
	undecided := func() bool { return c.site == nil && !c.timedOut }
	if tries == 0 && c.tries == 0 && !c.screened && undecided() {
		suspects := slices.DeleteFunc(s.queueBuilds(), func(b *target.Build) bool { return b.Passes(ctx, input, s.Timeout) })
		if err := s.try(ctx, &c.verdict, suspects, input, path); err != nil {
			return sum, verdict{}, err
		}
		c.screened = true
	}
	// A hang is not tried again, since each try would cost the whole timeout. But one that
	// was only screened has yet to meet the plain build.
	for c.tries < tries && (undecided() || c.site == nil && c.tries == 0) {
		if err := s.try(ctx, &c.verdict, s.builds, input, path); err != nil {
			return sum, verdict{}, err
		}
		c.tries++
	}
	return sum, c.verdict, nil
}

// queueBuilds leaves out the plain builds, on which a queue was found, unless there are no others.
func (s *Session) queueBuilds() []*target.Build {
	sanitized := slices.DeleteFunc(slices.Clone(s.builds), func(b *target.Build) bool { return !b.Sanitized() })
	if len(sanitized) == 0 {
		return slices.Clone(s.builds)
	}
	return sanitized
}

// try runs an input once on each build, until one crashes.
func (s *Session) try(ctx context.Context, v *verdict, builds []*target.Build, input target.Input, path string) error {
	for _, build := range builds {
		result, err := build.Run(ctx, input, target.Limits{Timeout: s.Timeout})
		switch {
		case err != nil:
			return err
		case result.Crash != nil:
			v.site = s.place(example{Input: input, path: path, build: build, crash: result.Crash, time: result.Time}, v.tries > 0)
			return nil
		case result.TimedOut:
			v.timedOut = true
		default:
			v.unread = result.Unread
			v.ending = describeEnding(result)
		}
	}
	return nil
}

func describeEnding(result target.Result) string {
	switch {
	case result.Unread:
		return fmt.Sprintf("exited with status %d, without reading its input", result.Status)
	case result.Status != 0 && result.LastWords != "":
		return fmt.Sprintf("exited with status %d: %s", result.Status, result.LastWords)
	case result.Status != 0:
		return fmt.Sprintf("exited with status %d", result.Status)
	}
	return "finished"
}

func (s *Session) record(file Input, sum digest, v verdict) {
	if v.unread && file.Role == Crash && v.site == nil {
		s.note("the target has not read the input on its standard input; if it takes a file, put @@ among its arguments")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replayed++
	listed := File{Name: safetext.JSON(file.Path), SavedAs: file.Role, Fuzzer: file.Fuzzer, Tries: max(v.tries, 1), Outcome: v.ending}
	switch {
	case v.site != nil:
		v.site.count(file, sum)
	case v.timedOut:
		listed.Outcome = fmt.Sprintf("ran for more than %v", s.Timeout)
		s.hangs = append(s.hangs, listed)
	default:
		s.candidates = append(s.candidates, file)
		if file.Role != Queue {
			listed.Tries = v.tries
			s.passed = append(s.passed, listed)
		}
	}
}
