package main

import (
	"os/exec"
	"strings"
	"testing"
	"time"
)

const sampleHelp = `Do one job with v1.2 of it. Then
.stop at C:\ with λ.

More.

Usage:
  tool sub [flags]

Examples:
  tool sub --in 'x'

Available Commands:
  help        Help about any command
  list        List things

Flags:
  -i, --in DIR   the user's folder
      --json     print JSON

Use "tool sub [command] --help" for more information about a command.
`

func sample(t *testing.T) help {
	t.Helper()
	h, err := parseHelp([]string{"tool", "sub"}, sampleHelp)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func TestManual(t *testing.T) {
	h := sample(t)
	page := h.manual("1.2.3", time.Unix(0, 0))
	for _, want := range []string{
		`.TH TOOL-SUB 1 1970-01-01 "dsssched 1.2.3" "User Commands"`,
		`tool\-sub \- Do one job with v1.2 of it`,
		`\&.stop at C:\e with \[u03BB].` + "\n.PP\nMore.",
		".SH COMMANDS\n.TP\n" + `.BR tool\-sub\-list (1)` + "\nList things\n.SH OPTIONS",
		`\fB\-i\fR, \fB\-\-in\fR \fIDIR\fR`,
		`\fB\-\-json\fR` + "\nprint JSON",
		".nf\n" + `tool sub \-\-in \(aqx\(aq` + "\n.fi",
	} {
		if !strings.Contains("\n"+page, "\n"+want+"\n") {
			t.Errorf("no line %q in:\n%s", want, page)
		}
	}
}

func TestHelpOfAnotherLayoutIsRefused(t *testing.T) {
	for _, text := range []string{"usage: tool", sampleHelp + "\nEnvironment:\n  HOME  a folder\n"} {
		if _, err := parseHelp([]string{"tool"}, text); err == nil {
			t.Errorf("accepted %q", text)
		}
	}
}

func TestBashCompletesFlagsUntilTheTarget(t *testing.T) {
	for words, want := range map[string]string{"tool -": "-i --in --json", "tool -i x --j": "--json", "tool -- ./target -": ""} {
		script := completeBash("tool", sample(t).options) +
			`COMP_WORDS=(` + words + `); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _tool tool "${COMP_WORDS[-1]}"; printf %s "${COMPREPLY[*]}"`
		if got, err := exec.Command("bash", "-c", script).CombinedOutput(); string(got) != want || err != nil {
			t.Errorf("%s: %q, %v; want %q", words, got, err, want)
		}
	}
}

func TestDebianVersion(t *testing.T) {
	for version, want := range map[string]string{
		"1.2.3": "1.2.3", "1.2.3-rc1": "1.2.3~rc1", "0.0.0-20260102030405-0123456789ab+dirty": "0.0.0~20260102030405.0123456789ab+dirty",
	} {
		if got := debianVersion(version); got != want {
			t.Errorf("%s: got %s, want %s", version, got, want)
		}
	}
}
