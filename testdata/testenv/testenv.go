// Package testenv builds what the project's tests run: its own programs, and
// instrumented targets. Only tests may import it.
package testenv

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Need skips the test if a program or an absolute path is missing; in CI it fails it.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		_, err := exec.LookPath(program)
		if filepath.IsAbs(program) {
			_, err = os.Stat(program)
		}
		if err != nil && os.Getenv("CI") != "" {
			t.Fatalf("%s is missing, and CI must not skip: %v", program, err)
		} else if err != nil {
			t.Skipf("%s is missing; `make test` installs it", program)
		}
	}
}

// Path returns the absolute form of a path relative to the checkout.
func Path(elements ...string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(append([]string{file, "..", "..", ".."}, elements...)...)
}

// Program builds dsssched or dssfuzz and returns its path.
func Program(t testing.TB, name string) string {
	t.Helper()
	folder := map[string]string{"dsssched": "./daemon/cmd/dsssched", "dssfuzz": "./clients/cmd/dssfuzz"}[name]
	return build(t, name, func(output string) *exec.Cmd {
		cmd := exec.Command("go", "build", "-o", output, folder) // leaves an up-to-date file alone
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		return cmd
	})
}

// Target compiles a C file of the checkout with afl-clang-fast and returns the
// executable's path.
func Target(t testing.TB, source string, flags ...string) string {
	t.Helper()
	Need(t, "afl-clang-fast")
	return buildIfMissing(t, recipeName(t, source, nil, flags), func(output string) *exec.Cmd {
		return exec.Command("afl-clang-fast", append([]string{"-O1", "-o", output, source}, flags...)...)
	})
}

// LibFuzzer compiles a C file of the checkout with clang and libFuzzer, and returns the executable's path.
func LibFuzzer(t testing.TB, source string, flags ...string) string {
	t.Helper()
	Need(t, "clang")
	flags = append([]string{"-O1", "-g", "-fsanitize=fuzzer"}, flags...)
	return buildIfMissing(t, recipeName(t, source, nil, flags), func(output string) *exec.Cmd {
		return exec.Command("clang", append([]string{"-o", output, source}, flags...)...)
	})
}

// Object compiles a C file of the checkout without instrumentation. Given to Target as a
// flag, the result is linked in.
func Object(t testing.TB, source string) string {
	t.Helper()
	Need(t, "cc")
	return buildIfMissing(t, recipeName(t, source, nil, nil)+"-plain.o", func(output string) *exec.Cmd {
		return exec.Command("cc", "-O2", "-Wall", "-Wextra", "-Werror", "-c", "-o", output, source)
	})
}

// recipeName returns a name that changes with a C file, the headers beside it, and the
// way it is compiled.
func recipeName(t testing.TB, source string, settings, flags []string) string {
	t.Helper()
	text, err := os.ReadFile(Path(source))
	Must(t, err)
	headers := ReadFiles(t, Path(filepath.Dir(source), "*.h"))
	recipe := sha256.Sum256(fmt.Append(text, headers, settings, flags))
	return fmt.Sprintf("%s-%x", strings.TrimSuffix(filepath.Base(source), ".c"), recipe[:4])
}

// buildIfMissing is build for a file whose name stands for its content.
func buildIfMissing(t testing.TB, name string, command func(output string) *exec.Cmd) string {
	t.Helper()
	return build(t, name, func(output string) *exec.Cmd {
		if _, err := os.Stat(output); err == nil {
			return nil
		}
		return command(output)
	})
}

var built sync.Map

// build runs a command once for each process, and for one process at a time: the
// packages' tests run side by side and share build/test.
func build(t testing.TB, name string, command func(output string) *exec.Cmd) string {
	t.Helper()
	output := Path("build", "test", name)
	once, _ := built.LoadOrStore(name, sync.OnceValue(func() error {
		if err := os.MkdirAll(filepath.Dir(output), 0o755); err != nil {
			return err
		}
		lock, err := os.Create(output + ".lock")
		if err != nil {
			return err
		}
		defer lock.Close()
		if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
			return err
		}
		if cmd := command(output); cmd != nil {
			cmd.Dir = Path()
			if log, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("%w\n%s", err, log)
			}
		}
		return nil
	}))
	if err := once.(func() error)(); err != nil {
		t.Fatalf("building %s: %v", name, err)
	}
	return output
}

// Socket returns a path for a daemon's socket, in a private folder. The names of
// t.TempDir can be too long for one.
func Socket(t testing.TB) string {
	t.Helper()
	folder, err := os.MkdirTemp("", "dss")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	return filepath.Join(folder, "sock")
}

// Eventually waits until done returns true, and fails the test after a minute.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
