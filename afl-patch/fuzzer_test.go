package aflpatch

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// An integration is an afl-fuzz and its way to the daemon.
type integration struct {
	afl     testenv.AFL // builds its targets
	program string      // the path of a patched afl-fuzz, or empty for afl's own with the plug-in
	patched bool
	classic bool
}

var plugIn = integration{afl: testenv.InstalledAFL}

func (in integration) path(t *testing.T) string {
	if in.patched {
		return in.program
	}
	return in.afl.Fuzz(t)
}

// eachIntegration runs a test with the plug-in on the installed afl-fuzz, and on each patched one.
func eachIntegration(t *testing.T, test func(*testing.T, integration)) {
	t.Parallel()
	t.Run("plug-in", func(t *testing.T) { test(t, plugIn) })
	eachPatch(t, test)
}

// newestAndPatched is eachIntegration for what the newest AFL++ is likeliest to break.
func newestAndPatched(t *testing.T, test func(*testing.T, integration)) {
	t.Parallel()
	testenv.SidAFL.Run(t, func(t *testing.T, afl testenv.AFL) { test(t, integration{afl: afl}) })
	eachPatch(t, test)
}

func eachPatch(t *testing.T, test func(*testing.T, integration)) {
	testenv.EachPatchedAFL(t, func(t *testing.T, program string) {
		in := integration{afl: testenv.InstalledAFL, program: program, patched: true}
		in.classic = !in.mentions(t, "AFL_CUSTOM_MUTATOR_LIBRARY")
		test(t, in)
	})
}

func (in integration) mentions(t *testing.T, text string) bool {
	return bytes.Contains(read(t, in.path(t)), []byte(text))
}

func pluginPath(t *testing.T) string {
	t.Helper()
	testenv.Need(t, "cc")
	cmd := exec.Command(testenv.Program(t, "dsssched"), "afl", "plugin")
	cmd.Env = append(os.Environ(), "XDG_CACHE_HOME="+testenv.Path("build", "test", "cache"))
	path, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, path)
	}
	return strings.TrimSpace(string(path))
}

func (in integration) words(t *testing.T, flags ...string) string {
	return in.afl.Target(t, "afl-patch/testdata/words.c", flags...)
}

func seedFolder(t *testing.T, seeds ...string) string {
	folder := t.TempDir()
	for i, seed := range seeds {
		write(t, filepath.Join(folder, fmt.Sprint("seed", i)), seed)
	}
	return folder
}

// launch is a command line of afl-fuzz. Every field but socket has a default.
type launch struct {
	socket, target, seeds, output string
	role, name                    string // -M or -S, and its argument
	flags, environ                []string
	mutator                       string // the user's own
	ownTimeout                    bool   // for a target that some inputs make slow
	impatient                     bool   // it falls back after 50 ms, as for a user
	fastResume                    bool
}

type fuzzer struct {
	afl testenv.AFL
	launch
	*process
}

func (in integration) start(t *testing.T, l launch) *fuzzer {
	t.Helper()
	if l.target == "" {
		l.target = in.words(t, "-DPERSISTENT")
	}
	if l.seeds == "" {
		l.seeds = seedFolder(t, "first seed", "second seed x", "third seed xx")
	}
	if l.output == "" {
		l.output = t.TempDir()
	}
	if l.role == "" {
		l.role, l.name = "-S", "one"
	}
	libraries := l.mutator
	if !in.patched {
		libraries = strings.TrimSuffix(pluginPath(t)+";"+l.mutator, ";")
	}
	cmd := exec.Command(in.path(t), "-i", l.seeds, "-o", l.output, l.role, l.name, "-m", "none")
	if !l.ownTimeout {
		cmd.Args = append(cmd.Args, "-t", "5000") // so that load makes no hangs
	}
	cmd.Args = append(append(cmd.Args, l.flags...), "--", l.target)
	cmd.Env = append(testenv.QuietAFL(), "PATH="+os.Getenv("PATH"), "DSSSCHED_SOCKET="+l.socket)
	cmd.Env = append(cmd.Env, l.environ...)
	if !l.impatient {
		cmd.Env = append(cmd.Env, testenv.Patient)
	}
	if l.seeds == "-" && in.mentions(t, "AFL_NO_FASTRESUME") && !l.fastResume {
		cmd.Env = append(cmd.Env, "AFL_NO_FASTRESUME=1")
	}
	if libraries != "" {
		cmd.Env = append(cmd.Env, "AFL_CUSTOM_MUTATOR_LIBRARY="+libraries)
	}
	return &fuzzer{in.afl, l, startProcess(t, cmd)}
}

