package aflfuzz

import (
	"strconv"
	"strings"
)

// switches are the options without a value, in afl-fuzz from AFL 2.57b to AFL++ 5 and in
// dssfuzz. No letter is a switch in one of them and takes a value in another, except -L.
const switches = "ACDNOQRUWXYZdhnuz"

// longOptions are dssfuzz's other names for the options that matter here.
var longOptions = map[string]byte{"input": 'i', "output": 'o', "main": 'M', "secondary": 'S'}

// options holds a fuzzer's options by letter. A switch has the value "".
type options map[byte]string

// parseOptions reads a fuzzer's arguments as getopt does, up to the target. It returns
// the options and the target's command.
func parseOptions(arguments []string) (options, []string) {
	parsed := options{}
	for len(arguments) > 0 && isOption(arguments[0]) {
		word := arguments[0]
		arguments = arguments[1:]
		if word == "--" {
			break
		}
		letter, value, needsValue := parsed.readWord(word)
		if needsValue && len(arguments) > 0 && canBeValue(letter, arguments[0]) {
			value = arguments[0]
			arguments = arguments[1:]
		}
		if _, seen := parsed[letter]; !seen {
			parsed[letter] = value
		}
	}
	return parsed, arguments
}

// readWord records the switches at the start of a word, as in -dDi, and returns its last
// option. That is 0 for a long option of no interest.
func (o options) readWord(word string) (letter byte, value string, needsValue bool) {
	if long, isLong := strings.CutPrefix(word, "--"); isLong {
		name, value, attached := strings.Cut(long, "=")
		return longOptions[name], value, !attached
	}
	letters := word[1:]
	for len(letters) > 1 && isSwitch(letters[0]) {
		o[letters[0]] = ""
		letters = letters[1:]
	}
	return letters[0], letters[1:], len(letters) == 1 && !isSwitch(letters[0])
}

// canBeValue reports whether a word belongs to the option before it. An option that we
// have never heard of may be a switch, and is taken for one if another option follows.
func canBeValue(letter byte, word string) bool {
	const takeValues = "BEFGIKMPSTVabcefgilmoprstwx"
	if letter == 'L' { // a number of minutes up to AFL++ 5.00, and a switch from then on
		_, err := strconv.Atoi(word)
		return err == nil
	}
	return strings.IndexByte(takeValues, letter) >= 0 || !isOption(word)
}

func isSwitch(letter byte) bool { return strings.IndexByte(switches, letter) >= 0 }

func isOption(word string) bool { return len(word) > 1 && word[0] == '-' }
