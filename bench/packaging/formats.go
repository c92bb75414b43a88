package main

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/goreleaser/nfpm/v2"
	"github.com/goreleaser/nfpm/v2/deb"
	"github.com/goreleaser/nfpm/v2/files"
)

func (r *release) topFolder() string { return "dsssched-" + r.version + "-linux-" + runtime.GOARCH }

func (r *release) tarballName() string { return r.topFolder() + ".tar.gz" }

// writeTarball lists no folders, so unpacking it over a prefix leaves their owners and modes alone.
func (r *release) writeTarball(w io.Writer) error {
	zipper := gzip.NewWriter(w)
	archive := tar.NewWriter(zipper)
	err := r.each(func(path string, mode fs.FileMode) error {
		data, err := os.ReadFile(filepath.Join(r.stage, path))
		if err != nil {
			return err
		}
		header := tar.Header{Name: r.topFolder() + "/" + path, Mode: int64(mode), Size: int64(len(data)), ModTime: r.date}
		if err := archive.WriteHeader(&header); err != nil {
			return err
		}
		_, err = archive.Write(data)
		return err
	})
	return errors.Join(err, archive.Close(), zipper.Close())
}

// debianVersion keeps the order of semantic versions: ~ sorts before a release,
// while to dpkg a hyphen would begin a later revision.
func debianVersion(version string) string {
	return strings.ReplaceAll(strings.Replace(version, "-", "~", 1), "-", ".")
}

func (r *release) debInfo() *nfpm.Info {
	return nfpm.WithDefaults(&nfpm.Info{
		Name: "dsssched", Arch: runtime.GOARCH, Version: debianVersion(r.version), VersionSchema: "none", MTime: r.date,
		Section: "devel", Priority: "optional", Maintainer: "The dsssched project", License: "Apache-2.0",
		Description: `seed scheduler for coverage-guided fuzzers
dsssched steers afl-fuzz to the seeds whose coverage sets them apart from the
rest, runs whole campaigns, sorts their crashes into bugs, and ranks,
minimizes and explains corpora. dssfuzz is a fork-server
fuzzer for programs that were built with AFL's compilers. dssbench measures
whether dsssched helps on a target.`,
		Overridables: nfpm.Overridables{
			// The AFL++ plug-in is compiled on first use.
			Depends: []string{"gcc | clang", "libc6-dev | libc-dev"},
			// triage takes stacks from gdb, and source lines from llvm-symbolizer.
			Recommends: []string{"afl++", "gdb", "llvm"},
		},
	})
}

func (r *release) debName() string { return deb.Default.ConventionalFileName(r.debInfo()) }

func (r *release) writeDeb(w io.Writer) error {
	info := r.debInfo()
	err := r.each(func(path string, mode fs.FileMode) error {
		info.Contents = append(info.Contents, &files.Content{
			Source:      filepath.Join(r.stage, path),
			Destination: "/usr/" + strings.Replace(path, zshFolder, "share/zsh/vendor-completions/", 1),
			FileInfo:    &files.ContentFileInfo{Mode: mode, MTime: r.date},
		})
		return nil
	})
	if err != nil {
		return err
	}
	return deb.Default.Package(info, w)
}
