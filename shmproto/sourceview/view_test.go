package sourceview

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/testdata/testenv"
)

const markup = `</script><img src=x onerror=alert(1)><!--`

func example() *View {
	return &View{
		Program: markup, Places: map[uint32]Place{7: {File: "/src/a.c", Line: 2}},
		Files: []File{{
			Path: "/src/a.c", Text: markup,
			Lines: []Line{{Number: 1}, {Number: 2, Reached: true, Edges: []uint32{7}}},
		}},
	}
}

func TestViewIsReadAsWritten(t *testing.T) {
	folder, written := t.TempDir(), example()
	if _, err := Read(folder); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("without a file: %v", err)
	}
	testenv.Must(t, written.Write(folder))
	v, err := Read(folder)
	testenv.Must(t, err)
	if !reflect.DeepEqual(v, written) ||
		!slices.Equal(v.EdgesAt("/src/a.c", 2), []uint32{7}) || v.EdgesAt("/src/a.c", 3) != nil {
		t.Errorf("read %+v", v)
	}
	if v.File("/etc/passwd") != nil || v.File("/src/../src/a.c") != nil {
		t.Error("a file is found that the view does not name")
	}
	if overview := v.Overview(); overview.Files[0].Text != "" || v.Files[0].Text != markup {
		t.Errorf("the overview is %+v", overview)
	}

	testenv.Must(t, os.WriteFile(filepath.Join(folder, FileName), []byte(`{"format":1,"files":[`), 0o600))
	if _, err := Read(folder); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("a cut file: %v", err)
	}
}

func TestPageKeepsSourceAsTextAndAllowsOnlyItsOwnScript(t *testing.T) {
	var page strings.Builder
	testenv.Must(t, example().WriteHTML(&page))
	if strings.Contains(page.String(), "<img") {
		t.Error("the source has become markup")
	}
	for _, element := range []string{"script", "style"} {
		content := regexp.MustCompile(`(?s)<` + element + `>(.*?)</` + element + `>`).FindStringSubmatch(page.String())
		testenv.ExpectText(t, page.String(), element+"-src "+hashSource(content[1])+";")
	}
}
