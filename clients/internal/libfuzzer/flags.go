package libfuzzer

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Flags is what a binary's arguments say. The zero value is that of any other program.
type Flags struct {
	MaxLength   int    // 0 if it is not given
	Dictionary  string // "" likewise
	RSSLimit    int    // in MiB; 0 is none
	IgnoreLeaks bool
	// Notes has a sentence for each flag that has no effect.
	Notes []string

	mallocLimit int
}

// lastFlag leaves the arguments after it to the harness.
const lastFlag = "-ignore_remaining_args=1"

// modes would have the binary do something else than run the inputs that it is given.
var modes = []string{
	"runs", "max_total_time", "jobs", "workers", "fork", "merge", "set_cover_merge", "merge_inner", "minimize_crash",
	"cleanse_crash", "collect_data_flow", "analyze_dict", "help",
}

// ParseFlags reads the arguments that follow the program's name. The placeholder stands for the input.
func ParseFlags(args []string, placeholder string) (Flags, error) {
	f := Flags{RSSLimit: 2048}
	detectLeaks := 1
	numbers := map[string]*int{
		"max_len": &f.MaxLength, "detect_leaks": &detectLeaks,
		"rss_limit_mb": &f.RSSLimit, "malloc_limit_mb": &f.mallocLimit,
	}
	for _, arg := range args[:end(args)] {
		name, value, _ := strings.Cut(strings.TrimPrefix(arg, "-"), "=")
		switch {
		case arg == placeholder, strings.HasPrefix(arg, "--"), name == "close_fd_mask": // libFuzzer passes over "--"
		case !strings.HasPrefix(arg, "-"):
			return f, fmt.Errorf("libFuzzer would take %q for a corpus or an input; give those to dsssched, and put "+
				"the harness's own arguments after %s", arg, lastFlag)
		case slices.Contains(modes, name):
			return f, fmt.Errorf("%q would have libFuzzer run by itself; leave it out, and use dsssched's own options",
				arg)
		case numbers[name] != nil:
			n, err := strconv.ParseUint(value, 10, 31)
			if err != nil {
				return f, fmt.Errorf("%q must have a whole number, as in -%s=1024", arg, name)
			}
			*numbers[name] = int(n)
		case name == "dict":
			f.Dictionary = value
		case name == "timeout":
			f.Notes = append(f.Notes, "libFuzzer's -timeout is ignored while fuzzing; use --timeout, or dssfuzz's -t")
		default:
			f.Notes = append(f.Notes, fmt.Sprintf("%q reaches the harness, but has no effect on fuzzing", arg))
		}
	}
	f.IgnoreLeaks = detectLeaks == 0
	if f.mallocLimit == 0 {
		f.mallocLimit = f.RSSLimit
	}
	return f, nil
}

// Insert adds words to a command, after all that libFuzzer reads of it.
func Insert(args []string, words ...string) []string {
	return slices.Concat(args[:end(args)], words, args[end(args):])
}

func end(args []string) int {
	if i := slices.Index(args, lastFlag); i >= 0 {
		return i
	}
	return len(args)
}
