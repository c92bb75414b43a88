package term

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// drawn returns what one step of a bar puts on a terminal.
func drawn(t *testing.T) string {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	testenv.Must(t, err)
	defer screen.Close()
	testenv.Must(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(screen.Fd()), unix.TIOCGPTN)
	testenv.Must(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	testenv.Must(t, err)
	defer terminal.Close()

	usual := os.Stderr
	os.Stderr = terminal
	NewProgress("tracing").Step(5)
	os.Stderr = usual

	_, err = terminal.WriteString("\x00")
	testenv.Must(t, err)
	text, err := bufio.NewReader(screen).ReadString(0)
	testenv.Must(t, err)
	return strings.TrimSuffix(text, "\x00")
}

func TestTheBarIsDrawnUnlessItIsTurnedOff(t *testing.T) {
	t.Setenv("AFL_NO_UI", "")
	testenv.ExpectText(t, drawn(t), "tracing", "1/5")
	t.Setenv("AFL_NO_UI", "1")
	if text := drawn(t); text != "" {
		t.Errorf("drew %q", text)
	}
}
