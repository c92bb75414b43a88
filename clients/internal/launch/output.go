package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/internal/triage/report"
	"github.com/dsssched/dsssched/shmproto/places"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
)

// An outputFolder is --output. Beside the fuzzers' folders it holds those that the methods
// name. AFL's sync and its tools pass over a name with a dot.
type outputFolder string

func (o outputFolder) path(elements ...string) string {
	return filepath.Join(append([]string{string(o)}, elements...)...)
}

func (o outputFolder) report() string { return o.path("report") }
func (o outputFolder) logs() string   { return o.path("logs") }
func (o outputFolder) builds() string { return o.path(places.BuildsInOutput) }
func (o outputFolder) seeds() string  { return o.path(".seeds") }

func (o outputFolder) seedsOf(b *build) string  { return filepath.Join(o.seeds(), b.name) }
func (o outputFolder) logOf(name string) string { return filepath.Join(o.logs(), name+".log") }
func (o outputFolder) dictionary() string       { return filepath.Join(o.seeds(), "dictionary") }

func (o outputFolder) fuzzer(name string) afl.Instance {
	return afl.Instance{Name: name, Folder: o.path(name)}
}

// fuzzers returns every folder that may hold a fuzzer's files. One that has nothing but
// crashes left, as after a clean-up, is among them.
func (o outputFolder) fuzzers() (all []afl.Instance) {
	entries, _ := os.ReadDir(string(o)) // a folder that cannot be read shows no fuzzer
	for _, entry := range entries {
		if !entry.Type().IsRegular() && !strings.HasPrefix(entry.Name(), ".") {
			all = append(all, o.fuzzer(entry.Name()))
		}
	}
	return all
}

// previous returns the report that an earlier run has left, or nil.
func (o outputFolder) previous(say func(string)) *triage.Known {
	previous, err := triage.ReadKnown(filepath.Join(o.report(), report.JSONName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		say(fmt.Sprint("warning: the bugs are sorted anew, for lack of the earlier report: ", err))
	}
	return previous
}

// claim makes the folder, and keeps a second campaign out of it until release is called.
func (o outputFolder) claim() (release func(), err error) {
	if fuzzers := afl.Instances(string(o)); len(fuzzers) == 1 && fuzzers[0].Folder == string(o) {
		return nil, fmt.Errorf("--output %s is the folder of a single fuzzer; name the one above it", o)
	}
	if err := os.MkdirAll(o.logs(), 0o755); err != nil {
		return nil, fmt.Errorf("--output: %w", err)
	}
	lock := folderLock(o.logs())
	// A file system without locks gives an error. It protects nobody, which is no reason to refuse it.
	if locked, err := lock.TryLock(); !locked && err == nil {
		return nil, fmt.Errorf("another `dsssched fuzz` is at work in %s; stop it, or choose another --output", o)
	}
	// An afl-fuzz that is killed while it chooses a core leaves this, and the next waits for ever.
	_ = os.Remove(o.path(".affinity_lock"))
	_ = os.Remove(o.mainMark())
	return func() { _ = lock.Close() }, nil
}

func (o outputFolder) mainMark() string { return filepath.Join(o.logs(), "is_main_node") }

// feignMain spares a lone afl-fuzz the second that it sleeps at its start if no folder has a main
// fuzzer's mark. It would sync from no other folder meanwhile, so the mark goes soon, or when undo is called.
func (o outputFolder) feignMain() (undo func()) {
	undo = func() { _ = os.Remove(o.mainMark()) }
	isOther := func(i afl.Instance) bool { return i.Name != mainFuzzer }
	if !slices.ContainsFunc(afl.Instances(string(o)), isOther) && os.WriteFile(o.mainMark(), nil, 0o600) == nil {
		time.AfterFunc(time.Second, undo)
	}
	return undo
}

// folderLock is the lock that afl-fuzz and dssfuzz hold on their own folders.
func folderLock(folder string) *flock.Flock { return flock.New(folder, flock.SetFlag(os.O_RDONLY)) }

// setAside gives a folder a name with the date, as a resuming afl-fuzz does, and returns it.
func setAside(folder string) (string, error) {
	for date := time.Now(); ; date = date.Add(time.Second) {
		name := folder + date.Format(".2006-01-02-150405")
		if _, err := os.Lstat(name); err != nil {
			return name, os.Rename(folder, name)
		}
	}
}

// lastRun returns the summary of the run before this one, or nil, and whether both are of one
// harness. Two harnesses must not share a folder: each would take the other's queue
// into its corpus, and the other's bugs for fixed. A new program on the old corpus may be the
// same harness under a new name, and is let in.
func (o outputFolder) lastRun(now *status.Summary) (before *status.Summary, isSame bool, err error) {
	before, err = status.ReadSummary(string(o))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, true, nil
	case err != nil:
		return nil, false, err
	case before.Targets != "":
		return nil, false, fmt.Errorf("%s holds a campaign of the harnesses in %s; "+
			"give this one an --output of its own", o, before.Targets)
	case isSameHarness(before, now):
		return before, true, nil
	case before.Corpus == now.Corpus || within(before.Folder, before.Corpus) == within(now.Folder, now.Corpus),
		len(afl.Instances(string(o))) == 0: // it never fuzzed
		return before, false, nil
	}
	return nil, false, fmt.Errorf("%s holds a campaign of `%s` on %s; give this harness an --output of its own. "+
		"If it is the same harness, delete %s first",
		o, safetext.Command(before.Builds[0].Command...), before.Corpus, o.path(status.SummaryFile))
}

// isSameHarness reports whether the target is one of the earlier builds, or a rebuild of one.
func isSameHarness(before, now *status.Summary) bool {
	target := now.Builds[0]
	return slices.ContainsFunc(before.Builds, func(old status.Build) bool {
		oldPath := within(before.Folder, old.Command[0])
		_, err := os.Stat(oldPath)
		hasMoved := err != nil && filepath.Base(oldPath) == filepath.Base(target.Command[0])
		isSameProgram := old.ID == target.ID || old.Command[0] == target.Command[0] || hasMoved ||
			oldPath == within(now.Folder, target.Command[0])
		return isSameProgram && slices.Equal(old.Command[1:], target.Command[1:])
	})
}

// within resolves a path that may be relative to a folder.
func within(folder, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(folder, path)
	}
	return places.Real(path)
}
