package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/target"
)

// probes stand in for a corpus of which no file suits a build, and show whether it reads its input.
var probes = []string{"0000000000000000\n", "\n", "\xff any text\n"}

// dryRunRepeats is how often afl-fuzz runs each seed before it begins to fuzz.
const dryRunRepeats = 8

// A seeder gives each build a folder of the corpus's files that it survives, as copies named
// by their hash. Given the corpus itself, afl-fuzz would refuse to start over one file that
// hangs, pass over symbolic links, and under -N trim the user's files through its hard links.
type seeder struct {
	plan *plan
	say  func(string)

	more  []string // the paths of seeds that lie outside the corpus
	paths []string // of those, and of the corpus's files
	// failing has the files on which some build crashes or hangs.
	failing map[string]triage.Role
	// unrun has the files that some build has not run whole, for their length or for lack of time.
	unrun map[string]bool
	// seeds has the files that each build survives, until they are written.
	seeds map[*build][]corpus.File
	// copies has the files of the corpus that a fuzzer is given.
	copies corpus.Copies
	// plainVaries is set if two inputs differ in their coverage on the plain build.
	plainVaries bool
}

func newSeeder(p *plan, say func(string)) *seeder {
	return &seeder{
		plan: p, say: say, failing: map[string]triage.Role{}, unrun: map[string]bool{},
		seeds: map[*build][]corpus.File{}, copies: corpus.Copies{},
	}
}

// run tries the corpus on the builds. After an error, what it has learnt of the corpus still holds: a build
// that crashes on everything has a bug to report.
func (s *seeder) run(ctx context.Context) (err error) {
	folder, output := s.plan.options.Corpus, s.plan.output
	// Made now, so that a folder that cannot be made is not found out after hours.
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return fmt.Errorf("--corpus: %w", err)
	}
	if isReadOnly(folder) {
		s.say(fmt.Sprintf("warning: %s is read-only, so it is neither added to nor pruned; the finds stay in %s",
			folder, output))
	}
	if s.paths, err = corpus.Files(folder, s.say); err != nil {
		return fmt.Errorf("--corpus: %w", err)
	}
	s.paths = append(s.paths, s.more...)
	traced := s.plan.tracedBuilds()
	isOfABuild := func(name string) bool {
		return slices.ContainsFunc(traced, func(b *build) bool { return b.name == name })
	}
	if err := clearFolder(output.seeds(), isOfABuild); err != nil {
		return err
	}
	if err := s.plan.dictionary.write(output.dictionary()); err != nil {
		return err
	}
	for _, b := range traced {
		if err := s.seed(ctx, b, seedingShare/float64(len(traced))); err != nil {
			return err
		}
	}
	return s.checkReading(ctx)
}

// clearFolder makes a folder, or removes from it all that is not to stay.
func clearFolder(folder string, stays func(name string) bool) error {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if err == nil && !stays(entry.Name()) {
			err = os.RemoveAll(filepath.Join(folder, entry.Name()))
		}
	}
	return err
}

func isReadOnly(folder string) bool {
	err := unix.Access(folder, unix.W_OK)
	return errors.Is(err, unix.EACCES) || errors.Is(err, unix.EROFS)
}

// seed finds one build's seeds. The corpus may take the given share of the time that is left.
func (s *seeder) seed(ctx context.Context, b *build, share float64) error {
	probed, err := s.traceContents(ctx, b, probes)
	if err != nil {
		return err
	}
	tracing, cancel := s.plan.deadline.Share(ctx, share)
	defer cancel()
	files, err := b.tracer.Trace(tracing, s.paths)
	if err != nil && (ctx.Err() != nil || tracing.Err() == nil) {
		return err
	}
	starts, err := s.traceContents(ctx, b, s.sort(b, files))
	if err != nil {
		return err
	}
	seeds := slices.DeleteFunc(slices.Concat(files, starts), isUnfit)
	if b == s.plan.builds.plain {
		s.plainVaries = slices.ContainsFunc(slices.Concat(files, probed), func(f corpus.File) bool {
			return f.Err == nil && !slices.Equal(f.Trace, probed[0].Trace)
		})
	}
	if len(seeds) == 0 {
		if seeds, err = s.standIn(b, probed); err != nil {
			return err
		}
	}
	s.seeds[b] = seeds
	return nil
}

