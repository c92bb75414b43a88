package testenv

import (
	"os"
	"strconv"
	"strings"
	"testing"
)

// SegmentsMadeBy counts the System V shared-memory segments that a process created.
func SegmentsMadeBy(t testing.TB, pid int) (n int) {
	table, err := os.ReadFile("/proc/sysvipc/shm")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(table)) {
		if strings.Fields(line)[4] == strconv.Itoa(pid) {
			n++
		}
	}
	return n
}
