package afl

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func open(t *testing.T, root, name string, resume bool) *Output {
	t.Helper()
	o, err := OpenOutput(root, name, resume)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { o.Close() })
	return o
}

func add(t *testing.T, o *Output, kind Kind, inputs ...string) (last File) {
	t.Helper()
	for _, input := range inputs {
		var err error
		if last, err = o.Add(kind, "test", []byte(input)); err != nil {
			t.Fatal(err)
		}
	}
	return last
}

func TestOpenNeverTakesOverByAccident(t *testing.T) {
	for _, kind := range []Kind{Queue, Crashes, Hangs} {
		root := t.TempDir()
		refused := func(name string, resume bool, want string) {
			t.Helper()
			if _, err := OpenOutput(root, name, resume); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		refused("../a", false, "letters, digits")
		refused("a", true, "no earlier run")
		o := open(t, root, "a", false)
		add(t, o, kind, "0", "1")
		refused("a", true, "in use")
		o.Close()
		refused("a", false, "holds an earlier run")
		if file := add(t, open(t, root, "a", true), kind, "2"); file.Name != "id:000002,test" {
			t.Errorf("after resuming: %s", file.Name)
		}
	}
}

func TestReadersSeeOnlyWholeFiles(t *testing.T) {
	const size = 1 << 18
	o := open(t, t.TempDir(), "a", false)
	file := add(t, o, Queue, strings.Repeat("a", size))
	written := make(chan error)
	go func() {
		var err error
		for i := 0; i < 50 && err == nil; i++ {
			err = o.Replace(file, bytes.Repeat([]byte{byte(i)}, size))
		}
		written <- err
	}()
	for {
		select {
		case err := <-written:
			if err != nil {
				t.Fatal(err)
			}
			return
		default:
		}
		names, _ := os.ReadDir(o.Path("queue"))
		input, err := os.ReadFile(o.Path("queue", file.Name))
		if err != nil || len(names) != 1 || len(input) != size || bytes.Count(input, input[:1]) != size {
			t.Errorf("%d files, one of %d bytes: %v", len(names), len(input), err)
			<-written
			return
		}
	}
}

func TestFailedWriteLeavesNoFileAndNoGap(t *testing.T) {
	o := open(t, t.TempDir(), "a", false)
	if err := os.Symlink("/dev/full", o.Path(".partial")); err != nil {
		t.Fatal(err)
	}
	_, err := o.Add(Queue, "test", []byte("lost"))
	if err == nil || !strings.Contains(err.Error(), "no space left on device; what was saved before is intact") {
		t.Error(err)
	}
	os.Remove(o.Path(".partial"))
	add(t, o, Queue, "kept")
	if files, _ := o.List(Queue); fmt.Sprint(files) != "[{0 id:000000,test}]" {
		t.Error(files)
	}
}

func TestSyncPassesEachInputOnce(t *testing.T) {
	root := t.TempDir()
	us, peer := open(t, root, "us", false), open(t, root, "peer", false)
	stop := errors.New("stop")
	expect := func(stopAt, want string) {
		t.Helper()
		var got string
		err := us.Sync(4, func(name string, id int, input []byte) error {
			if string(input) == stopAt {
				return stop
			}
			got += fmt.Sprintf("%s/%d=%s ", name, id, input)
			return nil
		})
		if got != want || errors.Is(err, stop) != (stopAt != "-") {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
	add(t, us, Queue, "own")
	add(t, peer, Queue, "a", "too long", "b", "c")
	expect("c", "peer/0=a peer/2=b ")
	unfinished := add(t, peer, Queue, "")
	expect("-", "peer/3=c ")

	us.Close()
	us = open(t, root, "us", true)
	if err := peer.Replace(unfinished, []byte("d")); err != nil {
		t.Fatal(err)
	}
	expect("-", "peer/4=d ")
	expect("-", "")

	if err := os.RemoveAll(peer.Path()); err != nil {
		t.Fatal(err)
	}
	add(t, open(t, root, "peer", false), Queue, "new")
	expect("-", "peer/0=new ")
	expect("-", "")
}

func TestHistorySurvivesInStatsThatAreSafeToSource(t *testing.T) {
	o := open(t, t.TempDir(), "a", false)
	want := History{
		RunTime: time.Hour, Timeout: 40 * time.Millisecond, Execs: 1 << 40,
		Cycles: 1, Found: 2, Imported: 3, LastFind: 4, LastCrash: 5, LastHang: 6,
	}
	if err := o.WriteProgress(Progress{History: want, MapLen: 1, Target: "./a\"$(b)`c`\nd"}); err != nil {
		t.Fatal(err)
	}
	if got := o.History(); got != want {
		t.Errorf("got %+v", got)
	}
	text, _ := os.ReadFile(filepath.Join(o.Path(), statsFile))
	if !strings.Contains(string(text), ": ./a___b__c__d\n") {
		t.Errorf("%s", text)
	}
}

func TestTotalsSurviveTheLossOfStats(t *testing.T) {
	o := open(t, t.TempDir(), "a", false)
	for _, details := range []string{
		"time:0,execs:0,orig:time:99999999,op:x",
		"src:000000,time:5000,execs:70,op:havoc",
		"sync:b,src:000001",
	} {
		_, err := o.Add(Queue, details, []byte("x"))
		testenv.Must(t, err)
	}
	testenv.Must(t, o.WriteProgress(Progress{History: History{RunTime: time.Minute, Execs: 900, Cycles: 3}, MapLen: 1}))
	testenv.Must(t, o.appendPlot("61, 3, 0\x00\x00\x00"))
	for _, c := range []struct {
		lost string
		want History
	}{
		{statsFile, History{RunTime: time.Minute, Execs: 900, Cycles: 3, Found: 1, Imported: 1}},
		{plotFile, History{RunTime: 5 * time.Second, Execs: 70, Found: 1, Imported: 1}},
	} {
		testenv.Must(t, os.Truncate(o.Path(c.lost), 0))
		if got := o.History(); got != c.want {
			t.Errorf("without %s: %+v", c.lost, got)
		}
	}
}

func TestFilesWithoutNumbersAreOfferedUntilTheyRest(t *testing.T) {
	root := t.TempDir()
	us, peer := open(t, root, "us", false), open(t, root, "peer", false)
	add(t, peer, Queue, "numbered")
	for _, c := range []struct{ content, want string }{
		{"ha", "-1=ha 0=numbered "},
		{"hashed", "-1=hashed "},
		{"", ""},
	} {
		if c.content != "" {
			testenv.Must(t, os.WriteFile(peer.Path("queue", strings.Repeat("5a", 20)), []byte(c.content), 0o600))
		}
		got := ""
		testenv.Must(t, us.Sync(100, func(_ string, id int, input []byte) error {
			got += fmt.Sprintf("%d=%s ", id, input)
			return nil
		}))
		if got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
