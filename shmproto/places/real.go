package places

import (
	"os"
	"path/filepath"
	"strings"
)

// Real returns the absolute path that has no symbolic link in it. Its last parts need not exist.
//
// filepath.Abs will not do, before or after filepath.EvalSymlinks: the working folder's own name may
// have links, and to clean link/../name misreads it.
func Real(path string) string {
	if !filepath.IsAbs(path) {
		here, err := os.Getwd()
		if err != nil {
			return path // whose first use fails
		}
		path = here + "/" + path
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	folder, name := filepath.Split(strings.TrimRight(path, "/"))
	return filepath.Join(Real(folder), name)
}
