package aflfuzz

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	libraryVariable = "AFL_CUSTOM_MUTATOR_LIBRARY"
	noCalibration   = "AFL_NO_STARTUP_CALIBRATION"
	noFastResume    = "AFL_NO_FASTRESUME"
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
	env := environment(slices.Clone(environ))
	if env.get(noCalibration) != "" {
		say(noCalibration + " is ignored: the scheduler takes each seed's coverage from its calibration")
	}
	env.unset(noCalibration)
	if c.Fuzzer.Kind() == OwnClient {
		env.setLibraries(env.usersLibraries())
		return env, nil
	}

	plugin, err := cachedPlugin(say)
	if err != nil {
		return nil, err
	}
	// Ours goes first, so that other mutators are asked about the pick.
	env.setLibraries(append([]string{plugin}, env.usersLibraries()...))

	// A fast resume calibrates nothing. Versions from before it pause over the variable.
	if c.knowsFastResume() {
		env.set(noFastResume, "1")
	}
	return env, nil
}

// knowsFastResume judges a hidden fuzzer by the afl-fuzz on PATH, which a script probably
// runs. One that a wrapper brings with it shows by the file that it would resume from.
func (c *Command) knowsFastResume() bool {
	if c.Fuzzer.Kind() != Unknown {
		return c.Fuzzer.Mentions(noFastResume)
	}
	_, err := os.Stat(c.fastResumeFile())
	return c.Output() != "" && err == nil || c.inspect("afl-fuzz").Mentions(noFastResume)
}

func (c *Command) fastResumeFile() string {
	return filepath.Join(c.Output(), c.Instance(), "fastresume.bin")
}

// PreventFastResume makes the next resume of an ended fuzzer calibrate its queue, as the
// variable would have. It is for a command whose output Environment cannot see.
func (c *Command) PreventFastResume() {
	_ = os.Remove(c.fastResumeFile()) // most versions write none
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
	case c.settings.get(libraryVariable) != "" && kind == PlusPlus:
		return fmt.Errorf("the command sets %s, which would displace the plug-in; set it in front of dsssched instead",
			libraryVariable)
	case mopt && minutes != "-1" && c.Fuzzer.Mentions(moptExcludesMutators):
		return fmt.Errorf("this afl-fuzz loads no plug-in under -L %s (MOpt); use -L -1, leave it out, use AFL++ 5.01 "+
			"or later, or rebuild it after `dsssched afl patch`", minutes)
	}
	return nil
}

// environment is a list of NAME=value, in which the last setting of a name counts.
type environment []string

func (e *environment) get(name string) string {
	for _, setting := range slices.Backward(*e) {
		if value, ok := strings.CutPrefix(setting, name+"="); ok {
			return value
		}
	}
	return ""
}

func (e *environment) unset(name string) {
	*e = slices.DeleteFunc(*e, func(setting string) bool { return strings.HasPrefix(setting, name+"=") })
}

func (e *environment) set(name, value string) {
	e.unset(name)
	*e = append(*e, name+"="+value)
}

// usersLibraries leaves out the plug-in, whichever release built it.
func (e *environment) usersLibraries() []string {
	libraries := strings.FieldsFunc(e.get(libraryVariable), func(r rune) bool { return strings.ContainsRune(librarySeparators, r) })
	return slices.DeleteFunc(libraries, func(library string) bool { return filepath.Base(library) == pluginName })
}

func (e *environment) setLibraries(libraries []string) {
	if len(libraries) == 0 {
		e.unset(libraryVariable)
		return
	}
	e.set(libraryVariable, strings.Join(libraries, ";"))
}
