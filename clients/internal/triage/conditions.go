package triage

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// A crash that a fuzzer has saved may need what the fuzzer gave it: its environment, its limit on
// memory, or a persistent process that earlier inputs have left in some state.
const (
	repeats = 64 // of the input itself, for a state that builds up
	// A harness ends its process after some thousand inputs, so the queue is tried in parts.
	partLength = 200
	mostParts  = 5
	// longestEarlier bounds what the report has to hold.
	longestEarlier = 64 << 10
)

// A conditionsFunc lists the conditions under which to try an input on a build.
type conditionsFunc func(*target.Build) iter.Seq[target.Conditions]

// fuzzersConditions returns the ways in which a fuzzer may have run an input, the simplest first.
func (s *Session) fuzzersConditions(saved Input, data []byte) conditionsFunc {
	return func(build *target.Build) iter.Seq[target.Conditions] {
		return func(yield func(target.Conditions) bool) {
			limit := cmp.Or(build.AddressSpace, saved.addressSpace)
			if build.Sanitized() { // its shadow memory would fit under no limit
				limit = 0
			}
			after := func(earlier [][]byte) bool {
				return yield(target.Conditions{Fuzzer: true, AddressSpace: limit, Earlier: earlier})
			}
			if !after(nil) || !build.Program.Persistent {
				return
			}
			for _, earlier := range s.provenHistories() {
				if !after(earlier) {
					return
				}
			}
			if len(data) <= longestEarlier && !after(slices.Repeat([][]byte{data}, repeats)) {
				return
			}
			for part := range slices.Chunk(s.queueBefore(saved), partLength) {
				if !after(readAll(part)) {
					return
				}
			}
		}
	}
}

func only(conditions target.Conditions) conditionsFunc {
	return func(*target.Build) iter.Seq[target.Conditions] { return slices.Values([]target.Conditions{conditions}) }
}

// fatalHistories runs the inputs one after another in a persistent process of each sanitizer build,
// which may notice what the fuzzer's build did not. For the index of each input that crashes, it
// returns the inputs that the process had run before.
func (s *Session) fatalHistories(ctx context.Context, inputs []target.Input) map[int][][]byte {
	histories := map[int][][]byte{}
	for _, build := range s.Builds {
		if len(inputs) < 2 || !build.Sanitized() || !build.Instrumented() || !build.Program.Persistent {
			continue
		}
		server, err := build.Serve(ctx, target.ServerOptions{Persistent: true})
		if err != nil { // then no fuzzer could run it either
			continue
		}
		var earlier [][]byte
		for i, input := range inputs {
			if len(input.Data) > longestEarlier {
				continue
			}
			result, err := server.Run(input.Data, s.Timeout)
			if err != nil {
				break
			}
			if result.Outcome == forkserver.Crashed && earlier != nil {
				histories[i] = earlier
			}
			earlier = append(slices.Clip(earlier), input.Data)
			if result.Outcome != forkserver.Finished { // the next input gets a new process
				earlier = nil
			}
		}
		_ = server.Close() // it holds nothing that is needed
	}
	return histories
}

// provenHistories returns the earlier inputs after which other files have crashed.
func (s *Session) provenHistories() (histories [][][]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, at := range s.sites {
		if best := at.best(); best.on == s && len(best.limits.Conditions.Earlier) > 0 {
			histories = append(histories, best.limits.Conditions.Earlier)
		}
	}
	return histories
}

// queueBefore returns the latest queue entries that were there when a crash was saved.
func (s *Session) queueBefore(saved Input) []Input {
	s.mu.Lock()
	queue := slices.Clone(s.queue)
	s.mu.Unlock()
	slices.SortFunc(queue, Input.compare)
	before, _ := slices.BinarySearchFunc(queue, saved, Input.compare)
	// Those found just after it serve too: the state may come from a mutant that was never saved.
	end := min(max(before, partLength*mostParts), len(queue))
	return queue[max(end-partLength*mostParts, 0):end]
}

func readAll(inputs []Input) (contents [][]byte) {
	for _, input := range inputs {
		if data, err := afl.ReadInput(input.Path, longestEarlier); err == nil {
			contents = append(contents, data)
		}
	}
	return contents
}

// recreate tries an input under its conditions, until it crashes.
func (s *Session) recreate(ctx context.Context, v *verdict, t trial) error {
	for _, build := range s.Builds {
		if !build.Instrumented() {
			continue
		}
		for conditions := range t.conditions(build) {
			e := t.on(build, target.Limits{Timeout: s.Timeout, Conditions: conditions})
			result, err := build.Run(ctx, t.Input, e.limits)
			switch {
			case ctx.Err() != nil:
				return context.Cause(ctx)
			case err != nil:
				s.Notes.Add("a crash could not be tried as a fuzzer runs it: " + safetext.Line(err.Error()))
				v.unread = true
			case result.Crash != nil:
				e.limits.Conditions.Earlier = s.fewestEarlier(ctx, e, result)
				s.record(v, e, result)
				v.recreated = true
				return nil
			}
		}
	}
	return nil
}

// fewestEarlier drops the earlier inputs that the crash does not need, in blocks of halving size.
func (s *Session) fewestEarlier(ctx context.Context, e example, result target.Result) [][]byte {
	const mostRuns = 48
	key := locate(result.Crash, s.SkipFrames).key
	earlier := e.limits.Conditions.Earlier
	runs := 0
	for cut := len(earlier) / 2; cut > 0; cut = min(cut, len(earlier)) / 2 {
		for start := 0; start < len(earlier) && cut < len(earlier) && runs < mostRuns; runs++ {
			e.limits.Conditions.Earlier = slices.Concat(earlier[:start], earlier[min(start+cut, len(earlier)):])
			again, _ := e.build.Run(ctx, e.Input, e.limits) // an error is no crash
			if s.crashAt(key, again) != nil {
				earlier = e.limits.Conditions.Earlier
			} else {
				start += cut
			}
		}
	}
	return earlier
}
