package forkserver

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	asanOptions  = "ASAN_OPTIONS"
	lsanOptions  = "LSAN_OPTIONS"
	msanOptions  = "MSAN_OPTIONS"
	tsanOptions  = "TSAN_OPTIONS"
	ubsanOptions = "UBSAN_OPTIONS"

	// leakExit is the status with which AFL++'s __AFL_LEAK_CHECK exits.
	leakExit = 23
)

// allOptions is in the order in which a runtime that reads several of them does so.
var allOptions = []string{asanOptions, msanOptions, tsanOptions, lsanOptions, ubsanOptions}

// sanitizerDefaults make a report end the process at once, in a way that shows,
// and leave out the work that only serves a human reader.
const sanitizerDefaults = "abort_on_error=1:halt_on_error=1:exitcode=86:symbolize=0:allocator_may_return_null=1:" +
	"handle_segv=0:handle_sigbus=0:handle_abort=0:handle_sigfpe=0:handle_sigill=0"

// A sanitizer is the runtime in a target, known by the variables that it reads.
// They share most flags, and the last value of a flag counts.
type sanitizer struct{ reads []string }

func findSanitizer(has func(marker string) bool) sanitizer {
	switch {
	case has("__asan_init"):
		return sanitizer{reads: []string{asanOptions, lsanOptions, ubsanOptions}}
	case has("__msan_init"):
		return sanitizer{reads: []string{msanOptions, ubsanOptions}}
	case has("__tsan_init"):
		return sanitizer{reads: []string{tsanOptions, ubsanOptions}}
	case has("__lsan_init") || has("liblsan.so"):
		return sanitizer{reads: []string{lsanOptions, ubsanOptions}}
	case has("__ubsan_handle_"):
		return sanitizer{reads: []string{ubsanOptions}}
	}
	return sanitizer{}
}

// reservesAddressSpace reports whether the runtime maps terabytes at its start.
func (s sanitizer) reservesAddressSpace() bool { return len(s.reads) > 1 }

// configure puts defaults ahead of the user's flags in each variable, and returns
// the exit statuses that then stand for a report.
func (s sanitizer) configure(env environment, callers []string) (crashExits []int) {
	reads := s.reads
	if len(reads) == 0 { // behind a wrapper, or in a preloaded library, there may be any runtime
		reads = allOptions
	}
	users := flags{}
	for _, name := range reads {
		users.parse(env[name])
	}
	defaults := flags{}
	defaults.parse(sanitizerDefaults)
	if slices.Contains(reads, asanOptions) {
		defaults.parse("detect_leaks=0:detect_odr_violation=0")
	}
	defaults.parse(strings.Join(callers, ":"))
	checksLeaks := slices.Contains(reads, lsanOptions) && defaults.with(users).isOn("detect_leaks")
	// Recording where each block was allocated is slow, but a leak without it goes unreported.
	if _, chosen := defaults["malloc_context_size"]; !chosen && !checksLeaks {
		defaults["malloc_context_size"] = "0"
	}

	earlier := flags{}
	for _, name := range allOptions {
		own := env[name]
		if !slices.Contains(reads, name) {
			env[name] = defaults.before(own)
			continue
		}
		env[name] = defaults.sparing(earlier).before(own)
		earlier.parse(own)
	}
	if len(s.reads) == 0 {
		return nil
	}
	if checksLeaks {
		crashExits = append(crashExits, leakExit)
	}
	effective := defaults.with(users)
	// These two runtimes can go on after a report, and then tell of it in their exit status.
	reportsAtExit := (reads[0] == msanOptions || reads[0] == tsanOptions) && !effective.isOn("halt_on_error")
	status, _ := strconv.Atoi(effective["exitcode"])
	if status != 0 && (reportsAtExit || !effective.isOn("abort_on_error") || users.includesFile()) {
		crashExits = append(crashExits, status&0xff)
	}
	return crashExits
}

// flags maps the names of a sanitizer's flags to their values.
type flags map[string]string

var flagSetting = regexp.MustCompile(`(\w+)=(?:'([^']*)'|"([^"]*)"|([^\s:,]*))`)

func (f flags) parse(options string) {
	for _, match := range flagSetting.FindAllStringSubmatch(options, -1) {
		name := match[1]
		if name == "exit_code" { // MemorySanitizer's old spelling
			name = "exitcode"
		}
		f[name] = match[2] + match[3] + match[4]
	}
}

func (f flags) with(later flags) flags {
	merged := maps.Clone(f)
	maps.Copy(merged, later)
	return merged
}

// isOn takes a flag that is not named to be on, as each one that is asked about is.
func (f flags) isOn(name string) bool { return !slices.Contains([]string{"0", "no", "false"}, f[name]) }

func (f flags) includesFile() bool { return f["include"] != "" || f["include_if_exists"] != "" }

// sparing returns the defaults that cannot undo what the user set in a variable that
// is read earlier. A file of flags may set anything. Each runtime has its own halt_on_error.
func (f flags) sparing(earlier flags) flags {
	spared := maps.Clone(f)
	maps.DeleteFunc(spared, func(name, _ string) bool {
		_, set := earlier[name]
		return name != "halt_on_error" && (set || earlier.includesFile())
	})
	return spared
}

// before returns the value of a variable that holds these flags and then the user's.
func (f flags) before(users string) string {
	var settings []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		value := f[name]
		if strings.ContainsAny(value, " \t\n:,") {
			value = `"` + value + `"`
		}
		settings = append(settings, name+"="+value)
	}
	return strings.TrimSuffix(strings.Join(append(settings, users), ":"), ":")
}
