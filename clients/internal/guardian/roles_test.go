package guardian

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAPrivilegedProcessRefusesEveryRole(t *testing.T) {
	folder := t.TempDir()
	mark := filepath.Join(folder, "mark")
	for _, args := range [][]string{{processName}, {runnerName, folder}, {wrapperName, "/bin/touch", mark}} {
		if exit, isGuardian := takeOver(args, true); exit != exitCannotRun || !isGuardian {
			t.Errorf("%q gives the status %d, as a guardian: %v", args, exit, isGuardian)
		}
	}
	if left, err := os.ReadDir(folder); err != nil || len(left) > 0 {
		t.Errorf("the folder was touched: %v, %v", left, err)
	}
	if _, isGuardian := takeOver([]string{"dsssched", "fuzz"}, true); isGuardian {
		t.Error("an ordinary command is taken over")
	}
}
