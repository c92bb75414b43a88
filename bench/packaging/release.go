package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	docFolder = "share/doc/dsssched/"
	zshFolder = "share/zsh/site-functions/"
	// benchModule holds dssbench, apart from the other commands.
	benchModule = "bench/dssbench"
)

var (
	commands = []string{"./daemon/cmd/dsssched", "./clients/cmd/dssfuzz"}
	// flagPrograms have no subcommands, and print no completions of their own.
	flagPrograms = []string{"dssfuzz", "dssbench"}
	validVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+][0-9A-Za-z.+-]+)?$`)
)

// A release is a tree of files to be put below a prefix such as /usr.
type release struct {
	stage   string
	version string    // without a leading v
	date    time.Time // of the commit, so that one commit always gives the same bytes
}

func newRelease(stage, version string) (*release, error) {
	r := &release{stage: stage}
	if err := r.build(version); err != nil {
		return nil, err
	}
	for _, program := range flagPrograms {
		if err := r.addManuals(program); err != nil {
			return nil, err
		}
	}
	return r, errors.Join(r.addManuals("dsssched"), r.addCompletions(), r.addDocs(), r.addLicences())
}

func (r *release) program(name string) string { return filepath.Join(r.stage, "bin", name) }

func (r *release) add(path string, data []byte) error {
	return writeFile(filepath.Join(r.stage, path), data)
}

// each visits the files in lexical order.
func (r *release) each(visit func(path string, mode fs.FileMode) error) error {
	return fs.WalkDir(os.DirFS(r.stage), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir():
			return err
		case strings.HasPrefix(path, "bin/"):
			return visit(path, 0o755)
		}
		return visit(path, 0o644)
	})
}

func (r *release) build(version string) error {
	if version != "" && !validVersion.MatchString(version) {
		return fmt.Errorf("the version %q is not like v1.2.3 or v1.2.3-rc1", version)
	}
	const linking = "-ldflags=-s -w -X main.version="
	args := []string{"build", "-buildvcs=auto", linking + version, "-o", r.program("") + "/"}
	if _, err := output("go", append(args, commands...)...); err != nil {
		return err
	}
	info, err := buildinfo.ReadFile(r.program("dsssched"))
	if err != nil {
		return err
	}
	if version = cmp.Or(version, info.Main.Version); !validVersion.MatchString(version) {
		return errors.New("without git's history the version is unknown; give it: make dist VERSION=v1.2.3")
	}
	// Go would derive another version for a module below the top.
	if _, err := output("go", "build", "-C", benchModule, linking+version, "-o", r.program("dssbench"), "."); err != nil {
		return err
	}
	r.version, r.date = strings.TrimPrefix(version, "v"), time.Now().Truncate(time.Second)
	for _, setting := range info.Settings {
		if setting.Key == "vcs.time" {
			r.date, err = time.Parse(time.RFC3339, setting.Value)
		}
	}
	return err
}

func (r *release) help(command ...string) (help, error) {
	text, err := output(r.program(command[0]), slices.Concat(command[1:], []string{"--help"})...)
	if err != nil {
		return help{}, err
	}
	return parseHelp(command, text)
}

// addManuals adds the page of a command and those of its subcommands.
func (r *release) addManuals(command ...string) error {
	h, err := r.help(command...)
	if err != nil {
		return err
	}
	var page bytes.Buffer
	zipper := gzip.NewWriter(&page)
	_, err = zipper.Write([]byte(h.manual(r.version, r.date)))
	if err := errors.Join(err, zipper.Close(), r.add("share/man/man1/"+pageName(command)+".1.gz", page.Bytes())); err != nil {
		return err
	}
	for _, sub := range h.subcommands {
		if err := r.addManuals(slices.Concat(command, []string{sub.name})...); err != nil {
			return err
		}
	}
	return nil
}

func (r *release) addCompletions() error {
	for _, shell := range shells {
		script, err := output(r.program("dsssched"), "completion", shell.name)
		if err != nil {
			return err
		}
		if err := r.add(fmt.Sprintf(shell.path, "dsssched"), []byte(script)); err != nil {
			return err
		}
		for _, program := range flagPrograms {
			h, err := r.help(program)
			if err != nil {
				return err
			}
			if err := r.add(fmt.Sprintf(shell.path, program), []byte(shell.complete(program, h.options))); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *release) addDocs() error {
	readme, err := os.ReadFile("README.md")
	if err != nil {
		return err
	}
	return errors.Join(r.add(docFolder+"README.md", readme), os.CopyFS(filepath.Join(r.stage, docFolder, "docs"), os.DirFS("docs")))
}
