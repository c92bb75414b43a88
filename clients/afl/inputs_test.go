package afl

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestListInputs(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, path := range []string{
		"in/a", "in/.dot", "in/.git/config", "in/sub/b", "in/README.txt",
		"out/f/fuzzer_stats", "out/f/queue/id:000000", "out/f/queue/.state/x", "out/g/queue/id:000001",
		"out/f/crashes/README.txt", "out/f/crashes/id:000000", "out/report/report.json",
	} {
		testenv.Must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o644)))
	}
	testenv.Must(t, errors.Join(os.Symlink("a", "in/link"), os.Symlink("nowhere", "in/broken"),
		os.Symlink("..", "in/sub/loop"), unix.Mkfifo("in/pipe", 0o600)))

	for _, c := range []struct {
		folder          string
		kinds           []Kind
		listed, skipped []string
	}{
		{"in", nil, []string{".dot", "README.txt", "a", "link", "sub/b"}, []string{"broken", "pipe", "sub/loop"}},
		{"out", nil, []string{"f/queue/id:000000", "g/queue/id:000001"}, nil},
		{"out/f/", nil, []string{"queue/id:000000"}, nil},
		{"out/f/queue", nil, []string{"id:000000"}, nil},
		{"out", []Kind{Crashes, Hangs}, []string{"f/crashes/id:000000"}, []string{"f/crashes/README.txt"}},
	} {
		var listed, skipped []string
		inputs, err := ListInputs(c.folder, func(input Input, _ string) { skipped = append(skipped, input.Name) },
			c.kinds...)
		testenv.Must(t, err)
		for _, input := range inputs {
			listed = append(listed, input.Name)
			if input.Path != filepath.Join(c.folder, input.Name) {
				t.Errorf("%+v is not below %s", input, c.folder)
			}
		}
		if !slices.Equal(listed, c.listed) || !slices.Equal(skipped, c.skipped) {
			t.Errorf("%s: listed %q, skipped %q", c.folder, listed, skipped)
		}
	}
}

func TestReadInputNeitherBlocksNorReadsPastItsLimit(t *testing.T) {
	t.Chdir(t.TempDir())
	testenv.Must(t, errors.Join(os.WriteFile("four", []byte("four"), 0o644), os.WriteFile("huge", nil, 0o644),
		os.Truncate("huge", 1<<40), unix.Mkfifo("pipe", 0o600)))
	if input, err := ReadInput("four", 4); string(input) != "four" || err != nil {
		t.Errorf("%q, %v", input, err)
	}
	_, err := ReadInput("huge", 4)
	if tooLong, is := errors.AsType[*SizeError](err); !is || *tooLong != (SizeError{Size: 1 << 40, Limit: 4}) {
		t.Errorf("a huge file gives %v", err)
	}
	if _, err := ReadInput("pipe", 4); err == nil {
		t.Error("a pipe is read")
	}
}
