package explain

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/target"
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
		source.Note("the crash's kind and place are unknown: it did not recur")
	}
	return fault
}

func replay(ctx context.Context, source corpus.Source, path string) (*triage.Fault, error) {
	data, err := afl.ReadInput(path, target.MaxInput)
	if err != nil {
		return nil, err
	}
	input := target.Input{Data: data, Extension: filepath.Ext(path)}
	if source.Extension != "" {
		input.Extension = "." + strings.TrimPrefix(source.Extension, ".")
	}
	return triage.Examine(ctx, source.Build, input, source.Timeout)
}