// queue returns the paths of the entries, by their ids.
func (f *fuzzer) queue() []string {
	paths, err := filepath.Glob(filepath.Join(f.output, f.name, "queue", "id:*"))
	testenv.Must(f.t, err)
	return paths
}

// rounds counts those that AFL has logged.
func (f *fuzzer) rounds() int { return bytes.Count(f.log(), []byte("Fuzzing test case #")) }

func (f *fuzzer) awaitRounds(more int) {
	f.t.Helper()
	want := f.rounds() + more
	f.await("afl-fuzz has fuzzed on", func() bool { return f.rounds() >= want })
}

// stat returns a number from fuzzer_stats.
func (f *fuzzer) stat(key string) int {
	f.t.Helper()
	stats := read(f.t, filepath.Join(f.output, f.name, "fuzzer_stats"))
	match := regexp.MustCompile(`(?m)^` + key + ` *: (\d+)`).FindSubmatch(stats)
	if match == nil {
		f.t.Fatalf("fuzzer_stats has no %s", key)
	}
	value, err := strconv.Atoi(string(match[1]))
	testenv.Must(f.t, err)
	return value
}

var parentPattern = regexp.MustCompile(`^id:\d+,src:(\d+)`)

// parent returns the entry that a find was mutated from; -1 for a seed or an import.
func parent(path string) int {
	name := filepath.Base(path)
	match := parentPattern.FindStringSubmatch(name)
	if match == nil || strings.Contains(name, "sync:") {
		return -1
	}
	id, _ := strconv.Atoi(match[1]) // the pattern admits only digits
	return id
}

// process is a child that logs to a file, and is stopped when the test ends.
type process struct {
	t       *testing.T
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
	err     error
	ending  sync.Once
}

func startProcess(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, logPath: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.Create(p.logPath)
	testenv.Must(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM} // in case the test binary dies
	testenv.Must(t, cmd.Start())
	go func() {
		p.err = cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.stop()
		if log := p.log(); t.Failed() {
			t.Logf("%s:\n%s", cmd, log[max(0, len(log)-3000):])
		}
	})
	return p
}

func (p *process) log() []byte { return read(p.t, p.logPath) }

func (p *process) signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) } // it may be gone

// await is testenv.Eventually, but gives up as soon as the process has exited.
func (p *process) await(what string, done func() bool) {
	p.t.Helper()
	testenv.Eventually(p.t, what, func() bool {
		select {
		case <-p.exited:
			p.t.Fatalf("%s ended (%v) before %s", p.cmd.Path, p.err, what)
		case <-time.After(20 * time.Millisecond):
		}
		return done()
	})
}

// stop interrupts the process, which must then exit cleanly.
func (p *process) stop() {
	p.ending.Do(func() {
		p.signal(syscall.SIGINT)
		p.signal(syscall.SIGCONT)
		defer time.AfterFunc(time.Minute, func() { p.signal(syscall.SIGKILL) }).Stop()
		if <-p.exited; p.err != nil {
			p.t.Errorf("%s: %v", p.cmd.Path, p.err)
		}
	})
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	testenv.Must(t, err)
	return data
}

func write(t *testing.T, path, text string) {
	t.Helper()
	testenv.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	testenv.Must(t, os.WriteFile(path, []byte(text), 0o600))
}
