package main

import (
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/fuzzer"
)

func TestTerminalGetsOneLineThatFits(t *testing.T) {
	var screen strings.Builder
	c := console{out: &screen, width: func() int { return 25 }}
	c.progress(fuzzer.Stats{Elapsed: time.Minute, ExecsPerSecond: 12345, Edges: 67})
	c.notice("a name with \x1b[2J")
	want := eraseLine + "1m0s  12,345/s  edges 67" + eraseLine + "dssfuzz: a name with \\x1b[2J\n"
	if screen.String() != want {
		t.Errorf("got %q, want %q", &screen, want)
	}
}

func TestLogGetsALineEveryTenSeconds(t *testing.T) {
	var log strings.Builder
	c := console{out: &log}
	for second := range time.Duration(25) {
		c.progress(fuzzer.Stats{Elapsed: (second + 1) * time.Second})
	}
	text := log.String()
	if strings.Count(text, "\n") != 3 || !strings.Contains(text, "dssfuzz: 20s ") || strings.Contains(text, "\x1b") {
		t.Errorf("%q", text)
	}
}
