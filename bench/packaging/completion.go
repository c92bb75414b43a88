package main

import (
	"fmt"
	"strings"
)

// shells says where each looks for a program's completions, and writes them for
// a program that has only flags and then a command line of its own.
var shells = []struct {
	name, path string
	complete   func(program string, options []option) string
}{
	{"bash", "share/bash-completion/completions/%s", completeBash},
	{"zsh", zshFolder + "_%s", completeZsh},
	{"fish", "share/fish/vendor_completions.d/%s.fish", completeFish},
}

func completeBash(program string, options []option) string {
	var words []string
	for _, o := range options {
		if o.short != "" {
			words = append(words, "-"+o.short)
		}
		words = append(words, "--"+o.long)
	}
	return fmt.Sprintf(`_%[1]s() {
	if [[ $2 == -* && " ${COMP_WORDS[*]:0:COMP_CWORD} " != *" -- "* ]]; then
		mapfile -t COMPREPLY < <(compgen -W '%[2]s' -- "$2")
	fi
}
complete -o default -F _%[1]s %[1]s
`, program, strings.Join(words, " "))
}

func completeZsh(program string, options []option) string {
	script := "#compdef " + program + "\n_arguments -S"
	for _, o := range options {
		spec := "[" + strings.NewReplacer(`[`, `\[`, `]`, `\]`).Replace(o.meaning) + "]"
		if o.value != "" {
			spec += ":" + o.value + ":_files"
		}
		if o.short != "" {
			script += " \\\n\t" + quote("-"+o.short+spec)
		}
		script += " \\\n\t" + quote("--"+o.long+spec)
	}
	return script + " \\\n\t'*:target:_files'\n"
}

func completeFish(program string, options []option) (script string) {
	for _, o := range options {
		script += "complete -c " + program + " -l " + o.long
		if o.short != "" {
			script += " -s " + o.short
		}
		if o.value != "" {
			script += " -r"
		}
		script += " -d " + quote(o.meaning) + "\n"
	}
	return script
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
