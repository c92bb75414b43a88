package afl

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

const libraryVariable = "AFL_CUSTOM_MUTATOR_LIBRARY"

// Environment returns environ with what the fuzzer in command needs, apart from
// DSSSCHED_SOCKET. It fails for a fuzzer that could not be steered. A command
// that names no fuzzer, such as a script, gets the plug-in in case it starts AFL++.
func Environment(command, environ []string) ([]string, error) {
	env := environment(slices.Clone(environ))
	at, fuzzer := findFuzzer(command)
	kind := fuzzer.kind()
	switch kind {
	case ownClient:
		env.setLibraries(env.usersLibraries())
		env.unset("AFL_NO_STARTUP_CALIBRATION")
		return env, nil
	case classicAFL:
		return nil, fmt.Errorf("%s is an AFL that cannot load the plug-in; run `dsssched afl patch` on its source "+
			"and rebuild it, or use AFL++ 4", fuzzer.path)
	case aflPlusPlus:
		if err := checkCommand(command[:at], command[at+1:]); err != nil {
			return nil, err
		}
	case notAFuzzer:
		fuzzer = inspect("afl-fuzz")
	}

	plugin, err := Plugin()
	if err != nil {
		return nil, err
	}
	libraries := env.usersLibraries()
	// AFL++ 4.04 ignores this variable until some mutator has a stage. Ours would
	// count, and nothing would be fuzzed.
	if env.get("AFL_PYTHON_MODULE") == "" && !slices.ContainsFunc(libraries, mutates) && kind == aflPlusPlus {
		env.unset("AFL_CUSTOM_MUTATOR_ONLY")
	}
	// Ours goes first, so that other mutators are asked about the pick.
	env.setLibraries(append([]string{plugin}, libraries...))

	// Traces are taken during calibration. Older versions pause over a variable
	// that they do not know.
	env.unset("AFL_NO_STARTUP_CALIBRATION")
	if fuzzer.mentions("AFL_NO_FASTRESUME") {
		env.set("AFL_NO_FASTRESUME", "1")
	}
	return env, nil
}

// checkCommand looks for what would keep the plug-in out, in the words before
// and after afl-fuzz.
func checkCommand(prefix, arguments []string) error {
	for _, word := range prefix {
		if strings.HasPrefix(word, libraryVariable+"=") {
			return fmt.Errorf("the command sets %s, which would displace the plug-in; set it in front of dsssched instead",
				libraryVariable)
		}
	}
	if minutes, given := flagValue(arguments, 'L'); given && minutes != "-1" {
		return fmt.Errorf("afl-fuzz loads no plug-in under -L %s (MOpt); use -L -1, leave it out, or rebuild AFL++ "+
			"after `dsssched afl patch`", minutes)
	}
	return nil
}

// flagValue finds an option of afl-fuzz as getopt would, and so never among the
// target's arguments.
func flagValue(arguments []string, flag byte) (value string, given bool) {
	const takesValue = "abBceEfFgGiIlLmMopPsStTVwx"
	for i := 0; i < len(arguments) && strings.HasPrefix(arguments[i], "-") && arguments[i] != "--"; i++ {
		word := arguments[i]
		at := strings.IndexAny(word, takesValue)
		if at < 0 {
			continue
		}
		value = word[at+1:]
		if value == "" && i+1 < len(arguments) {
			i++
			value = arguments[i]
		}
		if word[at] == flag {
			return value, true
		}
	}
	return "", false
}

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
