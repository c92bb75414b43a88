package triage

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dsssched/dsssched/shmproto/safetext"
)

// Known holds an earlier report. A nil one holds nothing.
type Known struct {
	// SkipFrames are those under which its bugs were grouped.
	SkipFrames []*regexp.Regexp

	records, nearby []Record
	folder          string          // where its relative paths start, or ""
	names           map[string]bool // of its bugs' files
	// The files that belong to no bug: those that did not recur, and those of bugs fixed long ago.
	unreproduced, fixed map[Digest]bool
	// In format 1 such files have only names, and a hang was no bug.
	unreproducedNames, hangNames map[string]bool
}

// ReadKnown reads the JSON of an earlier report. Of each bug only the id is required.
func ReadKnown(path string) (*Known, error) {
	known, err := readKnown(path)
	if err != nil {
		const remedy = "known bugs come from what `dsssched triage --json` has printed, or a report.json"
		return nil, fmt.Errorf("%s: %w; %s", safetext.Terminal(path), withoutPath(err), remedy)
	}
	return known, nil
}

// validID also keeps an id from a file of known bugs fit to name a folder.
var validID = regexp.MustCompile(`^[0-9A-Za-z][\w-]{0,63}$`)

func readKnown(path string) (*Known, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if len(text) == 0 {
		return nil, errors.New("the file is empty, as it is when a shell redirects this command's output to it")
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, err
	}
	var r struct {
		Format          int
		Folder          string
		Bugs, Unchecked []Record
		Nearby          []Record `json:"nearby_bugs"`
		NotReproduced   []File   `json:"not_reproduced"`
		Hangs           []File
		FixedInputs     []Digest         `json:"fixed_inputs"`
		SkipFrames      []*regexp.Regexp `json:"skip_frames"`
	}
	err = json.Unmarshal(text, &r)
	switch {
	case r.Format > format:
		return nil, errors.New("it is from a later release of dsssched")
	case err != nil:
		return nil, err
	case r.Bugs == nil:
		return nil, errors.New(`it has no list of "bugs"`)
	}

	k := &Known{
		folder:            r.Folder,
		names:             map[string]bool{},
		unreproduced:      map[Digest]bool{},
		fixed:             map[Digest]bool{},
		unreproducedNames: map[string]bool{},
		hangNames:         map[string]bool{},
	}
	k.SkipFrames = slices.DeleteFunc(r.SkipFrames, func(pattern *regexp.Regexp) bool { return pattern == nil })
	listed := len(r.Bugs) + len(r.Unchecked)
	ids := map[string]bool{}
	for i, record := range slices.Concat(r.Bugs, r.Unchecked, r.Nearby) {
		switch {
		case !validID.MatchString(record.ID):
			return nil, fmt.Errorf("bug %d has the id %q, which is not one of ours", i+1, record.ID)
		case ids[record.ID]: // the first with an id counts
		case i < listed:
			k.records = append(k.records, record)
		default:
			k.nearby = append(k.nearby, record)
		}
		ids[record.ID] = true
		for _, input := range record.Inputs {
			k.names[filepath.Base(input)] = true
		}
	}
	for _, digest := range r.FixedInputs {
		k.fixed[digest] = true
	}
	for _, f := range r.NotReproduced {
		k.unreproduced[f.Digest] = true
		k.unreproducedNames[filepath.Base(string(f.Name.Name))] = f.Digest == Digest{}
	}
	for _, f := range r.Hangs {
		k.hangNames[filepath.Base(string(f.Name.Name))] = f.Digest == Digest{}
	}
	return k, nil
}

// bugs returns the report's bugs, of which none has been replayed.
func (k *Known) bugs(known bool) (bugs []*earlierBug) {
	if k == nil {
		return nil
	}
	for i, record := range slices.Concat(k.records, k.nearby) {
		for _, e := range partsOf(record, k.folder) {
			e.known = known
			e.nearby = i >= len(k.records)
			bugs = append(bugs, e)
		}
	}
	return bugs
}

// lists reports whether one of the report's bugs has a file of this name.
func (k *Known) lists(path string) bool { return k != nil && k.names[filepath.Base(path)] }

func (k *Known) hasFixed(content Digest) bool { return k != nil && k.fixed[content] }

func (k *Known) listsUnreproduced(f *file) bool {
	return k != nil && (k.unreproduced[f.digest] || k.unreproducedNames[filepath.Base(f.Path)])
}

func (k *Known) listsHang(f *file) bool { return k != nil && k.hangNames[filepath.Base(f.Path)] }
