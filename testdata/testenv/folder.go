package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// WriteQueue fills a folder with inputs, named and numbered as in AFL's queue,
// and returns the folder.
func WriteQueue(t testing.TB, folder string, inputs ...string) string {
	t.Helper()
	if err := os.MkdirAll(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	for i, input := range inputs {
		path := filepath.Join(folder, fmt.Sprintf("id:%06d,test", i))
		if err := os.WriteFile(path, []byte(input), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

// ReadFiles returns the contents of the files that match a pattern, in order of name.
func ReadFiles(t testing.TB, pattern ...string) (contents []string) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(pattern...))
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		contents = append(contents, string(content))
	}
	return contents
}