// isUnfit is true of what no fuzzer can start from. afl-fuzz takes no empty seed.
func isUnfit(f corpus.File) bool {
	return f.Err != nil || f.Outcome != forkserver.Finished || f.Length == 0
}

// traceContents runs inputs that are no files of the corpus.
func (s *seeder) traceContents(ctx context.Context, b *build, contents []string) ([]corpus.File, error) {
	var paths []string
	for _, content := range contents {
		path := filepath.Join(s.plan.output.seeds(), afl.HashName([]byte(content)))
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return b.tracer.Trace(ctx, paths)
}

// sort records and tells which files are not fuzzed on a build. Of those that are too long for
// a fuzzer it returns the starts.
func (s *seeder) sort(b *build, files []corpus.File) (starts []string) {
	var crashes, hangs, late int
	for _, f := range files {
		_, isLong := errors.AsType[*afl.SizeError](f.Err)
		switch {
		case isLong:
			s.unrun[f.Path] = true
			s.say(fmt.Sprintf("%s is over 1 MiB, so only its start is fuzzed", f.Path))
			starts = append(starts, readStart(f.Path))
		case errors.Is(f.Err, context.DeadlineExceeded):
			s.unrun[f.Path] = true
			late++
		case f.Err != nil:
			s.say(fmt.Sprintf("warning: %s is not fuzzed: %v", f.Path, f.Err))
		case f.Outcome == forkserver.Crashed:
			s.failing[f.Path] = triage.Crash
			crashes++
		case f.Outcome == forkserver.TimedOut:
			s.failing[f.Path] = cmp.Or(s.failing[f.Path], triage.Hang)
			hangs++
		}
	}
	tell := func(count int, what string) {
		if count > 0 {
			s.say(fmt.Sprintf("%s %s %s of %s; such files stay and go to triage, but are not fuzzed on that build",
				b.program(), what, english.Plural(count, "file", ""), s.plan.options.Corpus))
		}
	}
	tell(crashes, "crashes on")
	tell(hangs, fmt.Sprintf("needs over %v (see --timeout) for", s.plan.hangTime()))
	tell(late, "had no time (see --deadline) for")
	return starts
}

// readStart returns as much of a file as a fuzzer would use. Triage names one that cannot be read.
func readStart(path string) string {
	var start strings.Builder
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		_, _ = io.CopyN(&start, file, forkserver.MaxInput)
	}
	return start.String()
}

func (s *seeder) standIn(b *build, probed []corpus.File) ([]corpus.File, error) {
	folder := s.plan.options.Corpus
	first := slices.IndexFunc(probed, func(f corpus.File) bool { return !isUnfit(f) })
	if first < 0 {
		return nil, fmt.Errorf("%s %v even on a line of text, so there is nothing to start from; check its arguments, "+
			"put an input that it survives in %s, or raise --timeout", b.program(), probed[0].Outcome, folder)
	}
	lack := folder + " has no inputs yet, so fuzzing"
	if len(s.paths) > 0 {
		lack = fmt.Sprintf("no file of %s suits %s, so it", folder, b.program())
	}
	s.say(lack + " starts from a line of text; one small valid input would take it much further")
	return probed[first : first+1], nil
}

// write fills the folders. A dry run on thousands of seeds takes long, so a campaign that has
// little time, or a change to reach by the preferred edges, starts from fewer.
func (s *seeder) write(preferred map[uint32]float32) error {
	isPreferred := func(edge uint32) bool { return preferred[edge] > 0 }
	nearChange := map[corpus.Digest]bool{}
	for _, seed := range s.seeds[s.plan.builds.plain] {
		if len(preferred) > 0 && slices.ContainsFunc(seed.Edges(), isPreferred) {
			nearChange[seed.Digest] = true
		}
	}
	fits := func(seeds []corpus.File) bool {
		dryRun := dryRunRepeats * totalTime(seeds)
		return s.plan.deadline.Limit(dryRun, dryRunShare) == dryRun
	}
	for _, b := range s.plan.tracedBuilds() {
		all := s.seeds[b]
		seeds, reason := all, "those near the change, and enough others to reach every edge"
		if len(nearChange) > 0 {
			seeds = withEveryEdge(all, nearChange)
		}
		if !fits(seeds) {
			seeds, reason = withEveryEdge(all, nil), "to meet --deadline, only enough to reach every edge"
		}
		if len(seeds) < len(all) {
			s.say(fmt.Sprintf("%s starts from %d of %d seeds: %s", b.program(), len(seeds), len(all), reason))
		}
		if err := s.fill(b, seeds); err != nil {
			return err
		}
	}
	s.seeds = nil
	return nil
}

