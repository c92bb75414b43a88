package afl

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// An Environment is a list of NAME=value settings, as [os.Environ] gives. A later one wins.
// As for afl-fuzz, an empty variable counts as not set.
type Environment []string

// Environ returns this process's environment.
func Environ() Environment { return os.Environ() }

// Get returns the value of a variable, or "".
func (e Environment) Get(name string) string {
	for _, setting := range slices.Backward(e) {
		if value, found := strings.CutPrefix(setting, name+"="); found {
			return value
		}
	}
	return ""
}

// IsOn reports whether a switch such as AFL_NO_AFFINITY is on.
func (e Environment) IsOn(name string) bool { return SwitchedOn(name, e.Get(name)) }

// IsOn reports whether a switch is on in this process's environment.
func IsOn(name string) bool { return SwitchedOn(name, os.Getenv(name)) }

// SwitchedOn reports whether a value turns a switch on. afl-fuzz asks only whether there is a
// value, so 0 turns a switch on too. The exception is the one switch that it reads as a number.
func SwitchedOn(name, value string) bool {
	if name == "AFL_CRASHING_SEEDS_AS_NEW_CRASH" && value == "0" {
		return false
	}
	return value != ""
}

// Number reads a variable that holds a whole number from least to most. The error says what
// the number means, as in "a time in milliseconds".
func (e Environment) Number(name, meaning string, least, most int) (number int, isSet bool, err error) {
	text := strings.TrimSpace(e.Get(name))
	if text == "" {
		return 0, false, nil
	}
	number, err = strconv.Atoi(text)
	if err != nil || number < least || number > most {
		return 0, false, fmt.Errorf("%s is %q, but must be %s, from %d to %d", name, text, meaning, least, most)
	}
	return number, true, nil
}

// Ignored returns the sorted names of the AFL_* variables that are set and not among those obeyed.
func (e Environment) Ignored(obeyed ...string) []string {
	var ignored []string
	for _, setting := range e {
		name, _, _ := strings.Cut(setting, "=")
		if strings.HasPrefix(name, "AFL_") && e.Get(name) != "" && !slices.Contains(obeyed, name) {
			ignored = append(ignored, name)
		}
	}
	slices.Sort(ignored)
	return slices.Compact(ignored)
}

// targetSetting matches the start of AFL_TARGET_ENV: NAME=value, NAME='value' or NAME="value".
var targetSetting = regexp.MustCompile(`^([A-Za-z_]\w*)=(?:'([^']*)'|"([^"]*)"|([^\s'"]\S*|))(?:\s+|$)`)

// ForTarget returns the settings in AFL_TARGET_ENV, which are meant for the target alone.
func (e Environment) ForTarget() (Environment, error) {
	var settings Environment
	for rest := strings.TrimSpace(e.Get("AFL_TARGET_ENV")); rest != ""; {
		match := targetSetting.FindStringSubmatch(rest)
		if match == nil {
			return nil, fmt.Errorf(`AFL_TARGET_ENV cannot be read from %q on; write it as "A=1 B='two words'"`, rest)
		}
		settings = append(settings, match[1]+"="+match[2]+match[3]+match[4])
		rest = rest[len(match[0]):]
	}
	return settings, nil
}

// Preloading returns the setting that has the loader preload a library after those that it already would.
func (e Environment) Preloading(library string) string {
	return "LD_PRELOAD=" + strings.TrimSpace(e.Get("LD_PRELOAD")+" "+library)
}
