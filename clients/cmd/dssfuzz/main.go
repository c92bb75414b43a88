// Command dssfuzz fuzzes a program that was built with one of AFL's compilers,
// taking the order of its seeds from a dsssched daemon if there is one.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/dsssched/dsssched/clients/fuzzer"
)

// version is set by the linker in a packaged build.
var version string

// statusCrashed is the status with which dsssched, too, reports a bug.
const statusCrashed = 3

func main() {
	command, err := parse(os.Args[1:])
	if errors.Is(err, pflag.ErrHelp) {
		fmt.Print(usage())
		return
	}
	if err == nil && command.version {
		fmt.Println("dssfuzz version", programVersion())
		return
	}
	console := newConsole(os.Stderr)
	if err != nil {
		console.notice(err.Error() + " (see dssfuzz --help)")
		os.Exit(2)
	}
	for _, warning := range command.warnings {
		console.notice(warning)
	}
	stats, err := run(command, console)
	if err != nil {
		console.notice(err.Error())
	}
	if command.failOnCrash && stats.Crashed {
		console.notice("failing, because the target crashed (--fail-on-crash)")
		os.Exit(statusCrashed)
	}
	if err != nil {
		os.Exit(1)
	}
}

func programVersion() string {
	if info, known := debug.ReadBuildInfo(); version == "" && known {
		return info.Main.Version
	}
	return version
}

func run(command command, console *console) (fuzzer.Stats, error) {
	// A campaign outlives whatever was reading its status lines.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	endings := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		endings = append(endings, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), endings...)
	defer stop()
	// A later signal ends the process at once. A wrapper may pass on the Ctrl-C that
	// we got too, and that one must not.
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })
	if command.duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, command.duration)
		defer cancel()
	}

	if err := bind(command.cpu, console.notice); err != nil {
		if !isSet("AFL_TRY_AFFINITY") {
			return fuzzer.Stats{}, err
		}
		console.notice("warning: " + err.Error())
	}
	takeTurns()
	command.Notice = console.notice
	command.Progress = console.progress
	stats, err := fuzzer.Run(ctx, command.Options)
	if err == nil {
		console.summary(stats)
	}
	return stats, err
}
