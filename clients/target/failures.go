package target

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var (
	sanitizerFailure = regexp.MustCompile(`LeakSanitizer has encountered a fatal error|` +
		`ReserveShadowMemoryRange failed|` +
		`Shadow memory range interleaves|ASan runtime does not come first|Sanitizer: ERROR: expected '='.*|` +
		`ERROR: Invalid value for \w+ option.*|Sanitizer: failed to (read|parse) suppressions.*|` +
		`Failed to read options from.*|FATAL: \w+Sanitizer: unexpected memory mapping`)
	loaderFailure = regexp.MustCompile(`.*(error while loading shared libraries|symbol lookup error|: not found|` +
		`command not found|version .* not found \(required by).*`)

	errNoLeakCheck = errors.New("the search for leaks has failed; set ASAN_OPTIONS=detect_leaks=0")
)

// checkStart returns an error if a run says nothing about its input, because the build cannot
// start. To go on would be to call every known bug fixed.
func (b *Build) checkStart(ended *ending) error {
	status := ended.status.ExitStatus()
	if status == 0 {
		return nil
	}
	const notFoundStatus = 127
	switch failure := sanitizerFailure.FindString(ended.stderr + ended.log); {
	case strings.HasPrefix(failure, "LeakSanitizer"):
		return errNoLeakCheck
	case failure != "":
		return fmt.Errorf("the sanitizer of %s cannot start (%q); check ASAN_OPTIONS and its like, AFL_PRELOAD and "+
			"`ulimit -v`", b.Name(), failure)
	case (status == notFoundStatus || (status == 1 && !ended.read)) && loaderFailure.MatchString(ended.stderr):
		return fmt.Errorf("target %s cannot start (%q); check its libraries and LD_LIBRARY_PATH",
			b.Name(), loaderFailure.FindString(ended.stderr))
	}
	return nil
}
