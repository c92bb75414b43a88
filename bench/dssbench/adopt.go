package main

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// adoptFromFolder lets the trials that a folder holds stand in for flags that were left out.
// So a folder opens whatever the defaults were when it was made.
func (e *experiment) adoptFromFolder() error {
	recorded, err := e.recordedSettings()
	if err != nil || len(recorded) == 0 {
		return err
	}
	for flag, value := range map[string]*time.Duration{"time": &e.length, "grow": &e.grow} {
		if text, known := recorded["--"+flag]; known && !e.given(flag) {
			if *value, err = time.ParseDuration(text); err != nil {
				return fmt.Errorf("%s: %w", e.settingsFile(), err)
			}
		}
	}
	if !e.onlyReport {
		return nil
	}
	if !e.given("targets") {
		e.targetNames = recorded.names("target ")
	}
	if !e.given("arm") {
		e.adoptArms(recorded)
	}
	if !e.given("trials") {
		for _, file := range e.completions() {
			number, _ := strconv.Atoi(path.Base(path.Dir(file))) // a growth has none
			e.trials = max(e.trials, number)
		}
	}
	return nil
}

var stockArms = []string{"afl", "afl-z", "afl-cmplog", "afl-z-cmplog", "libfuzzer"}

// adoptArms takes every arm of the folder. Unless one was named, the baseline is a stock
// fuzzer, or else an arm without a daemon.
func (e *experiment) adoptArms(recorded settings) {
	var steered []string
	for _, name := range recorded.names("arm ") {
		switch known, err := parseArm(name); {
		case err != nil:
			e.armTexts = append(e.armTexts, name+"="+recorded["arm "+name])
		case known.steered():
			steered = append(steered, name)
		default:
			e.armTexts = append(e.armTexts, name)
		}
		if !e.given("baseline") && slices.Contains(stockArms, name) {
			e.baselineTexts = append(e.baselineTexts, name)
		}
	}
	e.armTexts = append(e.armTexts, steered...)
}

func (s settings) names(kind string) (names []string) {
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if name, found := strings.CutPrefix(key, kind); found {
			names = append(names, name)
		}
	}
	return names
}
