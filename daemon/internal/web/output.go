package web

// What `dsssched fuzz` keeps in its output folder: the summary, the report and the source view.
// The daemon only reads them, and a folder may have none.

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/shmproto/sourceview"
	"github.com/dsssched/dsssched/shmproto/status"
)

const reportFolder = "report"

// keptOutputs bounds the folders whose files are held in memory.
const keptOutputs = 4

// outputs are the folders that were looked at lately.
type outputs struct {
	mu     sync.Mutex
	byPath map[string]*output
}

// output is one folder. With the path "" it has nothing.
type output struct {
	path   string
	report cached[report]
	source cached[sourceview.View]
	files  fileIndex
}

func (all *outputs) at(path string) *output {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byPath[path] == nil {
		if all.byPath == nil || len(all.byPath) == keptOutputs {
			all.byPath = map[string]*output{}
		}
		all.byPath[path] = &output{path: path}
	}
	return all.byPath[path]
}

// cached is the content of a file, which is read again when the file has changed.
type cached[T any] struct {
	mu    sync.Mutex
	file  fs.FileInfo
	value *T
	err   error
}

// get returns nil and no error if there is no such file. The version changes with the file.
func (c *cached[T]) get(folder, name string, read func() (*T, error)) (value *T, version int64, err error) {
	file, err := os.Stat(filepath.Join(folder, name))
	if folder == "" || err != nil || !file.Mode().IsRegular() {
		return nil, 0, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !unchanged(c.file, file) {
		c.file = file
		c.value, c.err = read()
	}
	return c.value, file.ModTime().UnixMicro(), c.err
}

func unchanged(before, now fs.FileInfo) bool {
	return before != nil && os.SameFile(before, now) && before.Size() == now.Size() &&
		before.ModTime().Equal(now.ModTime())
}

func (o *output) readSummary() *status.Summary {
	if o.path == "" {
		return nil
	}
	summary, _ := status.ReadSummary(o.path) // without one the page shows what the daemon knows
	return summary
}

func (o *output) readSource() (view *sourceview.View, version int64, err error) {
	return o.source.get(o.path, sourceview.FileName,
		func() (*sourceview.View, error) { return sourceview.Read(o.path) })
}

// report is the part of report.json that the page shows. It leaves out the reproducers' bytes.
type report struct {
	Bugs   []bug `json:"bugs"`
	Nearby []bug `json:"nearby_bugs"`
	// Unchecked are earlier bugs that have not been replayed yet, as just after a resume.
	Unchecked []bug `json:"unchecked"`
	Compared  bool  `json:"compared"`
}

type bug struct {
	place
	ID         string   `json:"id"`
	Kind       string   `json:"kind"`
	Access     string   `json:"access"`
	Severity   string   `json:"severity"`
	New        bool     `json:"new"`
	Count      int      `json:"count"`
	CalledAt   *place   `json:"called_at,omitempty"`
	Causes     []place  `json:"causes"`
	Doubt      string   `json:"causes_doubt,omitempty"`
	Reproducer string   `json:"reproducer"`
	Input      string   `json:"input"`
	Harness    string   `json:"harness,omitempty"` // of the reproducer
	Harnesses  []string `json:"harnesses,omitempty"`

	HasParent bool `json:"has_parent"` // its input's name says from which seed it came
}

type place struct {
	sourceview.Place
	Evidence string `json:"evidence,omitempty"`
	// InView says that the source view has File.
	InView bool `json:"in_view"`
}

func (o *output) readReport() (*report, error) {
	name := filepath.Join(reportFolder, "report.json")
	r, _, err := o.report.get(o.path, name, func() (r *report, err error) {
		text, err := os.ReadFile(filepath.Join(o.path, name))
		if err == nil {
			err = json.Unmarshal(text, &r)
		}
		return r, err
	})
	return r, err
}

// linked returns a copy of the report whose places say whether a view, which may be nil, has them.
func (r report) linked(view *sourceview.View) *report {
	for _, list := range []*[]bug{&r.Bugs, &r.Nearby, &r.Unchecked} {
		bugs := make([]bug, len(*list))
		for i, b := range *list {
			bugs[i] = b.linked(view)
		}
		*list = bugs
	}
	return &r
}

func (b bug) linked(view *sourceview.View) bug {
	b.place = b.place.linked(view)
	if b.CalledAt != nil {
		b.CalledAt = new(b.CalledAt.linked(view))
	}
	causes := make([]place, len(b.Causes))
	for i, cause := range b.Causes {
		causes[i] = cause.linked(view)
	}
	b.Causes = causes
	_, _, b.HasParent = b.parent()
	b.HasParent = b.HasParent && b.Harness == "" // its seed may be in another harness's queue
	return b
}

// linked also takes a relative path, such as a sanitizer prints, if only one file ends with it.
func (p place) linked(view *sourceview.View) place {
	if view == nil || p.File == "" {
		return p
	}
	var matches []string
	for _, f := range view.Files {
		if f.Path == p.File || strings.HasSuffix(f.Path, "/"+filepath.Clean(p.File)) {
			matches = append(matches, f.Path)
		}
	}
	if p.InView = len(matches) == 1; p.InView {
		p.File = matches[0]
	}
	return p
}

// parent returns the fuzzer that saved the bug's input, and the number in its queue of the seed
// that it mutated. A resume renumbers the queue, and sets the crashes aside under a dated name.
func (b bug) parent() (fuzzer string, id int, known bool) {
	name := afl.ParseName(filepath.Base(b.Input))
	folder := filepath.Dir(b.Input)
	kind := afl.Kind(filepath.Base(folder))
	if len(name.Parents) == 0 || name.Peer != "" || kind != afl.Crashes && kind != afl.Hangs {
		return "", 0, false
	}
	return filepath.Base(filepath.Dir(folder)), name.Parents[0], true
}
