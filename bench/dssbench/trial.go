package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// stopPatience is how long a program gets to end after SIGINT.
	stopPatience = 20 * time.Second
	// interruptPeriod is the time between the SIGINTs for `dsssched fuzz`.
	interruptPeriod = 400 * time.Millisecond
)

// A trial is one run of one arm.
type trial struct {
	target target
	arm    arm
	length time.Duration
	folder string
}

// A completion is what only the running of a trial can know.
type completion struct {
	Started  time.Time
	CPUs     []int
	Steering *steering `json:",omitempty"`
}

const completionName = "complete.json"

func (t trial) completionFile() string { return filepath.Join(t.folder, completionName) }

func (t trial) complete() bool { return exists(t.completionFile()) }

// out is the fuzzers' output folder.
func (t trial) out() string { return filepath.Join(t.folder, "out") }

func (t trial) log(fuzzer int) string {
	return filepath.Join(t.folder, fmt.Sprintf("fuzzer%d.log", fuzzer))
}

// run ends every arm by the same clock, so starting up counts against each.
func (t trial) run(ctx context.Context, cpus []int) error {
	if err := os.RemoveAll(t.folder); err != nil { // what an interruption left
		return err
	}
	if err := os.MkdirAll(t.folder, 0o755); err != nil {
		return err
	}
	run := t.runCommands
	if t.arm.kind == libFuzzerArm {
		run = t.runLibFuzzer
	}
	done, err := run(ctx, cpus)
	if err != nil {
		return err
	}
	done.CPUs = cpus
	return writeJSON(t.completionFile(), done)
}

func (t trial) runCommands(ctx context.Context, cpus []int) (done completion, err error) {
	// A socket's path must be short.
	private, err := os.MkdirTemp("", "dssbench")
	if err != nil {
		return done, err
	}
	defer os.RemoveAll(private)
	socket := filepath.Join(private, "socket")
	commands, err := t.commands(ctx, cpus, socket)
	if err != nil {
		return done, err
	}
	return t.sideBySide(ctx, len(commands), socket, func(ctx context.Context, i int) error {
		if i > 0 && len(t.arm.daemon) > 0 {
			awaitFile(ctx, socket) // the second joins the daemon of the first
		}
		return t.execute(ctx, t.log(i), commands[i])
	})
}

func (t trial) runLibFuzzer(ctx context.Context, cpus []int) (done completion, err error) {
	r := libFuzzerRun{t}
	if err := r.prepare(); err != nil {
		return done, err
	}
	var executions atomic.Int64
	done, err = t.sideBySide(ctx, len(cpus), "", func(ctx context.Context, i int) error {
		own, err := r.fuzz(ctx, t.log(i), cpus[i])
		executions.Add(own)
		return err
	})
	if err != nil {
		return done, err
	}
	return done, r.finish(executions.Load())
}

// sideBySide runs the fuzzers for the length of the trial, or until one fails.
func (t trial) sideBySide(
	ctx context.Context, fuzzers int, socket string, fuzz func(ctx context.Context, fuzzer int) error,
) (completion, error) {
	done := completion{Started: time.Now()}
	running, stop := context.WithCancel(ctx)
	defer stop()
	group, running := errgroup.WithContext(running)
	for i := range fuzzers {
		group.Go(func() error { return fuzz(running, i) })
	}
	select {
	case <-running.Done():
	case <-time.After(t.length):
		if t.arm.steered() { // the daemon ends with its fuzzers
			done.Steering = askSteering(ctx, socket)
		}
		stop()
	}
	return done, errors.Join(group.Wait(), ctx.Err())
}

func awaitFile(ctx context.Context, path string) {
	for !exists(path) && ctx.Err() == nil {
		time.Sleep(2 * time.Millisecond)
	}
}

// commands returns all that a trial runs side by side.
func (t trial) commands(ctx context.Context, cpus []int, socket string) (commands [][]string, err error) {
	if t.arm.launches() {
		return t.launchCommands(ctx, cpus, socket)
	}
	for i, cpu := range cpus {
		commands = append(commands, t.command(i, cpu, socket))
	}
	return commands, nil
}

// onCPUs returns the words that confine a command, with all that it starts.
func onCPUs(cpus ...int) []string {
	var list []string
	for _, cpu := range cpus {
		list = append(list, strconv.Itoa(cpu))
	}
	return []string{"taskset", "-c", strings.Join(list, ",")}
}

// command confines a fuzzer, its target and its daemon to one CPU.
func (t trial) command(instance, cpu int, socket string) []string {
	command := onCPUs(cpu)
	if len(t.arm.daemon) > 0 {
		command = append(command, locate("dsssched"), "run", "--socket", socket)
		if instance == 0 {
			command = append(append(command, "--policy"), t.arm.daemon...)
		}
		command = append(command, "--")
	}
	folders := []string{"-i", t.target.seeds, "-o", t.out()}
	command = slices.Concat(command, t.arm.command, folders, t.target.flags("-x", "-t"))
	if at := slices.Index(command, cmpLogMark); at >= 0 {
		command[at] = t.target.cmpLog
	}
	if t.arm.fuzzers > 1 {
		command = append(command, [][]string{{"-M", "main"}, {"-S", "second"}}[instance]...)
	}
	return slices.Concat(command, []string{"--"}, t.target.command)
}

func (t trial) environment() []string {
	environ := slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return strings.HasPrefix(setting, "DSSSCHED_SOCKET=") || strings.HasPrefix(setting, "AFL_NO_AFFINITY=")
	})
	environ = append(environ, "AFL_SKIP_CPUFREQ=1", "AFL_NO_UI=1", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1",
		"AFL_SYNC_TIME=1") // in minutes: the shortest that afl-fuzz allows
	if !t.arm.launches() { // dsssched fuzz binds its fuzzers itself
		environ = append(environ, "AFL_NO_AFFINITY=1")
	}
	if options := os.Getenv("ASAN_OPTIONS"); options != "" { // afl-fuzz refuses any that lack these
		environ = append(environ, "ASAN_OPTIONS="+options+":abort_on_error=1:symbolize=0")
	}
	return append(environ, t.arm.env...)
}

// keepInterrupting cuts the report of `dsssched fuzz` short, which would take longer than a short trial.
// It takes the signals of the first second for echoes, and meanwhile stops its fuzzers.
func keepInterrupting(campaign *os.Process) {
	for range time.Tick(interruptPeriod) {
		if campaign.Signal(os.Interrupt) != nil { // it has ended
			return
		}
	}
}

// execute runs a fuzzer until ctx is done. Any earlier end is an error.
func (t trial) execute(ctx context.Context, logFile string, command []string) error {
	log, err := os.Create(logFile)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = t.environment()
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error {
		if t.arm.kind == campaignArm {
			go keepInterrupting(cmd.Process)
		}
		return cmd.Process.Signal(os.Interrupt)
	}
	cmd.WaitDelay = stopPatience
	runtime.LockOSThread() // the death signal follows the thread that forked
	defer runtime.UnlockOSThread()
	err = cmd.Run()
	if ctx.Err() != nil {
		return nil
	}
	ending := "exit status 0"
	if err != nil {
		ending = err.Error()
	}
	words, _ := os.ReadFile(logFile) // the error stands without them
	return fmt.Errorf("%s on %s ended early (%s)%s\n"+
		"The whole log is %s. Once the cause is removed, the same command carries on",
		t.arm.name, t.target.title, ending, lastWords(words), logFile)
}
