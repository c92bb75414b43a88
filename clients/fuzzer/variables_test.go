package fuzzer

import (
	"errors"
	"testing"
	"time"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestVariablesAreReadOnlyOnRequestAndInTheirUnits(t *testing.T) {
	for name, value := range map[string]string{
		"AFL_SYNC_TIME": "2", "AFL_FUZZER_STATS_UPDATE_INTERVAL": "3", "AFL_HANG_TMOUT": "4", "AFL_EXIT_ON_TIME": "0",
		"AFL_INPUT_LEN_MIN": "5", "AFL_INPUT_LEN_MAX": "6", "AFL_NO_AUTODICT": "1", "AFL_NO_SYNC": "",
	} {
		t.Setenv(name, value)
	}
	options := repeatable(t, maze(t, persistent), 0, "hello")
	if f := opened(t, options); f.settings != defaultSettings {
		t.Errorf("without a request: %+v", f.settings)
	}
	options.Output = t.TempDir()
	options.AFLVariables = true
	options.MaxLength = 7
	want := settings{
		syncInterval:     2 * time.Minute,
		statsInterval:    3 * time.Second,
		hangTimeout:      4 * time.Millisecond,
		noAutoDictionary: true,
	}
	if f := opened(t, options); f.settings != want || f.MinLength != 5 || f.MaxLength != 7 {
		t.Errorf("%+v, with lengths from %d to %d", f.settings, f.MinLength, f.MaxLength)
	}
}

func TestDoneNeedsBarrenCyclesAndNoFreshEntry(t *testing.T) {
	f := opened(t, repeatable(t, maze(t, persistent), 0, "hello"))
	f.exitWhenDone = true
	for range doneCycles + 1 {
		testenv.Must(t, f.checkDone())
		f.countRound()
	}
	testenv.Must(t, f.checkDone())
	f.queue.charge(f.queue.entries[0], 1)
	if err := f.checkDone(); !errors.Is(err, errFinished) {
		t.Errorf("after every entry has had a round: %v", err)
	}
}
