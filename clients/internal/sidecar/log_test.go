package sidecar

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestALogStaysBoundedOverManyRuns(t *testing.T) {
	folder := t.TempDir()
	for range 100 {
		log := &Log{Path: filepath.Join(folder, "daemon.log")}
		_, _ = log.Write(bytes.Repeat([]byte("a line\n"), 10_000))
		_, _ = log.Write([]byte("the end"))
		if tail := log.Tail(); len(tail) > 8<<10 || !strings.HasSuffix(tail, "a line\nthe end") {
			t.Fatalf("the tail has %d bytes", len(tail))
		}
	}
	testenv.Eventually(t, "two files are left", func() bool {
		files, _ := os.ReadDir(folder)
		return len(files) == 2
	})
	text, err := os.ReadFile(filepath.Join(folder, "daemon.log"))
	if err != nil || len(text) > logMegabytes<<20 || !bytes.HasSuffix(text, []byte("the end")) {
		t.Errorf("the log has %d bytes: %v", len(text), err)
	}
}
