package status

import (
	"os"
	"path/filepath"
)

// WorkingFolder returns where the relative paths of the run in an output folder start today. That
// is Folder, unless the output folder has left it and lies in the current one with the plain build,
// as after a checkout has been moved or copied.
func (s *Summary) WorkingFolder(output string) string {
	holdsOutput := func(folder string) bool {
		absolute, _ := filepath.Abs(output)
		relative, err := filepath.Rel(folder, absolute)
		return err == nil && filepath.IsLocal(relative)
	}
	here, _ := os.Getwd()
	if _, err := os.Stat(s.target()[0]); err == nil && holdsOutput(here) && !holdsOutput(s.Folder) {
		return here
	}
	return s.Folder
}
