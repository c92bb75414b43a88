package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/binary"
	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/shmproto/places"
	"github.com/dsssched/dsssched/shmproto/status"
)

// A build is one executable of the target.
type build struct {
	name         string // of its first fuzzer, of its pinned copy and of its folder of seeds
	role         status.Role
	target       *target.Build
	instrumented bool
	isLibFuzzer  bool

	tracer *corpus.Tracer // set when the campaign starts
	// Once the seeds have been run: the time of the slowest, and what a fuzzer's dry run should take.
	slowest, dryRun time.Duration
}

// program is the executable as the user named it.
func (b *build) program() string { return b.target.Command[0] }

// builds are all the executables of a campaign.
type builds struct {
	plain                *build
	cmpLog               *build // nil if there is none
	variants, sanitizers []*build
	all                  []*build // the plain one first
}

// openBuilds refuses what could not play its role, without running anything.
func openBuilds(o *Options, memoryLimit int64, note func(string)) (_ *builds, err error) {
	bs := &builds{}
	open := func(role status.Role, name, program string) *build {
		if err != nil {
			return nil
		}
		b := &build{name: name, role: role}
		b.target, err = target.Open(target.Settings{
			Command:      slices.Concat([]string{program}, o.Target[1:]),
			Env:          o.targetEnv,
			MemoryLimit:  triage.DefaultMemoryLimit,
			AddressSpace: memoryLimit,
			Note:         note,
		})
		if err == nil {
			b.instrumented, b.isLibFuzzer = b.target.Instrumented(), b.target.Program.IsLibFuzzer()
			bs.all = append(bs.all, b)
			err = b.checkRole()
		}
		if err != nil && role != status.Plain {
			err = fmt.Errorf("--%s: %w", role, err)
		}
		return b
	}
	bs.plain = open(status.Plain, mainFuzzer, o.Target[0])
	if o.CmpLog != "" {
		bs.cmpLog = open(status.CmpLog, "cmplog", o.CmpLog)
	}
	for i, program := range o.Variants {
		bs.variants = append(bs.variants, open(status.Variant, fmt.Sprint("variant", i+1), program))
	}
	for i, program := range o.Sanitizers {
		bs.sanitizers = append(bs.sanitizers, open(status.Sanitizer, fmt.Sprint("sanitizer", i+1), program))
	}
	if err != nil {
		bs.close()
		return nil, err
	}
	return bs, nil
}

func (b *build) checkRole() error {
	switch program := b.target.Program; {
	case program.Script:
		return nil
	case b.role != status.Sanitizer && program.IsLibFuzzer() && program.Obstacle != "":
		return fmt.Errorf("%s %s", b.program(), program.Obstacle)
	case b.role == status.Sanitizer && !b.target.Sanitized():
		return fmt.Errorf("%s has no sanitizer in it; build it with AFL_USE_ASAN=1", b.program())
	case b.role != status.Sanitizer && !program.Instrumented && !program.IsLibFuzzer():
		return fmt.Errorf("%s is not instrumented; rebuild it with afl-clang-fast or another of AFL's compilers",
			b.program())
	}
	return nil
}

func (bs *builds) close() {
	for _, b := range bs.all {
		b.target.Close()
	}
}

// pin copies the builds into a folder, in place of those of the last run, so that a rebuild
// during the campaign changes nothing.
func (bs *builds) pin(folder string) error {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	for _, b := range bs.all {
		if err := b.target.Pin(filepath.Join(folder, b.name)); err != nil {
			return fmt.Errorf("copying %s to %s: %w", b.program(), folder, err)
		}
	}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if !slices.ContainsFunc(bs.all, func(b *build) bool { return b.name == entry.Name() }) {
			_ = os.RemoveAll(filepath.Join(folder, entry.Name())) // it costs only space
		}
	}
	return err
}

// describe returns the builds as summary.json has them.
func (bs *builds) describe(output outputFolder) (described []status.Build, err error) {
	for _, b := range bs.all {
		d := status.Build{Role: b.role, Command: b.target.Command}
		if d.ID, err = binary.Digest(b.target.Path()); err != nil {
			return nil, err
		}
		pinned, _ := filepath.Rel(places.Real(string(output)), places.Real(b.target.Path()))
		if filepath.IsLocal(pinned) {
			d.Pinned = pinned
		}
		described = append(described, d)
	}
	return described, nil
}

// anySanitized reports whether a replay may notice what a fuzzer's run did not. Even a build
// that is being fuzzed may, since fuzzers turn the search for leaks off.
func (bs *builds) anySanitized() bool {
	return len(bs.sanitizers) > 0 || slices.ContainsFunc(bs.all, func(b *build) bool { return b.target.Sanitized() })
}
