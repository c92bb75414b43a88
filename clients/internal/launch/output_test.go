package launch

import (
	"slices"
	"testing"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestResumedQueueGainsEachSeedOnce(t *testing.T) {
	// After a kill in the middle of a resume, afl-fuzz reads _resume and deletes queue.
	for _, queue := range []string{"queue", "_resume"} {
		w := &workshop{t: t, folder: t.TempDir()}
		p := &plan{Options: &Options{Output: w.folder}, engine: &engine{version: "4.04c"}}
		r := &role{name: "main", build: &build{name: "main"}}
		for _, seed := range []string{"trimmed since", "found here", "new"} {
			w.write(".seeds/main/"+afl.HashName([]byte(seed)), seed)
		}
		w.write("main/"+queue+"/id:000000,time:0,execs:0,orig:"+afl.HashName([]byte("trimmed since")), "trim")
		w.write("main/"+queue+"/id:000001,src:000000", "found here")
		w.write("main/plot_data", "")
		w.write("main/fuzzer_stats", "start_ti")
		for range 2 {
			testenv.Must(t, p.prepareResume(t.Context(), r))
		}
		if got := testenv.ReadFiles(t, w.path("main/"+queue+"/id:*")); !slices.Equal(got, []string{"trim", "found here", "new"}) {
			t.Errorf("%s holds %q", queue, got)
		}
		if stats := testenv.ReadFiles(t, w.path("main/fuzzer_stats")); len(stats) > 0 {
			t.Errorf("afl-fuzz would refuse %q", stats)
		}
	}
}
