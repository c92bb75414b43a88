package launch

// The options of each harness under --targets.

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/internal/ossfuzz"
	"github.com/dsssched/dsssched/shmproto/status"
)

// checkTargets is the part of check that is about --targets.
func (o *Options) checkTargets() error {
	if len(o.Target) > 0 {
		return fmt.Errorf("--targets names all the harnesses, so %s cannot follow it; leave one of them out",
			o.Target[0])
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
	own.Targets, own.Target = "", []string{program}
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
	if exists(program + ossfuzz.DictionarySuffix) {
		own.Dictionaries = append(slices.Clip(own.Dictionaries), program+ossfuzz.DictionarySuffix)
	}
	if group := o.Environ.Get("DSSSCHED_GROUP"); group != "" { // one harness's inputs mean nothing to another
		own.Environ = append(slices.Clip(own.Environ), "DSSSCHED_GROUP="+group+"/"+name)
	}
	if err := own.readOptions(program, note); err != nil {
		return nil, err
	}
	return &own, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// programIn keeps a slash in the path, without which it would be looked up on PATH.
func programIn(folder, name string) string { return strings.TrimSuffix(folder, "/") + "/" + name }

// readOptions applies a harness's file of options, as far as the user has not decided.
func (o *Options) readOptions(program string, note func(string)) error {
	options, err := ossfuzz.ReadOptions(program)
	if err != nil {
		return err
	}
	ignore := func(option ossfuzz.Option, reason string) {
		note(fmt.Sprintf("%s in [%s] of %s is ignored: %s",
			option.Key, option.Section, filepath.Base(program)+ossfuzz.OptionsSuffix, reason))
	}
	given := *o
	o.targetEnv, options = ossfuzz.Environment(options, o.Environ, ignore)
	for _, option := range options {
		reason, err := o.apply(option, &given)
		if err != nil {
			return fmt.Errorf("%s: line %d: %w", program+ossfuzz.OptionsSuffix, option.Line, err)
		} else if reason != "" {
			ignore(option, reason)
		}
	}
	return nil
}

// apply obeys one of libFuzzer's options, or says why it does not.
func (o *Options) apply(option ossfuzz.Option, given *Options) (ignored string, err error) {
	key, value := option.Key, option.Value
	number, notNumber := strconv.ParseUint(value, 10, 31)
	switch option.Section + "." + key {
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
