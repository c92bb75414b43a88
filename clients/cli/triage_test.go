package cli

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// TestTriageScripts runs the scenarios in testdata/triage. $BUGGY and $FIXED are two builds of
// the target with planted bugs.
func TestTriageScripts(t *testing.T) {
	const source = "clients/internal/triage/testdata/planted.c"
	program := testenv.Program(t, "dsssched")
	buggy := testenv.Target(t, source, "-g", "-fsanitize=address")
	fixed := testenv.Target(t, source, "-g", "-fsanitize=address", "-DFIXED", "-DMOVED")
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/triage",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", filepath.Dir(program)+":"+env.Getenv("PATH"))
			env.Setenv("XDG_CACHE_HOME", filepath.Join(env.WorkDir, "cache"))
			env.Setenv("BUGGY", buggy)
			env.Setenv("FIXED", fixed)
			return nil
		},
	})
}
