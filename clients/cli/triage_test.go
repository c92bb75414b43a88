package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/shmproto/status"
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

func TestTriageObeysATimeoutThatEqualsItsDefault(t *testing.T) {
	campaign := &status.Summary{Limits: status.Limits{TimeoutMillis: 9000}}
	for given, want := range map[string]time.Duration{"": 9 * time.Second, "--timeout 3000": 3 * time.Second} {
		var f triageFlags
		cmd := &cobra.Command{}
		f.declare(cmd)
		testenv.Must(t, cmd.ParseFlags(strings.Fields("--inputs out "+given)))
		testenv.Must(t, f.check(cmd, nil))
		if got := f.timeoutFor(campaign); got != want {
			t.Errorf("with %q a run gets %v, want %v", given, got, want)
		}
	}
}

func TestTriageOutlivesAHangupUnderNohup(t *testing.T) {
	inputs := t.TempDir()
	testenv.Must(t, os.WriteFile(filepath.Join(inputs, "a"), []byte("a"), 0o600))
	// The shell becomes dsssched, so the target sends the signal while its input is being replayed.
	const script = `exec nohup "$0" triage --inputs "$1" -- sh -c "kill -HUP $$; cat"`
	output, err := exec.Command("sh", "-c", script, testenv.Program(t, "dsssched"), inputs).CombinedOutput()
	if err != nil || !strings.Contains(string(output), "1 file replayed") {
		t.Errorf("%v\n%s", err, output)
	}
}
