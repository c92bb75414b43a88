package cli

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestCoverageScripts(t *testing.T) {
	testenv.Need(t, "afl-clang-fast", "git")
	program := testenv.Program(t, "dsssched")
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/coverage",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", filepath.Dir(program)+":"+env.Getenv("PATH"))
			return nil
		},
	})
}
