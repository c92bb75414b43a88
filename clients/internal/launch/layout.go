package launch

// What --targets holds: harnesses in OSS-Fuzz's layout, each with NAME.dict, NAME.options and
// NAME_seed_corpus.zip beside it if it has them.

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/binary"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/shmproto/status"
)

const (
	dictionarySuffix = ".dict"
	optionsSuffix    = ".options"
	seedsSuffix      = "_seed_corpus.zip"

	// A zip past one of these is refused. They count what it unpacks to, whatever it claims.
	mostZipEntries = 200_000
	mostZipBytes   = 1 << 30
)

// notHarness matches what may hold a harness's strings, and is none: AFL++'s tools, which OSS-Fuzz
// copies beside the harnesses, libraries, objects, and files of debug information.
var notHarness = regexp.MustCompile(`^\.|^afl-(fuzz|showmap|tmin|analyze|gotcpu|cc|as|ld-lto)$|\.(so(\.\d+)*|o|debug|dwp)$`)

// findHarnesses returns their names, in order. One that cannot run is among them, so that it fails
// and is not just missing.
func findHarnesses(folder string) (names []string, err error) {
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
	if exists(program+optionsSuffix) || exists(program+seedsSuffix) {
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

// checkTargets is the part of check that is about --targets.
func (o *Options) checkTargets() error {
	if len(o.Target) > 0 {
		return fmt.Errorf("--targets names all the harnesses, so %s cannot follow it; leave one of them out", o.Target[0])
	}
	if o.Environ.Get("DSSSCHED_BUILD") != "" {
		return errors.New("DSSSCHED_BUILD would make all harnesses one build; unset it for --targets")
	}
	for flag, folders := range map[string][]string{
		"--targets": {o.Targets}, "--sanitizer": o.Sanitizers, "--variant": o.Variants, "--cmplog": {o.CmpLog},
	} {
		for _, folder := range folders {
			if info, err := os.Stat(folder); folder != "" && (err != nil || !info.IsDir()) {
				return fmt.Errorf("%s %s is no folder; with --targets it holds a build of each harness", flag, folder)
			}
		}
	}
	return nil
}

// forHarness returns the options of one harness's campaign.
func (o *Options) forHarness(name string, note func(string)) (*Options, error) {
	own := *o
	program := programIn(o.Targets, name)
	own.Targets, own.Target, own.takesTurns = "", []string{program}, true
	own.Corpus, own.Output = filepath.Join(o.Corpus, name), status.Harness{Name: name}.Output(o.Output)
	namesakes := func(flag string, folders ...string) (builds []string) {
		for _, folder := range folders {
			if build := programIn(folder, name); exists(build) {
				builds = append(builds, build)
			} else {
				note(fmt.Sprintf("warning: %s %s has no build of it", flag, folder))
			}
		}
		return builds
	}
	own.Sanitizers, own.Variants = namesakes("--sanitizer", o.Sanitizers...), namesakes("--variant", o.Variants...)
	if o.CmpLog != "" {
		own.CmpLog = strings.Join(namesakes("--cmplog", o.CmpLog), "")
	}
	if exists(program + dictionarySuffix) {
		own.Dictionaries = append(slices.Clip(own.Dictionaries), program+dictionarySuffix)
	}
	if group := o.Environ.Get("DSSSCHED_GROUP"); group != "" { // one harness's inputs mean nothing to another
		own.Environ = append(slices.Clip(own.Environ), "DSSSCHED_GROUP="+group+"/"+name)
	}
	if exists(program + optionsSuffix) {
		if err := own.readOptions(program+optionsSuffix, note); err != nil {
			return nil, fmt.Errorf("%s: %w", program+optionsSuffix, err)
		}
	}
	return &own, nil
}

// programIn keeps a slash in the path, without which it would be looked up on PATH.
func programIn(folder, name string) string { return strings.TrimSuffix(folder, "/") + "/" + name }

// readOptions applies an INI file, as far as the command line has not decided.
func (o *Options) readOptions(file string, note func(string)) error {
	const longest = 1 << 20
	text, err := afl.ReadInput(file, longest)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err != nil {
		return err
	}
	given := *o
	section := ""
	for i, line := range strings.Split(string(text), "\n") {
		line = strings.TrimSpace(line)
		sign := strings.IndexAny(line, "=:")
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
		case line[0] == '[' && strings.HasSuffix(line, "]"):
			section = strings.ToLower(strings.TrimSpace(line[1 : len(line)-1]))
		case sign < 1 || section == "":
			return fmt.Errorf("line %d is neither a section such as [libfuzzer], nor NAME = VALUE within one", i+1)
		default:
			key, value := strings.ToLower(strings.TrimSpace(line[:sign])), strings.TrimSpace(line[sign+1:])
			ignored, err := o.apply(section+"."+key, value, &given)
			if err != nil {
				return fmt.Errorf("line %d: %w", i+1, err)
			} else if ignored != "" {
				note(fmt.Sprintf("%s in [%s] of %s is ignored: %s", key, section, filepath.Base(file), ignored))
			}
		}
	}
	return nil
}

// apply obeys one option, or says why it does not.
func (o *Options) apply(option, value string, given *Options) (ignored string, err error) {
	section, key, _ := strings.Cut(option, ".")
	number, notNumber := strconv.ParseUint(value, 10, 31)
	switch option {
	case "libfuzzer.dict":
		if !filepath.IsLocal(value) {
			return "", fmt.Errorf("dict is %q, but must name a file in the folder of the harnesses", value)
		}
		if path := programIn(filepath.Dir(o.Target[0]), value); !slices.Contains(o.Dictionaries, path) {
			o.Dictionaries = append(slices.Clip(o.Dictionaries), path)
		}
		return "", nil
	case "libfuzzer.max_len", "libfuzzer.timeout":
		if notNumber != nil {
			return "", fmt.Errorf("%s is %q, but must be a whole number", key, value)
		}
	case "libfuzzer.rss_limit_mb", "libfuzzer.malloc_limit_mb", "libfuzzer.detect_leaks", "libfuzzer.close_fd_mask":
		isOtherKind := func(build string) bool { return build != "" && firstLibFuzzer([]string{build}) == "" }
		if slices.ContainsFunc(slices.Concat(o.Target[:1], o.Sanitizers, o.Variants, []string{o.CmpLog}), isOtherKind) {
			return "only a libFuzzer binary obeys it", nil
		}
		o.Target = append(o.Target, "-"+key+"="+value)
		return "", nil
	default:
		if slices.Contains([]string{"asan", "lsan", "msan", "ubsan"}, section) {
			return "set it for all harnesses in " + strings.ToUpper(section) + "_OPTIONS", nil
		}
		return "nothing here does what it asks for", nil
	}
	switch {
	case number == 0:
		return "with 0 the default holds", nil
	case key == "timeout" && given.Timeout != 0:
		return "--timeout is given", nil
	case key == "timeout":
		o.Timeout = time.Duration(number) * time.Second
	case slices.ContainsFunc(given.FuzzerFlags, func(word string) bool { return strings.HasPrefix(word, "-G") }):
		return "--fuzzer-flags has -G", nil
	case number > forkserver.MaxInput:
		return "no input of over 1 MiB is made", nil
	default:
		o.FuzzerFlags = append(slices.Clip(given.FuzzerFlags), "-G", fmt.Sprint(number))
	}
	return "", nil
}

// unzipSeeds fills a folder with the files of a zip, each named by its content, and returns their
// paths. No name in the zip is used as a path, and no size in it is believed.
func unzipSeeds(ctx context.Context, archive, folder string, note func(string)) (paths []string, err error) {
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
		note(fmt.Sprintf("%s has %s of over 1 MiB, of which only the start is used", archive, english.Plural(long, "file", "")))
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
