package main

import (
	"os"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/clients/cpus"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestLaunchArmGetsItsOwnCorpusAndEveryBuild(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("PATH", "")
	write(t, "in/seed", "abc")
	arms, err := parseArms([]string{"2xfuzz --fuzzer=dssfuzz"})
	if err != nil {
		t.Fatal(err)
	}
	one := trial{arm: arms[0], folder: "T", target: target{
		seeds: "in", command: []string{"./t"}, cmpLog: "./c", sanitizer: "./s",
		dictionaries: []string{"d"}, timeout: 50,
	}}
	commands, err := one.commands(t.Context(), []int{7, 8}, "S")
	const want = "env DSSSCHED_SOCKET=S taskset -c 7,8 dsssched fuzz --fuzzer=dssfuzz --corpus T/corpus " +
		"--output T/out --dict d --timeout 50 --cmplog ./c --sanitizer ./s -- ./t"
	if err != nil || len(commands) != 1 || strings.Join(commands[0], " ") != want {
		t.Errorf("got %q, %v\nwant %s", commands, err, want)
	}
	if seed, err := os.ReadFile("T/corpus/seed"); string(seed) != "abc" {
		t.Errorf("the copy of the seed is %q, %v", seed, err)
	}
}

func TestStockMixRunsTheDryRunsCommands(t *testing.T) {
	enterWithMaze(t)
	write(t, "in/seed", "abc")
	arms, err := parseArms([]string{"2xmix --jobs=2"})
	testenv.Must(t, err)
	one := trial{target: target{seeds: "in", command: []string{"./maze", "@@"}}, arm: arms[0], folder: "T"}
	commands, err := one.commands(t.Context(), cpus.Allowed(), "")
	if err != nil || len(commands) != 2 {
		t.Fatalf("%q, %v", commands, err)
	}
	for _, command := range commands {
		line := strings.Join(command, " ")
		testenv.ExpectText(t, line, "afl-fuzz ", "T/corpus ", "maze @@")
		if strings.Contains(line, "DSSSCHED_") || strings.Contains(line, "dsssched.so") {
			t.Errorf("this is no stock command: %s", line)
		}
	}
}
