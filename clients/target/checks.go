package target

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/dsssched/dsssched/clients/binary"
	"github.com/dsssched/dsssched/clients/source"
	"github.com/dsssched/dsssched/clients/target/crash"
)

// This file says which faults a build could show. A run that passes is no evidence of any other.

// Sanitized reports whether the build has a sanitizer's runtime, or UBSan's checks as traps.
func (b *Build) Sanitized() bool {
	if b.Program.IsLibFuzzer() && b.Program.Runtime == binary.UBSan { // which clang links in even without checks
		return b.Detects(crash.UndefinedSanitizer)
	}
	return b.Program.Runtime != "" || b.Program.Traps
}

// noteStarted looks at the programs that a wrapper has started, each once.
func (b *Build) noteStarted(paths []string) {
	for _, path := range paths {
		if _, known := b.wrapped.Load(path); !known {
			program, _ := binary.Inspect(path) // one that is gone has no sanitizer
			b.wrapped.Store(path, program)
		}
	}
}

// mayRun reports whether the program, or one that it has started, passes a test. Until a script has
// been seen to start anything, the answer is yes.
func (b *Build) mayRun(isSuch func(binary.Program) bool) bool {
	isUnknown := b.Program.Script
	for _, program := range b.wrapped.Range {
		if isSuch(program.(binary.Program)) {
			return true
		}
		isUnknown = false
	}
	return isUnknown || isSuch(b.Program)
}

func (b *Build) mayHaveRuntime() bool {
	return b.mayRun(func(p binary.Program) bool { return p.Runtime != "" })
}

// Detects reports whether the build could give a report of this sanitizer. Behind a wrapper, the
// answer is sure only after a run.
func (b *Build) Detects(sanitizer string) bool {
	has := func(runtime binary.Runtime) bool {
		return b.mayRun(func(p binary.Program) bool { return p.Runtime == runtime })
	}
	switch sanitizer {
	case crash.AddressSanitizer:
		return has(binary.ASan)
	case crash.MemorySanitizer:
		return has(binary.MSan)
	case crash.ThreadSanitizer:
		return has(binary.TSan)
	case crash.LeakSanitizer:
		isWanted := b.sanitizers.MayFindLeaks() && !b.target.Flags.IgnoreLeaks
		return isWanted && (has(binary.ASan) || has(binary.LSan)) && !b.LeakSearchFailed()
	case crash.UndefinedSanitizer:
		return b.mayRun(func(p binary.Program) bool {
			if p.Path == b.Program.Path {
				return p.Traps || b.checksUndefined()
			}
			return p.Traps || p.Runtime != ""
		})
	}
	return true
}

// hasUndefinedChecks looks for calls of UBSan's handlers, since clang's other sanitizers bring
// those along unused. Only the handlers of CFI call one another.
func (b *Build) hasUndefinedChecks() bool {
	isHandler := func(name string) bool {
		return strings.HasPrefix(name, "__ubsan_handle_") && !strings.HasPrefix(name, "__ubsan_handle_cfi_")
	}
	return slices.ContainsFunc(b.files(), func(path string) bool {
		file, err := binary.Open(path)
		if err != nil {
			return false
		}
		defer file.Close()
		return file.Calls(isHandler)
	})
}

// LeakSearchFailed reports whether the build should have been searched for leaks, and could not be.
func (b *Build) LeakSearchFailed() bool { return b.leaksFailed.Load() }

// UncheckedFile returns the path of the source file with this base name, if the build has code of it
// and none of that calls one of the checks. The first answer takes seconds in a large build.
func (b *Build) UncheckedFile(name string, checks *regexp.Regexp) string {
	answer, _ := b.uncheckedFiles.LoadOrStore([2]string{name, checks.String()},
		sync.OnceValue(func() string { return b.findUnchecked(name, checks) }))
	return answer.(func() string)()
}

func (b *Build) findUnchecked(name string, checks *regexp.Regexp) (found string) {
	for _, file := range b.files() {
		module, err := source.Open(file, b.DebugFolders()...)
		if err != nil {
			continue // it shows nothing either way
		}
		path, calls := module.CallsFrom(name, checks.MatchString)
		module.Close()
		if calls {
			return ""
		}
		found = cmp.Or(found, path)
	}
	return found
}
