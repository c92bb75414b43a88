package aflfuzz

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsssched/dsssched/clients/afl"
)

const (
	libraryVariable = "AFL_CUSTOM_MUTATOR_LIBRARY"
	noCalibration   = "AFL_NO_STARTUP_CALIBRATION"
	noFastResume    = "AFL_NO_FASTRESUME"
	frameShiftShare = "AFL_FRAMESHIFT_MAX_OVERHEAD"
	// moptExcludesMutators begins the error of the versions in which that is so.
	moptExcludesMutators = "MOpt and custom mutator"
)

// Environment returns environ with what the command's fuzzer needs, apart from
// DSSSCHED_SOCKET. It fails for a fuzzer that could not be steered. A hidden fuzzer gets
// the plug-in in case it is AFL++. Whatever the user should know is passed to say.
func (c *Command) Environment(environ []string, say func(string)) ([]string, error) {
	if err := c.checkSteerable(); err != nil {
		return nil, err
	}
	if afl.Environment(environ).IsOn(noCalibration) {
		say(noCalibration + " is ignored: the scheduler takes each seed's coverage from its calibration")
	}
	libraries := usersLibraries(afl.Environment(environ).Get(libraryVariable))
	env := slices.DeleteFunc(slices.DeleteFunc(slices.Clone(environ), sets(noCalibration)), sets(libraryVariable))
	needsPlugin := c.Fuzzer.Kind() != OwnClient
	if needsPlugin {
		plugin, err := cachedPlugin(say)
		if err != nil {
			return nil, err
		}
		libraries = slices.Insert(libraries, 0, plugin) // first, so that other mutators are asked about the pick
	}
	if len(libraries) > 0 {
		env = append(env, libraryVariable+"="+strings.Join(libraries, ";"))
	}
	// A fast resume calibrates nothing. Versions from before it pause over the variable.
	if needsPlugin && c.knowsFastResume() {
		env = append(slices.DeleteFunc(env, sets(noFastResume)), noFastResume+"=1")
	}
	// FrameShift serves only AFL's own havoc, which gets a small part of a steered round.
	if c.Fuzzer.Mentions(frameShiftShare) && !slices.ContainsFunc(env, sets(frameShiftShare)) {
		env = append(env, frameShiftShare+"=0.02")
	}
	return env, nil
}

// knowsFastResume judges a hidden fuzzer by the afl-fuzz on PATH, which a script probably
// runs. One that a wrapper brings with it shows by a file that it could resume from.
func (c *Command) knowsFastResume() bool {
	if c.Fuzzer.Kind() != Unknown {
		return c.Fuzzer.Mentions(noFastResume)
	}
	for i, word := range c.Wrapper {
		if i > 0 && c.Wrapper[i-1] == "-o" && len(fastResumeFiles(word)) > 0 {
			return true
		}
	}
	return Inspect("afl-fuzz").Mentions(noFastResume)
}

func fastResumeFiles(output string) []string {
	files, _ := fs.Glob(os.DirFS(output), "*/fastresume.bin")
	return files
}

// PreventFastResume makes the next resume in an output folder calibrate its queue, as the
// variable would have. It is for a fuzzer that Environment could not see.
func PreventFastResume(output string) {
	for _, file := range fastResumeFiles(output) {
		_ = os.Remove(filepath.Join(output, file))
	}
}

// checkSteerable looks for what would keep the plug-in out.
func (c *Command) checkSteerable() error {
	minutes, mopt := c.options['L']
	switch kind := c.Fuzzer.Kind(); {
	case kind == OwnClient:
		return nil
	case kind == Classic:
		return fmt.Errorf("%s is an AFL that cannot load the plug-in; run `dsssched afl patch` on its source "+
			"and rebuild it, or use AFL++", c.Fuzzer.Path)
	case kind == PlusPlus && slices.ContainsFunc(c.Wrapper, sets(libraryVariable)):
		return fmt.Errorf("the command sets %s, which would displace the plug-in; set it in front of dsssched instead",
			libraryVariable)
	case mopt && minutes != "-1" && c.Fuzzer.Mentions(moptExcludesMutators):
		return fmt.Errorf("this afl-fuzz loads no plug-in under -L %s (MOpt); use -L -1, leave it out, use AFL++ 5.01 "+
			"or later, or rebuild it after `dsssched afl patch`", minutes)
	}
	return nil
}

func sets(name string) func(setting string) bool {
	return func(setting string) bool { return strings.HasPrefix(setting, name+"=") }
}

// usersLibraries leaves out the plug-in, whichever release built it.
func usersLibraries(list string) []string {
	libraries := strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(librarySeparators, r) })
	return slices.DeleteFunc(libraries, func(library string) bool { return filepath.Base(library) == pluginName })
}
