package places_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/dsssched/dsssched/shmproto/places"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestRealFromAFolderThatWasEnteredByALink(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	testenv.Must(t, err)
	testenv.Must(t, os.MkdirAll(root+"/disk/project/out", 0o755))
	testenv.Must(t, os.Symlink("disk/project", root+"/link"))
	t.Chdir(root + "/link")
	for path, want := range map[string]string{
		"":                     "/disk/project",
		"out/":                 "/disk/project/out",
		"out/not/yet/":         "/disk/project/out/not/yet",
		"../beside":            "/disk/beside",
		root + "/link/../name": "/disk/name",
	} {
		if got := places.Real(path); got != root+want {
			t.Errorf("%q is %s, want %s", path, got, root+want)
		}
	}
}
