package safetext

import (
	"os/exec"
	"strings"
	"testing"
)

func TestAShellReadsACommandBack(t *testing.T) {
	words := []string{"./target", "@@", "", "two words", "it's", "$(id) `id` *", "a\nb\x1b[2J1", "\xff'\\", "größe"}
	line := Command(words...)
	if line != Message(line) || strings.Contains(line, "\n") || !strings.HasPrefix(line, "./target @@ ") {
		t.Errorf("not one plain line: %q", line)
	}
	got, err := exec.Command("bash", "-c", `printf '%s\0' `+line).Output()
	if want := strings.Join(words, "\x00") + "\x00"; err != nil || string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
