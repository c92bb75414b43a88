package cli

// What triage and coverage do with the output folder of `fuzz --targets`.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/internal/coverage"
	"github.com/dsssched/dsssched/clients/internal/diff"
	"github.com/dsssched/dsssched/clients/internal/ossfuzz"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
)

// findProject returns the summary of such a folder if that is the input, or nil. An input
// means something only to its own harness, so no other input and no target go with it.
func findProject(inputs, command []string) (*status.Summary, error) {
	for _, folder := range inputs {
		summary, err := status.ReadSummary(folder)
		switch {
		case err != nil || summary.Targets == "":
		case len(inputs) > 1 || len(command) > 0:
			return nil, fmt.Errorf("%s holds several harnesses, so it takes no target and no other --inputs; "+
				"for one of them, name %s",
				safetext.Terminal(folder), safetext.Terminal(filepath.Join(folder, status.HarnessesFolder, "NAME")))
		default:
			return summary, nil
		}
	}
	return nil, nil
}

// triageProject replays each harness's files on its builds as they are now. A harness that cannot
// be run is noted, and its files and bugs are reported as unchecked.
func (f *triageFlags) triageProject(ctx context.Context, project *status.Summary) (r *triage.Report, err error) {
	if f.cmpLog != "" {
		f.Notes.Add("--cmplog is ignored: each harness has the CmpLog build of its campaign")
	}
	if err := f.enter(project.WorkingFolder(f.inputs[0])); err != nil {
		return nil, err
	}
	f.recallReport(f.inputs[0])
	session := triage.OpenProject(f.Options)
	for _, h := range project.Harnesses {
		folder := h.Output(f.inputs[0])
		var inputs []triage.Input
		if afl.Instances(folder) != nil {
			if inputs, err = triage.Find([]string{folder}, f.Notes.Add); err != nil {
				return nil, err
			}
		}
		options, err := f.openHarness(folder)
		builds := options.Builds
		if options.CmpLog != nil {
			builds = append(slices.Clip(builds), options.CmpLog)
		}
		replaying := session
		if err == nil {
			replaying = session.Join(h.Name, options)
			err = replaying.AddFound(ctx, inputs, f.queue)
		}
		if err != nil && ctx.Err() == nil {
			f.Notes.Add(safetext.Terminal(h.Name) + " cannot be run: " + safetext.Line(err.Error()))
			replaying.Postpone(inputs...)
		}
		for _, build := range builds {
			build.Close() // until its bugs are studied
			defer build.Close()
		}
	}
	r, err = session.Report(ctx, f.budget)
	return r, cmp.Or(err, context.Cause(ctx))
}

// openHarness opens the builds that a harness's own summary names. They are the caller's, even after an error.
func (f *triageFlags) openHarness(folder string) (options triage.Options, err error) {
	summary, err := status.ReadSummary(folder)
	if err != nil {
		return options, err
	}
	if f.env, err = ossfuzz.EnvironmentOf(folder, summary); err != nil {
		return options, err
	}
	options.Timeout = f.timeoutFor(summary)
	for _, described := range summary.WithRole(status.Sanitizer, status.Plain, status.Variant) {
		build, err := f.open(described.Command)
		if err != nil {
			return options, err
		}
		options.Builds = append(options.Builds, build)
	}
	for _, described := range summary.WithRole(status.CmpLog) {
		options.CmpLog, _ = f.open(described.Command) // no verdict depends on it
	}
	return options, nil
}

var errNoQueue = errors.New("it has never been fuzzed")

// measureProject measures one harness after another, and concludes from all together.
func (c *coverageCommand) measureProject(ctx context.Context, project *status.Summary, change *diff.Change,
	conclude func(*coverage.Meter) error,
) error {
	folder := slices.Clone(c.inputs)
	c.enter(project.WorkingFolder(folder[0]), folder)
	union := coverage.NewUnion(project.Targets, c.options)
	measured := 0
	for _, h := range project.Harnesses {
		own := *c
		own.inputs = []string{h.Output(folder[0])}
		err := errNoQueue
		if afl.Instances(own.inputs[0]) != nil {
			err = own.withMeter(ctx, change, func(meter *coverage.Meter) error {
				union.Absorb(h.Name, meter)
				measured++
				return nil
			})
		}
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil && change != nil && !errors.Is(err, errNoQueue):
			return fmt.Errorf("%s: %w", safetext.Terminal(h.Name), err)
		case err != nil:
			c.note(fmt.Sprintf("%s is left out: %v", safetext.Terminal(h.Name), err))
		}
	}
	if measured == 0 {
		return fmt.Errorf("no harness of %s can be measured", safetext.Terminal(folder[0]))
	}
	return conclude(union)
}
