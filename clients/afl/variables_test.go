package afl

import (
	"slices"
	"strings"
	"testing"
)

func TestVariablesMeanWhatTheyMeanToAFL(t *testing.T) {
	e := Environment{
		"AFL_NO_AFFINITY=0", "AFL_NO_UI=1", "AFL_NO_UI=", "AFL_CRASHING_SEEDS_AS_NEW_CRASH=0",
		"AFL_KILL_SIGNAL= 9 ", "AFL_MAP_SIZE=1k", `AFL_TARGET_ENV=A=1 B='two words' C=`, "HOME=/",
	}
	for name, want := range map[string]bool{
		"AFL_NO_AFFINITY": true, "AFL_NO_UI": false, "AFL_NO": false, "AFL_CRASHING_SEEDS_AS_NEW_CRASH": false,
	} {
		if e.IsOn(name) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
	if n, isSet, err := e.Number("AFL_KILL_SIGNAL", "a signal", 1, 64); n != 9 || !isSet || err != nil {
		t.Errorf("the signal is %d, %v, %v", n, isSet, err)
	}
	if _, _, err := e.Number("AFL_MAP_SIZE", "a size", 1, 64); err == nil || !strings.Contains(err.Error(), "a size") {
		t.Errorf("a size with a unit: %v", err)
	}
	ignored := e.Ignored("AFL_NO_AFFINITY", "AFL_TARGET_ENV", "AFL_CRASHING_SEEDS_AS_NEW_CRASH")
	if !slices.Equal(ignored, []string{"AFL_KILL_SIGNAL", "AFL_MAP_SIZE"}) {
		t.Errorf("ignored: %v", ignored)
	}
	if settings, err := e.ForTarget(); err != nil || !slices.Equal(settings, Environment{"A=1", "B=two words", "C="}) {
		t.Errorf("for the target: %q, %v", settings, err)
	}
	if _, err := (Environment{"AFL_TARGET_ENV=A='open"}).ForTarget(); err == nil {
		t.Error("an open quote is taken")
	}
}
