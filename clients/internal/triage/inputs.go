package triage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/shmproto/places"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// A Role is what an input is expected to do.
type Role string

// The roles. Any of them counts toward a bug if it crashes.
const (
	Crash Role = "crash" // tried several times, and listed if it never crashes
	Hang  Role = "hang"  // tried once, and listed whether it hangs or not
	Queue Role = "queue" // tried once, on the builds with a sanitizer if there are any
)

var roles = map[afl.Kind]Role{afl.Crashes: Crash, afl.Hangs: Hang, afl.Queue: Queue}

// An Input is a file to replay.
type Input struct {
	Path   string
	Role   Role
	Fuzzer string // that saved it, or ""
	Found  time.Time
	// Crashed is set if a fork server has seen it crash. It is then treated as one that a fuzzer has saved.
	Crashed bool

	named        bool  // it is in a queue that Find was given by name
	addressSpace int64 // its fuzzer's -m, or 0
}

// compare orders inputs by the time at which they were found.
func (i Input) compare(other Input) int {
	return cmp.Or(i.Found.Compare(other.Found), cmp.Compare(i.Path, other.Path))
}

// isSavedCrash reports whether a fuzzer saw the input crash. AFL's name for one says so in any folder.
func (i Input) isSavedCrash() bool {
	return i.Role == Crash && (i.Crashed || i.Fuzzer != "" || afl.ParseName(filepath.Base(i.Path)).Signal != 0)
}

// Find lists the inputs at each path: an output folder, one fuzzer's folder, its crashes, hangs
// or queue, any other folder, or a file. The files of the last two count as crashes. If only a
// fuzzer's crashes or hangs are named, its queue comes with them.
func Find(paths []string, note func(string)) ([]Input, error) {
	var inputs []Input
	listed := map[string]int{} // the paths may overlap
	for _, path := range paths {
		found, err := find(path, note)
		if err != nil {
			return nil, fmt.Errorf("--inputs %s: %w", safetext.Terminal(path), withoutPath(err))
		}
		for _, input := range found {
			absolute, _ := filepath.Abs(input.Path)
			if i, twice := listed[absolute]; twice {
				inputs[i].named = inputs[i].named || input.named
				continue
			}
			listed[absolute] = len(inputs)
			inputs = append(inputs, input)
		}
	}
	return inputs, nil
}

func find(path string, note func(string)) ([]Input, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.IsDir():
		return []Input{plainInput(path)}, nil
	}
	if instance, kind, owned := afl.Owner(path); owned {
		return findBelow(path, instance, kind)
	}
	var inputs []Input
	instances := afl.Instances(path)
	for _, instance := range instances {
		found, err := findSaved(instance, afl.Crashes, afl.Hangs, afl.Queue)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, found...)
	}
	if len(instances) > 0 {
		return inputs, nil
	}
	files, err := afl.ListInputs(path, func(skipped afl.Input, reason string) {
		note(safetext.Terminal(skipped.Path) + " " + reason + ", and is left out")
	})
	for _, file := range files {
		inputs = append(inputs, plainInput(file.Path))
	}
	return inputs, err
}

// findBelow lists one of a fuzzer's folders, and its queue.
func findBelow(folder string, instance afl.Instance, kind afl.Kind) ([]Input, error) {
	inputs, err := findSaved(instance, kind)
	if err != nil || kind == afl.Queue {
		for i := range inputs {
			inputs[i].named = true
		}
		return inputs, err
	}
	resolved := places.Real(folder)
	inputs = slices.DeleteFunc(inputs, func(input Input) bool { return filepath.Dir(input.Path) != resolved })
	queue, err := findSaved(instance, afl.Queue)
	return append(inputs, queue...), err
}

var memoryFlag = regexp.MustCompile(` -m ?(\S+)`)

func findSaved(instance afl.Instance, kinds ...afl.Kind) ([]Input, error) {
	stats, _ := instance.Stats() // without them the files' own times serve
	var limit afl.Megabytes
	flags, _, _ := strings.Cut(stats["command_line"], " -- ")
	if found := memoryFlag.FindStringSubmatch(flags); found != nil {
		_ = limit.Set(found[1]) // the fuzzer has taken it
	}
	var inputs []Input
	for _, kind := range kinds {
		entries, err := instance.Entries(kind)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			inputs = append(inputs, Input{
				Path: entry.Path, Role: roles[kind], Fuzzer: entry.Instance, Found: entry.Found(stats),
				addressSpace: int64(limit),
			})
		}
	}
	return inputs, nil
}

func plainInput(path string) Input {
	input := Input{Path: path, Role: Crash}
	if info, err := os.Stat(path); err == nil {
		input.Found = info.ModTime()
	}
	return input
}

var extension = regexp.MustCompile(`\.[A-Za-z0-9]{1,8}$`)

func readInput(path string) (target.Input, error) {
	data, err := afl.ReadInput(path, target.MaxInput)
	return target.Input{Data: data, Extension: extensionOf(path)}, err
}

// extensionOf leaves out the end of a seed's name that AFL has put into a name of its own,
// because the fuzzer did not give the target that extension either.
func extensionOf(path string) string {
	if afl.ParseName(filepath.Base(path)).Original != "" {
		return ""
	}
	return extension.FindString(path)
}

func withoutPath(err error) error {
	if failed, is := errors.AsType[*fs.PathError](err); is {
		return failed.Err
	}
	return err
}
