// Package places says where sockets and state live when the user names no place.
package places

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/dsssched/dsssched/shmproto"
)

const defaultSocketName = "sock"

const (
	// NoState is the value of --state that keeps nothing.
	NoState = "none"
	// StateInOutput is the name of the state folder inside a fuzzer's output folder.
	StateInOutput = ".dsssched"
	// BuildsInOutput is where `dsssched fuzz` keeps its copies of the builds.
	BuildsInOutput = ".builds"
)

// socketFolder returns this user's folder for sockets, which it makes if need be.
func socketFolder() (string, error) {
	// Not $XDG_RUNTIME_DIR: that vanishes at logout, and campaigns outlast logins.
	// Not $TMPDIR: status must find the daemon from any shell.
	folder := fmt.Sprintf("/tmp/dsssched-%d", os.Geteuid())
	_ = os.Mkdir(folder, 0o700) // what matters is what is there afterwards
	info, err := os.Lstat(folder)
	if err != nil {
		return "", fmt.Errorf("cannot make a folder for sockets: %w; name a socket with --socket", err)
	}
	if !info.IsDir() || info.Mode().Perm() != 0o700 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return "", fmt.Errorf("%s is not a folder for this user alone; remove it, or name a socket with --socket",
			folder)
	}
	return folder, nil
}

// NamedSocket returns the socket that the flag's value or else the environment
// names, as an absolute path, or "".
func NamedSocket(flag string) (string, error) {
	if flag == "" {
		flag = os.Getenv(shmproto.SocketVariable)
	}
	if flag == "" {
		return "", nil
	}
	return filepath.Abs(flag)
}

// Socket returns the named socket, or else the default one.
func Socket(flag string) (string, error) {
	if named, err := NamedSocket(flag); named != "" || err != nil {
		return named, err
	}
	folder, err := socketFolder()
	return filepath.Join(folder, defaultSocketName), err
}

// RunSocket returns the socket of the daemon that `dsssched run` starts for a key, which is
// usually its state folder.
func RunSocket(key string) (string, error) {
	if filepath.IsAbs(key) { // all the names of one folder lead to one daemon
		key = Real(key)
	}
	folder, err := socketFolder()
	return filepath.Join(folder, "run-"+shortDigest(key)), err
}

// RunSockets returns every socket that RunSocket has named and that still exists.
func RunSockets() []string {
	folder, err := socketFolder()
	if err != nil {
		return nil
	}
	sockets, _ := filepath.Glob(filepath.Join(folder, "run-????????"))
	return sockets
}

// StateFolder returns the folder that --state names or implies, or "" for none.
func StateFolder(flag, socket string) (string, error) {
	switch flag {
	case NoState:
		return "", nil
	case "":
		return defaultState(socket)
	}
	return filepath.Abs(flag)
}

// defaultState returns the state folder of the daemon that serves a socket. Each socket
// has its own, so that two daemons can run without further flags.
func defaultState(socket string) (string, error) {
	base := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(base) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("there is no default state folder: %w; name one with --state, or say --state none",
				err)
		}
		base = filepath.Join(home, ".local", "state")
	}
	name := "socket-" + shortDigest(socket)
	if folder, err := socketFolder(); err == nil && socket == filepath.Join(folder, defaultSocketName) {
		name = "default"
	}
	return filepath.Join(base, "dsssched", name), nil
}

func shortDigest(text string) string {
	digest := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", digest[:4])
}
