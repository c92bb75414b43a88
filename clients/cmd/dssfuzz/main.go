// Command dssfuzz fuzzes a program that was built with one of AFL's compilers,
// taking the order of its seeds from a dsssched daemon if there is one.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/cpus"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/fuzzer"
	"github.com/dsssched/dsssched/clients/program"
)

// The errors that have an exit status of their own.
var (
	errUsage   = errors.New("see dssfuzz --help")
	errCrashed = errors.New("failing, because the target crashed (--fail-on-crash)")
)

func main() {
	console := newConsole(os.Stderr)
	err := program.Execute(context.Background(), newCommand(console))
	if err == nil {
		return
	}
	console.notice(err.Error())
	switch {
	case errors.Is(err, errUsage):
		os.Exit(2)
	case errors.Is(err, errCrashed):
		os.Exit(3) // with which dsssched, too, reports a bug
	}
	os.Exit(1)
}

func newCommand(console *console) *cobra.Command {
	var s settings
	cmd := &cobra.Command{
		Use:   "dssfuzz -i SEEDS -o OUTPUT [flags] -- TARGET [ARG...]",
		Short: "Fuzz a program that was built with one of AFL's compilers",
		Long: `Fuzz a program that was built with one of AFL's compilers.

In its arguments @@ stands for a file with the input; without it the input is on
standard input. The daemon in DSSSCHED_SOCKET, if any, chooses the seeds.`,
		Example: `  dsssched run -- dssfuzz -i seeds -o out -- ./target @@
  dssfuzz -c ./target.cmplog -i seeds -o out -- ./target @@
  dssfuzz -i - -o out -V 3600 -- ./target @@`,
		Args: func(_ *cobra.Command, target []string) error { return asUsageError(s.check(target)) },
		RunE: func(cmd *cobra.Command, target []string) error {
			program.NoteRepeats(cmd, os.Args[1:])
			s.warnOfUnused(console.warn)
			return run(cmd.Context(), &s, target, console)
		},
	}
	s.declare(cmd.Flags())
	cmd.SetFlagErrorFunc(func(failed *cobra.Command, err error) error {
		return asUsageError(cmp.Or(refuseLacking(failed.Flags()), err))
	})
	return cmd
}

func asUsageError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w (%w)", err, errUsage)
}

func run(ctx context.Context, s *settings, target []string, console *console) error {
	ctx, stop := untilSignalled(ctx)
	defer stop()
	if s.seconds > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(s.seconds)*time.Second)
		defer cancel()
	}
	if err := bind(s, console); err != nil && afl.IsOn("AFL_TRY_AFFINITY") {
		console.warn(err.Error())
	} else if err != nil {
		return err
	}

	options := s.options(target)
	// A child that we wake by a futex had better preempt us, which spares us a system call and a sleep.
	if t, err := forkserver.Inspect(options.Target); err == nil && !t.UsesFutex {
		_ = cpus.EachThread(cpus.TakeTurns) // only speed is at stake
	}
	options.Notice = console.notice
	options.Progress = console.progress
	stats, err := fuzzer.Run(ctx, options)
	if err == nil {
		console.summary(stats)
	}
	if !s.failOnCrash || !stats.Crashed {
		return err
	}
	if err != nil {
		console.notice(err.Error())
	}
	return errCrashed
}

func untilSignalled(ctx context.Context) (context.Context, context.CancelFunc) {
	// A campaign outlives whatever was reading its status lines.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(ctx, program.Endings()...)
	// A later signal ends the process at once. A wrapper may pass on the Ctrl-C that
	// we got too, and that one must not.
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })
	return ctx, stop
}

// bind confines this process, and so its target, to one CPU.
func bind(s *settings, console *console) error {
	cpu, found := s.cpu, s.flags.Changed("cpu")
	if !found && afl.IsOn("AFL_NO_AFFINITY") {
		return nil
	}
	if !found {
		cpu, found = cpus.ClaimFree()
	}
	if !found {
		console.warn("every CPU has a process bound to it, so this one runs unbound, and slower; choose a CPU with -b")
		return nil
	}
	runtime.GOMAXPROCS(1)
	if err := cpus.EachThread(func(thread int) error { return cpus.Bind(thread, cpu) }); err != nil {
		return fmt.Errorf("binding to CPU %d: %w; choose another with -b, or set AFL_NO_AFFINITY=1", cpu, err)
	}
	return nil
}
