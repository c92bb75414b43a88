package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"strings"
	"syscall"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// checkVariable makes this program check the file that it names, and do nothing else.
const checkVariable = "DSSSCHED_CHECK_STATE"

// errUnchecked says nothing about the file.
var errUnchecked = errors.New("it could not be checked")

// exitUnchecked is the status of a child that could not open the file.
const exitUnchecked = 3

func init() {
	if path := os.Getenv(checkVariable); path != "" {
		os.Exit(checkHere(path))
	}
}

// checkPages proves that the file's pages form search trees and that the rest are free. bbolt
// trusts every count and pointer, so one flipped bit can make its check fault or allocate without
// end, which no recover stops. A child process takes that risk.
func checkPages(path string) error {
	child := exec.Command("/proc/self/exe")
	child.Env = []string{checkVariable + "=" + path}
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of a Ctrl-C
	output, err := child.Output()
	finding := string(bytes.TrimSpace(output))
	exit, ended := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil:
		return nil
	case !ended || !exit.Exited() || exit.ExitCode() == exitUnchecked:
		return fmt.Errorf("%w: %w %s", errUnchecked, err, finding)
	case finding == "":
		return errors.New("its pages cannot be followed")
	}
	return errors.New(finding)
}

func checkHere(path string) (exit int) {
	db, err := openForReading(path)
	if err != nil {
		fmt.Println(err)
		return exitUnchecked
	}
	debug.SetMaxStack(16 << 20)
	_ = db.View(func(tx *bolt.Tx) error {
		// A sound file needs some tens of bytes for each page.
		memory := uint64(512<<20 + tx.Size()/4)
		_ = unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: memory, Max: memory})
		if finding := <-tx.Check(); finding != nil {
			line, _, _ := strings.Cut(finding.Error(), "\n")
			fmt.Printf("%.200s", line)
			os.Exit(1) // the check goes on, and holds the transaction
		}
		return nil
	})
	return 0
}
