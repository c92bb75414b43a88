// Packaging builds a tarball and a .deb of the programs into dist/, for the
// architecture that it runs on. "make dist" runs it:
//
//	go run -C bench/packaging . [-version v1.2.3]
//
// It is a module of its own so that the product does not depend on nfpm.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

const checkout = "../.."

func main() {
	version := flag.String("version", "", "the release's `version`, such as v1.2.3 (default: from git, as Go derives it)")
	flag.Parse()
	if err := run(*version); err != nil {
		fmt.Fprintln(os.Stderr, "packaging:", err)
		os.Exit(1)
	}
}

func run(version string) error {
	if err := os.Chdir(checkout); err != nil {
		return err
	}
	if _, err := os.Stat("bench/packaging"); err != nil {
		return errors.New(`this is not the checkout; run "make dist" at its top`)
	}
	stage, err := os.MkdirTemp("", "dsssched-dist")
	if err != nil {
		return err
	}
	defer os.RemoveAll(stage)
	r, err := newRelease(stage, version)
	if err != nil {
		return err
	}
	return errors.Join(publish(r.tarballName(), r.writeTarball), publish(r.debName(), r.writeDeb))
}

// publish puts a package into dist/ only once it is whole.
func publish(name string, write func(io.Writer) error) error {
	var data bytes.Buffer
	if err := write(&data); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	path := filepath.Join("dist", name)
	if err := writeFile(path+".partial", data.Bytes()); err != nil {
		return err
	}
	fmt.Println(path)
	return os.Rename(path+".partial", path)
}

func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}

// output runs a program and returns what it printed. Go builds static programs
// that hold no path of this machine, unless GOFLAGS says otherwise.
func output(program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=-trimpath "+os.Getenv("GOFLAGS"))
	cmd.Stderr = os.Stderr
	text, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", cmd, err)
	}
	return string(text), nil
}
