package launch

import (
	"slices"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestSieveKeepsWhatTheBuildSurvives(t *testing.T) {
	s := &sieve{build: &build{command: []string{testenv.InstalledAFL.Target(t, maze), "@@"}}, folder: t.TempDir(), timeout: time.Minute}
	defer s.close()
	var outcomes []forkserver.Outcome
	for _, input := range []string{"FUZ!", "#kill", "", "fine"} {
		outcome, err := s.try(t.Context(), []byte(input))
		testenv.Must(t, err)
		outcomes = append(outcomes, outcome)
	}
	if want := []forkserver.Outcome{forkserver.Crashed, forkserver.Crashed, forkserver.Finished, forkserver.Finished}; !slices.Equal(outcomes, want) {
		t.Errorf("got %v, want %v", outcomes, want)
	}
	if kept := testenv.ReadFiles(t, s.folder, "*"); !slices.Equal(kept, []string{"fine"}) || s.kept != 1 || s.build.slowest <= 0 {
		t.Errorf("it kept %q, counted %d, and the slowest took %v", kept, s.kept, s.build.slowest)
	}
}

func TestTargetThatIgnoresItsInputIsNoticed(t *testing.T) {
	for argument, want := range map[string]bool{"@@": false, "/dev/null": true} {
		s := &sieve{build: &build{command: []string{testenv.InstalledAFL.Target(t, maze), argument}}, folder: t.TempDir(), timeout: time.Minute}
		_, err := s.try(t.Context(), []byte("Fine"))
		testenv.Must(t, err)
		if got := s.seemsDeaf(t.Context()); got != want {
			t.Errorf("with %s it seems deaf: %v", argument, got)
		}
		s.close()
	}
}
