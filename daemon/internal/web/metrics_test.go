package web

import (
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestMetricsFollowTheCampaign(t *testing.T) {
	s := startSite(t)
	s.amend(withEverything)
	f := s.attach("b", "main", figure1()...)
	f.fuzz(0)
	f.take()
	s.attach("b", "main", figure1()[1]).Report(4, true, "")
	s.attach("b", "main#2")
	s.attach("\xff", "\xff\n")
	s.expect("metrics", http.StatusOK,
		"# TYPE dsssched_picks_total counter", "# TYPE dsssched_seeds gauge", "\nprocess_cpu_seconds_total ",
		`dsssched_picks_total{build="b",target="parser"} 2`,
		`dsssched_picks_fuzzed_total{build="b",target="parser"} 1`,
		`dsssched_fallbacks_total{build="b",target="parser"} 4`,
		`dsssched_seeds_never_picked{build="b",target="parser"} 4`,
		`dsssched_edges{build="b",target="parser"} 6`,
		`dsssched_fuzzer_fault{build="b",fuzzer="main",target="parser"} 0`,
		`dsssched_fuzzer_fault{build="b",fuzzer="main#2",target="parser"} 1`,
		`dsssched_fuzzer_edges{build="b",fuzzer="main#2",target="parser"} 1`,
		`dsssched_steered_seconds_total{build="b",target="parser"} 190`,
		`dsssched_crashes_total{build="b",target="parser"} 7`,
		`dsssched_fuzzer_hangs_total{build="b",fuzzer="main",target="parser"} 2`,
		`dsssched_last_hang_timestamp_seconds{build="b",target="parser"} 1.7e+09`,
		`dsssched_group_bugs{group="/srv/<u>out</u>"} 3`, `dsssched_group_new_bugs{group="/srv/<u>out</u>"} 1`,
		`dsssched_group_member{build="b",follows="",group="/srv/<u>out</u>"} 1`,
		`dsssched_cluster_imported_total{build="b"} 22`, `dsssched_cluster_lag_messages{build="b"} 33`,
		`dsssched_cluster_peers{build="b"} 1`)
}

func TestMetricsAreWellNamedAndAllDocumented(t *testing.T) {
	s := startSite(t)
	s.amend(withEverything)
	s.attach("b", "main")
	text := s.expect("metrics", http.StatusOK)
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); len(problems) > 0 || err != nil {
		t.Error(problems, err)
	}
	manual, err := os.ReadFile(testenv.Path("docs", "reference", "monitoring.md"))
	testenv.Must(t, err)
	names := func(text string) []string {
		found := regexp.MustCompile(`dsssched_[a-z_]+`).FindAllString(text, -1)
		slices.Sort(found)
		return slices.Compact(found)
	}
	if served, documented := names(text), names(string(manual)); !slices.Equal(served, documented) {
		t.Errorf("served:\n%v\ndocumented:\n%v", served, documented)
	}
}
