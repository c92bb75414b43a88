package launch

import (
	"fmt"
	"os"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/dsssched/dsssched/clients/afl"
)

// A dictionary is the tokens of all the user's dictionaries, as one file. afl-fuzz takes only
// four, and passes over the lines that it cannot read, such as one after a byte-order mark.
type dictionary struct {
	text []byte
	// path is what the fuzzers are given, once the file is written. It stays "" if there is no token.
	path string
	file *os.File // open while path refers to it
}

func joinDictionaries(paths []string, say func(string)) (*dictionary, error) {
	var all [][]byte
	for _, path := range paths {
		tokens, err := afl.ReadDictionary(path, func(problem string) { say("warning: " + problem) })
		if err != nil {
			return nil, fmt.Errorf("--dict: %w", err)
		}
		text, tooLong := afl.FormatDictionary(tokens)
		switch {
		case tooLong > 0:
			say(fmt.Sprintf("warning: %s has %s of over %d bytes, which no fuzzer takes",
				path, english.Plural(tooLong, "token", ""), afl.MaxToken))
		case len(text) == 0:
			say(fmt.Sprintf("warning: %s holds no token", path))
		}
		all = append(all, tokens...)
	}
	text, _ := afl.FormatDictionary(all)
	return &dictionary{text: text}, nil
}

func (d *dictionary) write(path string) (err error) {
	if len(d.text) == 0 {
		return nil
	}
	if err := os.WriteFile(path, d.text, 0o600); err != nil {
		return err
	}
	d.path = path
	// afl-fuzz takes an @ for the start of a level, and Jenkins names its workspaces "job@2".
	if strings.Contains(path, "@") {
		d.file, err = os.Open(path)
		d.path = fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), d.file.Fd())
	}
	return err
}
