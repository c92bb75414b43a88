package explain

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// findFault returns the kind and the place of a crash. If it cannot tell, it says why
// and returns nil: the rest of the explanation is still worth having.
func findFault(ctx context.Context, source corpus.Source, path string) *triage.Fault {
	fault, err := replay(ctx, source, path)
	switch {
	case err != nil:
		source.Note("the crash's kind and place are unknown: " + safetext.Line(err.Error()))
	case fault == nil:
		source.Note("the crash's kind and place are unknown: it did not recur when the target was run by itself, with no memory limit")
	}
	return fault
}

// replay hands triage the input under the name that the target was given before.
func replay(ctx context.Context, source corpus.Source, path string) (*triage.Fault, error) {
	if source.Build.InputFile == "" && source.Extension == "" {
		return triage.Examine(ctx, source.Build.Command, path, source.Timeout)
	}
	input, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	target, err := forkserver.Inspect(forkserver.Options{Command: source.Build.Command})
	if err != nil {
		return nil, err
	}
	named := source.Build.InputFile
	if named == "" {
		folder, err := os.MkdirTemp(target.TempDir, "explain")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(folder)
		named = filepath.Join(folder, "input."+strings.TrimPrefix(source.Extension, "."))
	}
	if err := os.WriteFile(named, input, 0o600); err != nil {
		return nil, err
	}
	defer os.Remove(named)
	return triage.Examine(ctx, target.Arguments(named), path, source.Timeout)
}
