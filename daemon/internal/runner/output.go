package runner

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// Output is what an AFL-style command line says about the fuzzer's output.
type Output struct {
	Folder   string // absolute; "" if the command names none
	instance string
	resumes  bool
}

// OutputOf reads -o, -i, -M and -S from the fuzzer's own arguments.
func OutputOf(command []string) (output Output, err error) {
	values := map[byte]string{}
	for i := 1; i < len(command) && command[i] != "--"; i++ {
		word := command[i]
		if len(word) < 2 || word[0] != '-' || !strings.Contains("oiMS", word[1:2]) {
			continue
		}
		value := word[2:]
		if value == "" && i+1 < len(command) {
			i++
			value = command[i]
		}
		if _, seen := values[word[1]]; !seen { // without a "--", later ones are the target's
			values[word[1]] = value
		}
	}
	output.instance, _, _ = strings.Cut(cmp.Or(values['M'], values['S'], "default"), ":")
	output.resumes = values['i'] == "-" || os.Getenv("AFL_AUTORESUME") != ""
	if values['o'] != "" {
		output.Folder, err = filepath.Abs(values['o'])
	}
	return output, err
}

// State returns the state folder beside the output, or "". AFL's sync and its
// tools pass over names that begin with a dot.
func (o Output) State() string {
	if o.Folder == "" {
		return ""
	}
	return filepath.Join(o.Folder, ".dsssched")
}

// StartsAfresh reports whether the fuzzer will replace every queue in the folder,
// so that stored seeds would describe inputs that no longer exist.
func (o Output) StartsAfresh() bool {
	entries, _ := os.ReadDir(o.Folder)
	for _, entry := range entries {
		if _, err := os.Stat(filepath.Join(o.Folder, entry.Name(), "queue")); err == nil && entry.Name() != o.instance {
			return false
		}
	}
	return !o.resumes
}
