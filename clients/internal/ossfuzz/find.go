// Package ossfuzz reads a folder in OSS-Fuzz's layout: harnesses, each with NAME.dict, NAME.options
// and NAME_seed_corpus.zip beside it if it has them.
package ossfuzz

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/dsssched/dsssched/clients/binary"
)

// What follows a harness's name in those of its files.
const (
	DictionarySuffix = ".dict"
	OptionsSuffix    = ".options"
	SeedsSuffix      = "_seed_corpus.zip"
)

// notHarness matches what may hold a harness's strings, and is none: AFL++'s tools, which OSS-Fuzz
// copies beside the harnesses, libraries, objects, and files of debug information.
var notHarness = regexp.MustCompile(
	`^\.|^afl-(fuzz|showmap|tmin|analyze|gotcpu|cc|as|ld-lto)$|\.(so(\.\d+)*|o|debug|dwp)$`)

// Harnesses returns their names, in order. One that cannot run is among them, so that it fails
// and is not just missing.
func Harnesses(folder string) (names []string, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, fmt.Errorf("--targets: %w", err)
	}
	for _, entry := range entries {
		if !notHarness.MatchString(entry.Name()) && isHarness(filepath.Join(folder, entry.Name())) {
			names = append(names, entry.Name())
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("--targets %s holds no harness: no program that was built with -fsanitize=fuzzer, "+
			"or by one of AFL's compilers", folder)
	}
	return names, nil
}

func isHarness(program string) bool {
	info, err := os.Stat(program)
	if err == nil && !info.Mode().IsRegular() {
		return false
	}
	if exists(program+OptionsSuffix) || exists(program+SeedsSuffix) {
		return true
	}
	file, err := binary.Open(program)
	if err != nil {
		return info != nil && info.Mode()&0o111 != 0 && info.Size() > 0
	}
	defer file.Close()
	return file.IsELF() && (file.Mentions("__AFL_SHM_ID\x00") || file.Program().Harness != binary.OwnMain ||
		len(file.Definitions(func(name string) bool { return name == "LLVMFuzzerTestOneInput" })) > 0)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
