package forkserver

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// standIn is a command that plays the script; see standin.c.
func standIn(t testing.TB, script string) []string {
	// Deferring keeps the compiler's fork server from starting ahead of the script.
	t.Setenv("AFL_DEFER_FORKSRV", "1")
	return append([]string{testenv.Target(t, "testdata/targets/standin.c")}, strings.Split(script, " ")...)
}

func TestHandshakes(t *testing.T) {
	const words = ">7 =\x02ab\x03cde"
	for name, c := range map[string]struct {
		script     string
		mapSize    int
		dictionary string
	}{
		"classic":               {">0 serve", 1 << 16, "[]"},
		"4.0x":                  {">c20007cf serve", 1000, "[]"},
		"4.0x largest map":      {">c2ffffff serve", 8 << 20, "[]"},
		"4.0x shared input":     {">c30007cf <81000001 shm serve", 1000, "[]"},
		"4.0x dictionary":       {">d20007cf <90000001 " + words + " serve", 1000, "[ab cde]"},
		"4.0x both":             {">d30007cf <91000001 shm " + words + " serve", 1000, "[ab cde]"},
		"4.0x old quirk":        {">cf0007cf serve", 1000, "[]"},
		"4.20":                  {">41464c01 <beb9b3fe >1 >800000 >41464c01 serve", 8 << 20, "[]"},
		"4.20 with all":         {">41464c01 <beb9b3fe >803 >3e9 " + words + " >41464c01 shm serve", 1001, "[ab cde]"},
		"5.x, as it offers C11": {">41464c01 <beb9b3fe >20000001 >3e8 >41464c01 serve", 1000, "[]"},
		"IJON and a bug map":    {">41464c01 <beb9b3fe >4000011 >113e8 >41464c01 serve", 1000, "[]"},
		"4.20 torn last word":   {">41464c01 <beb9b3fe >800 >5 =\x02ab\x09c >41464c01 serve", 1 << 16, "[ab]"},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, Options{Command: standIn(t, c.script)})
			if got := fmt.Sprintf("%s", s.Dictionary()); len(s.Map()) != c.mapSize || got != c.dictionary {
				t.Fatalf("a map of %d and the dictionary %s", len(s.Map()), got)
			}
			for _, edge := range []int{c.mapSize - 1, 999, 999} {
				run(t, s, string(binary.NativeEndian.AppendUint32(nil, uint32(edge))))
				if hits := s.Map()[edge]; hits != 1 {
					t.Errorf("edge %d has %d hits, want 1", edge, hits)
				}
			}
		})
	}
}

func TestOnlyEdgesAreInTheMap(t *testing.T) {
	const edges, ijonAndBugMap = 1000, 0x1000 + 0x10000
	script := fmt.Sprintf(">41464c01 <beb9b3fe >24000011 >%x >41464c01 serve", edges+ijonAndBugMap)
	s := start(t, Options{Command: standIn(t, script)})
	// A maximum that was not cleared would hide a smaller one from the target's next run.
	for position, want := range map[int]byte{0: 0, 1: 0, 4: 0, edges - 1: 1, edges: 1, edges + ijonAndBugMap - 1: 1} {
		for range 2 {
			run(t, s, string(binary.NativeEndian.AppendUint32(nil, uint32(position))))
		}
		if got := s.coverage[position]; got != want || len(s.Map()) != edges {
			t.Errorf("byte %d holds %d, and the map has %d", position, got, len(s.Map()))
		}
	}
}

func TestAFLsDriverForLibFuzzerHarnesses(t *testing.T) {
	const source = "testdata/targets/harness.c"
	s := start(t, Options{Command: []string{testenv.Target(t, source, "-fsanitize=fuzzer")}})
	if bad, good := run(t, s, "!"), run(t, s, "?"); bad.Outcome != Crashed || good.Outcome != Finished {
		t.Errorf("it %v and %v", bad.Outcome, good.Outcome)
	}
}

func TestStartErrors(t *testing.T) {
	file := func(text string, mode os.FileMode) []string {
		path := filepath.Join(t.TempDir(), "target")
		if err := os.WriteFile(path, []byte(text), mode); err != nil {
			t.Fatal(err)
		}
		return []string{path}
	}
	for want, command := range map[string][]string{
		"no target":                       nil,
		"does not exist":                  {"./missing"},
		"is not in $PATH":                 {"no-such-program"},
		"is not an executable file":       file("text", 0o600),
		"exec format error":               file("text", 0o700),
		"is not instrumented":             {"true"},
		"is a script that exited":         file("#!/bin/sh\n", 0o700),
		"crashed on start":                standIn(t, "abort"),
		`it printed "no licence file"`:    standIn(t, "fail"),
		"its map has more than":           standIn(t, ">f800018f"),
		"could not attach":                standIn(t, ">effe0008"),
		"version 2 of":                    standIn(t, ">41464c02 idle"),
		"a map of 8388609 edges":          standIn(t, ">41464c01 <beb9b3fe >1 >800001 >41464c01 idle"),
		"ends in 0x5":                     standIn(t, ">41464c01 <beb9b3fe >0 >5 idle"),
		"a dictionary of 4294967295 byte": standIn(t, ">d20007cf <90000001 >ffffffff idle"),
	} {
		_, err := Start(t.Context(), Options{Command: command, StartTimeout: patience})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", command, err, want)
		}
	}
}

func TestSilentTarget(t *testing.T) {
	command := standIn(t, "idle")
	_, err := Start(t.Context(), Options{Command: command, StartTimeout: 50 * time.Millisecond})
	if err == nil || !strings.Contains(err.Error(), "did not answer the fork-server handshake within 50ms") {
		t.Error(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	options := Options{Command: command, StartTimeout: time.Hour}
	if _, err := Start(ctx, options); !errors.Is(err, context.DeadlineExceeded) {
		t.Error(err)
	}
}

func TestImpossiblePIDIsNotKilled(t *testing.T) {
	s := start(t, Options{Command: standIn(t, ">0 <0 >0 idle")})
	if _, err := s.Run(nil, time.Millisecond); err == nil || !strings.Contains(err.Error(), "process id 0") {
		t.Error(err)
	}
}

func TestRefusedSharedMemory(t *testing.T) {
	if _, _, err := newSegment(0); err == nil || !strings.Contains(err.Error(), "the kernel refused") {
		t.Error(err)
	}
}
