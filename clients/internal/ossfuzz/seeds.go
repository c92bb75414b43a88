package ossfuzz

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/forkserver"
)

// A zip past one of these is refused. They count what it unpacks to, whatever it claims.
const (
	mostZipEntries = 200_000
	mostZipBytes   = 1 << 30
)

// UnzipSeeds fills a folder with the files of a zip, each named by its content, and returns their
// paths. No name in the zip is used as a path, and no size in it is believed.
func UnzipSeeds(ctx context.Context, archive, folder string, note func(string)) (paths []string, err error) {
	if err := os.RemoveAll(folder); err != nil || !exists(archive) {
		return nil, err
	}
	if info, err := os.Stat(archive); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is no regular file")
	}
	reader, err := zip.OpenReader(archive)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, err
	}
	defer reader.Close()
	if len(reader.File) > mostZipEntries {
		return nil, fmt.Errorf("it has over %s entries; shrink it with `dsssched cmin`", humanize.Comma(mostZipEntries))
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	var total, long int
	for _, entry := range reader.File {
		isLitter := strings.HasPrefix(entry.Name, "__MACOSX/") || path.Base(entry.Name) == ".DS_Store"
		if !entry.Mode().IsRegular() || isLitter {
			continue
		}
		seed, err := readEntry(entry)
		switch total += len(seed); {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil:
			return nil, fmt.Errorf("%q: %w", entry.Name, err)
		case total > mostZipBytes:
			return nil, errors.New("it unpacks to over 1 GiB; shrink it with `dsssched cmin`")
		case len(seed) > forkserver.MaxInput:
			seed = seed[:forkserver.MaxInput]
			long++
		}
		if file := filepath.Join(folder, afl.HashName(seed)); !exists(file) {
			if err := os.WriteFile(file, seed, 0o600); err != nil {
				return nil, err
			}
			paths = append(paths, file)
		}
	}
	if long > 0 {
		note(fmt.Sprintf("%s has %s of over 1 MiB, of which only the start is used",
			archive, english.Plural(long, "file", "")))
	}
	return paths, nil
}

// readEntry stops one byte after the longest input.
func readEntry(entry *zip.File) ([]byte, error) {
	content, err := entry.Open()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(io.LimitReader(content, forkserver.MaxInput+1))
}
