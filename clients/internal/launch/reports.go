package launch

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/internal/triage/report"
)

// A reportFolder is rewritten throughout a campaign, yet never loses a bug of an earlier run.
type reportFolder struct {
	path string
	say  func(string)
	// earlier has the ids of the bugs that the last run left in the folder.
	earlier []string
}

func openReportFolder(path string, say func(string)) *reportFolder {
	folder := &reportFolder{path: path, say: say}
	bugs, _ := os.ReadDir(filepath.Join(path, "bugs")) // there may never have been one
	for _, bug := range bugs {
		folder.earlier = append(folder.earlier, bug.Name())
	}
	return folder
}

// save first sets the earlier run's report aside, if that alone holds some bug: one that has
// been fixed, or one of another harness. So there are at most as many old reports as bugs.
func (f *reportFolder) save(r *triage.Report) error {
	wouldLose := func(id string) bool {
		kept, _ := fs.Glob(os.DirFS(filepath.Dir(f.path)), filepath.Base(f.path)+".*/bugs/"+id)
		return len(kept) == 0 &&
			!slices.ContainsFunc(r.Bugs, func(b *triage.Bug) bool { return b.ID == id }) &&
			!slices.ContainsFunc(r.Unchecked, func(b triage.Record) bool { return b.ID == id })
	}
	if slices.ContainsFunc(f.earlier, wouldLose) {
		name, err := setAside(f.path)
		if err != nil {
			return fmt.Errorf("keeping the earlier report: %w", err)
		}
		f.say("the earlier report has a bug that this one lacks, and is kept in " + name)
		f.earlier = nil
	}
	return report.Save(f.path, r)
}
