package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestLaunchArmGetsItsOwnCorpusAndEveryBuild(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("PATH", "")
	write(t, "in/seed", "abc")
	arms, err := parseArms([]string{"2xfuzz --fuzzer=dssfuzz"})
	if err != nil {
		t.Fatal(err)
	}
	one := trial{target: target{seeds: "in", command: []string{"./t"}, cmpLog: "./c", sanitizer: "./s", dictionaries: []string{"d"}, timeout: 50}, arm: arms[0], folder: "T"}
	commands, err := one.commands(t.Context(), []int{7, 8}, "")
	const want = "taskset -c 7,8 dsssched fuzz --fuzzer=dssfuzz --corpus T/corpus --output T/out --dict d --timeout 50 --cmplog ./c --sanitizer ./s -- ./t"
	if err != nil || len(commands) != 1 || strings.Join(commands[0], " ") != want {
		t.Errorf("got %q, %v\nwant %s", commands, err, want)
	}
	if seed, err := os.ReadFile("T/corpus/seed"); string(seed) != "abc" {
		t.Errorf("the copy of the seed is %q, %v", seed, err)
	}
}

func TestStockMixRunsTheDryRunFromTheSeeds(t *testing.T) {
	need(t, "bash", "printf")
	const script = "# not -i this -o one\nA=1 printf %s, -M main -i 'a b/.seeds/main' -o 'a b' -- ./t -i x -o y\n"
	commands := stockCommands(script, nil, "my seeds")
	if len(commands) != 1 {
		t.Fatalf("%q", commands)
	}
	printed, err := exec.Command(commands[0][0], commands[0][1:]...).Output()
	if want := "-M,main,-i,my seeds,-o,a b,--,./t,-i,x,-o,y,"; string(printed) != want {
		t.Errorf("got %q, %v; want %q", printed, err, want)
	}
}
