package ossfuzz

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/internal/sanitizer"
	"github.com/dsssched/dsssched/shmproto/status"
)

// An Option is a line of NAME.options. Its Section is in lower case, and outside [env] so is its Key.
type Option struct {
	Section, Key, Value string
	Line                int
}

const envSection = "env"

// ReadOptions reads the INI file beside a harness. One that has no such file has no options.
func ReadOptions(program string) ([]Option, error) {
	const longest = 1 << 20
	file := program + OptionsSuffix
	if !exists(file) {
		return nil, nil
	}
	text, err := afl.ReadInput(file, longest)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	var options []Option
	section := ""
	for i, line := range strings.Split(string(text), "\n") {
		line = strings.TrimSpace(line)
		sign := strings.IndexAny(line, "=:")
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
		case line[0] == '[' && strings.HasSuffix(line, "]"):
			section = strings.ToLower(strings.TrimSpace(line[1 : len(line)-1]))
		case sign < 1 || section == "" || strings.Contains(line, "\x00"):
			return nil, fmt.Errorf("%s: line %d is neither a section such as [libfuzzer], nor NAME = VALUE within one",
				file, i+1)
		default:
			key := strings.TrimSpace(line[:sign])
			if section != envSection {
				key = strings.ToLower(key)
			}
			options = append(options, Option{section, key, strings.TrimSpace(line[sign+1:]), i + 1})
		}
	}
	return options, nil
}

var (
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// fuzzersOwn matches the variables that are read before any harness's options are.
	fuzzersOwn = regexp.MustCompile(`^(_*AFL|DSSSCHED)_`)
)

// Environment returns the NAME=value settings that [env], [asan] and their like ask for, and the other
// options. What the user's own environment says wins: of a sanitizer's variable, flag by flag.
func Environment(
	options []Option, users afl.Environment, ignore func(option Option, reason string),
) (settings []string, rest []Option) {
	flags := map[string][]string{}
	for _, option := range options {
		variable := strings.ToUpper(option.Section) + "_OPTIONS"
		switch isEnv := option.Section == envSection; {
		case !isEnv && !sanitizer.IsVariable(variable):
			rest = append(rest, option)
		case !variableName.MatchString(option.Key):
			ignore(option, "that is no name")
		case !isEnv:
			flags[variable] = append(flags[variable], option.Key+"="+quoted(option.Value))
		case sanitizer.IsVariable(option.Key):
			flags[option.Key] = append(flags[option.Key], option.Value)
		case fuzzersOwn.MatchString(option.Key):
			ignore(option, "set it for all harnesses, in the environment of dsssched")
		case users.Get(option.Key) != "":
			ignore(option, "the environment of dsssched has it")
		default:
			settings = append(settings, option.Key+"="+option.Value)
		}
	}
	for _, runtime := range sanitizer.Runtimes {
		variable := sanitizer.Variable(runtime)
		if len(flags[variable]) > 0 { // of two flags of one name, the later counts
			all := strings.Join(append(flags[variable], users.Get(variable)), ":")
			settings = append(settings, variable+"="+strings.TrimSuffix(all, ":"))
		}
	}
	return settings, rest
}

// quoted keeps a sanitizer from splitting a value.
func quoted(value string) string {
	if strings.ContainsAny(value, " \t:,") && !strings.ContainsAny(value, `'"`) {
		return "'" + value + "'"
	}
	return value
}

// EnvironmentOf returns the settings for the builds that an output folder's summary names, as the options
// are now. Only a harness of `fuzz --targets` has any.
func EnvironmentOf(output string, summary *status.Summary) ([]string, error) {
	if absolute, _ := filepath.Abs(output); status.ProjectOf(absolute) == "" || len(summary.Builds) == 0 {
		return nil, nil
	}
	options, err := ReadOptions(summary.Builds[0].Command[0])
	settings, _ := Environment(options, afl.Environ(), func(Option, string) {}) // `fuzz` has named those
	return settings, err
}