// withEveryEdge returns the wanted seeds, and for each edge the shortest seed that reaches it.
func withEveryEdge(seeds []corpus.File, wanted map[corpus.Digest]bool) (chosen []corpus.File) {
	byLength := func(a, b corpus.File) int { return cmp.Compare(a.Length, b.Length) }
	seen := map[uint32]bool{}
	for _, seed := range slices.SortedStableFunc(slices.Values(seeds), byLength) {
		before := len(seen)
		for _, edge := range seed.Edges() {
			seen[edge] = true
		}
		if len(seen) > before || len(chosen) == 0 || wanted[seed.Digest] {
			chosen = append(chosen, seed)
		}
	}
	return chosen
}

func totalTime(files []corpus.File) (total time.Duration) {
	for _, f := range files {
		total += f.Time
	}
	return total
}

// fill writes only the seeds that some fuzzer of the build has yet to take in, which on a resume are few.
// Those are always written anew: a kill may have cut one short, and afl-fuzz may have trimmed it.
func (s *seeder) fill(b *build, seeds []corpus.File) error {
	queues, err := s.queuesOf(b)
	if err != nil {
		return err
	}
	taken := make(map[string]bool, len(seeds))
	for _, seed := range seeds {
		lacksIt := func(queue map[string]bool) bool { return !queue[seed.HashName] }
		taken[seed.HashName] = !slices.ContainsFunc(queues, lacksIt)
	}
	folder := s.plan.output.seedsOf(b)
	if err := clearFolder(folder, func(name string) bool { return taken[name] }); err != nil {
		return err
	}
	b.dryRun = dryRunRepeats * totalTime(seeds)
	for _, seed := range seeds {
		if !taken[seed.HashName] {
			input, err := seed.Read()
			if err != nil {
				s.say(fmt.Sprintf("warning: %s is not fuzzed: %v", seed.Path, err))
				continue
			}
			if err := os.WriteFile(filepath.Join(folder, seed.HashName), input, 0o600); err != nil {
				return err
			}
		}
		if filepath.Dir(seed.Path) != s.plan.output.seeds() {
			s.copies.Add(&seed)
		}
		b.slowest = max(b.slowest, seed.Time)
	}
	return nil
}

// queuesOf returns, for each fuzzer of a build, the names of the seeds that its queue has.
func (s *seeder) queuesOf(b *build) (queues []map[string]bool, err error) {
	for _, f := range s.plan.fuzzers {
		if f.build != b {
			continue
		}
		entries, err := s.plan.output.fuzzer(f.name).Entries(afl.Queue)
		if err != nil {
			return nil, err
		}
		queues = append(queues, seedsIn(entries))
	}
	return queues, nil
}

// checkReading refuses a build that ends without reading its input, since its runs would prove nothing.
func (s *seeder) checkReading(ctx context.Context) error {
	sample, err := s.seeds[s.plan.builds.plain][0].Read()
	if err != nil {
		return err
	}
	limits := target.Limits{Timeout: s.plan.hangTime(), SkipLeaks: true}
	for _, b := range s.plan.builds.all {
		result, err := b.target.Run(ctx, target.Input{Data: sample}, limits)
		switch {
		case err != nil:
			return err
		case result.Unread && b == s.plan.builds.plain && s.plainVaries:
			return nil // the target gets at its input in a way that we cannot see
		case result.Unread:
			return unreadError(b, result)
		}
	}
	if !s.plainVaries {
		s.say("warning: every input so far has given the same coverage; the target may reject them all at once")
	}
	return nil
}

func unreadError(b *build, result target.Result) error {
	remedy := "If it reads a file, put @@ among its arguments for that file's name"
	if slices.ContainsFunc(b.target.Command[1:], func(word string) bool { return strings.Contains(word, "@@") }) {
		remedy = "Check its arguments and the files that it needs; if it reads standard input, leave @@ out"
	}
	if result.LastWords != "" {
		remedy += ". It said:\n    " + result.LastWords
	}
	return fmt.Errorf("%s exits with status %d before it reads its input, so there is nothing to fuzz. %s",
		b.program(), result.Status, remedy)
}
