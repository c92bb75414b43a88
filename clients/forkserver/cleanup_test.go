package forkserver

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dsssched/dsssched/testdata/testenv"
)

const victimVariable = "FORKSERVER_TEST_VICTIM"

// TestMain turns the test binary into a victim for SIGKILL when asked to.
func TestMain(m *testing.M) {
	input, isVictim := os.LookupEnv(victimVariable)
	if !isVictim {
		os.Exit(m.Run())
	}
	s, err := Start(context.Background(), Options{Command: os.Args[1:], StartTimeout: patience})
	if err != nil {
		panic(err)
	}
	fmt.Println(s.process.pid)
	_, _ = s.Run([]byte(input), patience)
	time.Sleep(patience)
}

// livingInSession lists the processes of a session that are not zombies.
func livingInSession(t testing.TB, session int) (pids []string) {
	paths, err := filepath.Glob("/proc/[0-9]*/stat")
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		stat, _ := os.ReadFile(path) // the process may be gone
		fields := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:]))
		if len(fields) > 3 && fields[0] != "Z" && fields[3] == strconv.Itoa(session) {
			pids = append(pids, filepath.Base(filepath.Dir(path)))
		}
	}
	return pids
}

// startVictim runs one input in another process, and returns that and its fork server's session.
func startVictim(t *testing.T, input string, command ...string) (victim *exec.Cmd, session int) {
	t.Helper()
	victim = exec.CommandContext(t.Context(), os.Args[0], command...)
	victim.Env = append(os.Environ(), victimVariable+"="+input)
	stdout, err := victim.StdoutPipe()
	testenv.Must(t, err)
	testenv.Must(t, victim.Start())
	_, err = fmt.Fscan(bufio.NewReader(stdout), &session)
	testenv.Must(t, err)
	return victim, session
}

// awaitHelper returns the process that quirks.c has left behind, once that has left its session.
func awaitHelper(t *testing.T, file string) (isAlive func() bool) {
	t.Helper()
	var pid int
	testenv.Eventually(t, "the helper runs", func() bool {
		text, _ := os.ReadFile(file)
		_, err := fmt.Sscanf(string(text), "%d\n", &pid)
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
		return err == nil && string(name) == "sleep\n"
	})
	return func() bool { return syscall.Kill(pid, 0) == nil }
}

func TestNoDaemonOfTheTargetSurvives(t *testing.T) {
	for _, noForkServer := range []string{"", "1"} {
		t.Setenv("AFL_NO_FORKSRV", noForkServer)
		temp := t.TempDir()
		t.Setenv("AFL_TMPDIR", temp)

		file := filepath.Join(t.TempDir(), "pid")
		s := start(t, Options{Command: []string{quirks(t)}})
		run(t, s, "helper "+file)
		isAlive := awaitHelper(t, file)
		s.Close()
		if isAlive() {
			t.Error("the helper has outlived Close")
		}

		file = filepath.Join(t.TempDir(), "pid")
		victim, _ := startVictim(t, "helper "+file, quirks(t), "@@")
		isAlive = awaitHelper(t, file)
		_ = victim.Process.Kill()
		_ = victim.Wait()
		testenv.Eventually(t, "the helper and the input file are gone", func() bool {
			left, _ := os.ReadDir(temp)
			return !isAlive() && len(left) == 0
		})
	}
}

func TestKilledGuardianTakesTheTargetWithIt(t *testing.T) {
	s := start(t, Options{Command: []string{maze(t, "-DPERSISTENT")}})
	run(t, s, "a")
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.PID()))
	testenv.Must(t, err)
	_, rest, _ := strings.Cut(string(status), "PPid:")
	guardian, err := strconv.Atoi(strings.Fields(rest)[0])
	if err != nil || guardian == os.Getpid() {
		t.Fatalf("the fork server's parent is %d: %v", guardian, err)
	}
	testenv.Must(t, syscall.Kill(guardian, syscall.SIGKILL))
	testenv.Eventually(t, "the target is gone", func() bool { return len(livingInSession(t, s.PID())) == 0 })
}

func TestNothingSurvivesSIGKILL(t *testing.T) {
	for name, c := range map[string]struct{ target, input string }{
		"stopped persistent child": {maze(t, "-DPERSISTENT"), "a"},
		"hung child":               {maze(t), "#hang"},
		"hung classic child":       {classicMaze(t), "#hang"},
	} {
		t.Run(name, func(t *testing.T) {
			victim, session := startVictim(t, c.input, c.target)
			testenv.Eventually(t, "the server has a child", func() bool {
				return len(livingInSession(t, session)) == 2
			})
			if n := testenv.SegmentsMadeBy(t, victim.Process.Pid); n != 2 {
				t.Errorf("%d segments while running, want 2", n)
			}
			_ = victim.Process.Kill()
			_ = victim.Wait()
			testenv.Eventually(t, "nothing is left", func() bool {
				return len(livingInSession(t, session)) == 0 && testenv.SegmentsMadeBy(t, victim.Process.Pid) == 0
			})
		})
	}
}

func TestNothingSurvivesCloseOrFailedStarts(t *testing.T) {
	s := start(t, Options{Command: []string{maze(t, "-DPERSISTENT")}})
	run(t, s, "a")
	session := s.process.pid
	s.Close()
	testenv.Eventually(t, "the target is gone", func() bool { return len(livingInSession(t, session)) == 0 })

	failing := [][]string{{"true"}, standIn(t, "abort @@"), standIn(t, ">41464c02 idle")}
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	descriptors, _ := os.ReadDir("/proc/self/fd")
	for i := range 30 {
		if _, err := Start(t.Context(), Options{Command: failing[i%len(failing)]}); err == nil {
			t.Fatal("a broken target started")
		}
	}
	if after, _ := os.ReadDir("/proc/self/fd"); len(after) > len(descriptors) {
		t.Errorf("%d descriptors grew to %d", len(descriptors), len(after))
	}
	if pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); !errors.Is(err, syscall.ECHILD) {
		t.Errorf("a child process is left: %d, %v", pid, err)
	}
	if files, _ := os.ReadDir(temp); len(files) > 0 {
		t.Errorf("%d temporary files are left", len(files))
	}
	testenv.Eventually(t, "the segments are gone", func() bool { return testenv.SegmentsMadeBy(t, os.Getpid()) == 0 })
}
