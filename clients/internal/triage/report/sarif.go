package report

import (
	"cmp"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/dsssched/dsssched/clients/internal/coverage"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/target/stack"
	"github.com/dsssched/dsssched/shmproto/places"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

const (
	sarifSchema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
	sourceRoot  = "SRCROOT"
)

type object = map[string]any

// grades gives each severity SARIF's level, and the score by which code scanning names it.
var grades = map[string]struct{ level, score string }{
	"critical": {"error", "9.5"},
	"high":     {"error", "8.0"},
	"medium":   {"warning", "5.5"},
	"low":      {"warning", "3.0"},
}

// A sarifLog gives paths below the working directory relative to it, as code scanning needs.
type sarifLog struct {
	root           string // without symbolic links
	rules, results []object
}

func writeSARIF(w io.Writer, r *triage.Report) error {
	root, err := os.Getwd()
	if err != nil {
		return err
	}
	log := sarifLog{root: places.Real(root), rules: []object{}, results: []object{}}
	for _, b := range slices.Concat(r.Bugs, r.Nearby) {
		result := log.addBug(b)
		switch {
		case r.Compared && b.New:
			result["baselineState"] = "new"
		case r.Compared:
			result["baselineState"] = "unchanged"
		}
	}
	for _, file := range r.NotReproduced {
		if file.New {
			log.addUnreproduced(file)
		}
	}
	if r.Coverage != nil && r.Coverage.Change != nil {
		for _, missed := range r.Coverage.Change.Missed {
			log.addUnreached(missed)
		}
	}
	run := object{
		"tool":               object{"driver": object{"name": "dsssched", "rules": log.rules}},
		"originalUriBaseIds": object{sourceRoot: object{"uri": fileURI(strings.TrimSuffix(log.root, "/") + "/")}},
		"results":            log.results,
	}
	return safetext.WriteJSON(w, object{"$schema": sarifSchema, "version": "2.1.0", "runs": []object{run}})
}

// add appends a result, and its rule if that is the first of its id.
func (l *sarifLog) add(rule, result object) object {
	index := slices.IndexFunc(l.rules, func(other object) bool { return other["id"] == rule["id"] })
	if index < 0 {
		index = len(l.rules)
		l.rules = append(l.rules, rule)
	}
	result["ruleId"] = rule["id"]
	result["ruleIndex"] = index
	l.results = append(l.results, result)
	return result
}

func rule(id, title, description, help string) object {
	return object{
		"id":               id,
		"shortDescription": message(title),
		"fullDescription":  message(description),
		"help":             message(help),
	}
}

func (l *sarifLog) addBug(b *triage.Bug) object {
	kind := rule(string(b.Kind)+prefixed("/", b.Access), b.What(),
		"A fuzzer has found an input that ends in "+b.What()+".",
		"Run the command in the message to see the fault. "+severityCaveat)
	kind["properties"] = object{"tags": []string{"security", "fuzzing"}, "security-severity": grades[b.Severity].score}
	text := b.String() + ": " + b.Message + "."
	causes := []object{}
	for i, c := range b.Causes {
		location := l.location(stack.Frame{Function: c.Function, File: c.File, Line: c.Line})
		location["id"] = i + 1
		location["message"] = message("Likely cause: " + c.Evidence)
		causes = append(causes, location)
	}
	if b.Harness != "" {
		text += " It shows in " + safetext.Line(strings.Join(b.Harnesses, ", ")) + "."
	}
	if len(b.Causes) > 0 && b.Doubt == "" {
		text += " The likely cause is at " + placeOf(b.Causes[0].Place) + "."
	}
	reproducer := object{"description": message("reproducer"), "artifactLocation": l.artifact(b.Reproducer)}
	result := object{
		"level":               grades[b.Severity].level,
		"message":             message(text + prefixed(" To reproduce: ", b.Command)),
		"locations":           []object{l.location(l.shownFrame(b))},
		"relatedLocations":    causes,
		"partialFingerprints": object{"dssschedBug/v1": b.ID},
		"occurrenceCount":     b.Count,
		"attachments":         []object{reproducer},
		"properties":          object{"id": b.ID, "severity": b.Severity},
	}
	l.addStack(result, "The fault", b.Stack)
	for _, related := range b.Related {
		l.addStack(result, "The memory was "+related.Event+" here", related.Frames)
	}
	return l.add(kind, result)
}

// shownFrame returns the innermost frame that lies in the checkout, since code scanning can show no
// other. Failing that it names any file, because code scanning drops a result that has none.
func (l *sarifLog) shownFrame(b *triage.Bug) stack.Frame {
	fault := stack.Frame{Function: b.Function, File: b.File, Line: b.Line}
	blamed := max(slices.IndexFunc(b.Stack, func(f stack.Frame) bool { return f.Name() == b.Function }), 0)
	for _, frame := range append([]stack.Frame{fault}, b.Stack[blamed:]...) {
		if _, inside := l.relative(frame.File); inside && frame.File != "" {
			return frame
		}
	}
	fault.File = cmp.Or(b.File, b.Reproducer)
	return fault
}

// addStack adds a stack twice: GitHub shows only code flows, and other viewers prefer stacks.
// The schema wants those to be unique.
func (l *sarifLog) addStack(result object, title string, frames []stack.Frame) {
	var innermostFirst, outermostFirst []object
	for _, frame := range frames {
		location := l.location(frame)
		location["message"] = message(orDash(frame.Name()))
		innermostFirst = append(innermostFirst, object{"location": location})
		if frame.File != "" {
			outermostFirst = slices.Insert(outermostFirst, 0, object{"location": location})
		}
	}
	stacks, _ := result["stacks"].([]object)
	added := object{"message": message(title), "frames": innermostFirst}
	if len(frames) == 0 || slices.ContainsFunc(stacks, func(s object) bool { return reflect.DeepEqual(s, added) }) {
		return
	}
	result["stacks"] = append(stacks, added)
	if flows, _ := result["codeFlows"].([]object); len(outermostFirst) > 0 {
		result["codeFlows"] = append(flows, object{
			"message":     message(title),
			"threadFlows": []object{{"locations": outermostFirst}},
		})
	}
}

func (l *sarifLog) addUnreproduced(file triage.File) {
	kind := rule("not-reproduced", "A crash that does not recur",
		"A fuzzer saw this input crash the target, and no replay has.",
		"The report's folder has a copy of the input. Try it on a build with a sanitizer.")
	l.add(kind, object{
		"level":               "warning",
		"message":             message("A fuzzer saved this crash, and it does not recur (" + outcome(file) + ")."),
		"locations":           []object{l.location(stack.Frame{File: string(file.Name.Name)})},
		"partialFingerprints": object{"dssschedInput/v1": file.Digest.String()},
	})
}

func (l *sarifLog) addUnreached(missed coverage.Stretch) {
	location := l.location(stack.Frame{Function: missed.Function, File: missed.File, Line: missed.Line})
	region := object{"startLine": missed.Line, "endLine": max(missed.LastLine, missed.Line)}
	location["physicalLocation"].(object)["region"] = region
	result := object{"level": "note", "locations": []object{location}}
	text := "No input has reached this changed code."
	if b := missed.Blocker; b != nil {
		text += " The way to it is blocked at " + triage.FileAndLine(b.File, b.Line) + prefixed(": ", b.Source)
		result["relatedLocations"] = []object{l.location(stack.Frame{Function: b.Function, File: b.File, Line: b.Line})}
	}
	result["message"] = message(text)
	kind := rule("unreached-change", "Changed code that was not fuzzed",
		"These lines have changed, and no input has run them.",
		"Add a seed that reaches them, or let the harness turn their feature on.")
	l.add(kind, result)
}

func (l *sarifLog) location(frame stack.Frame) object {
	location := object{}
	if frame.File != "" {
		physical := object{"artifactLocation": l.artifact(frame.File)}
		if frame.Line > 0 {
			physical["region"] = object{"startLine": frame.Line}
		}
		location["physicalLocation"] = physical
	}
	if frame.Name() != "" {
		location["logicalLocations"] = []object{{"fullyQualifiedName": frame.Name(), "kind": "function"}}
	}
	return location
}

// relative returns a path relative to the checkout, or absolute if it lies outside. It follows symbolic
// links, since the build and this run may have entered the checkout by different ways. A link in the
// checkout to a file outside it keeps its own name.
func (l *sarifLog) relative(path string) (relative string, inside bool) {
	absolute, _ := filepath.Abs(path)
	inRealFolder := filepath.Join(places.Real(filepath.Dir(path)), filepath.Base(path))
	for _, path := range []string{places.Real(path), inRealFolder} {
		if relative, err := filepath.Rel(l.root, path); err == nil && filepath.IsLocal(relative) {
			return relative, true
		}
	}
	return absolute, false
}

func (l *sarifLog) artifact(path string) object {
	path, inside := l.relative(path)
	if !inside {
		return object{"uri": fileURI(path)}
	}
	return object{"uri": (&url.URL{Path: path}).String(), "uriBaseId": sourceRoot}
}

func fileURI(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }

// In SARIF's plain text, square brackets make a link and braces a placeholder.
var sarifEscapes = strings.NewReplacer(`\`, `\\`, `[`, `\[`, `]`, `\]`, `{`, `{{`, `}`, `}}`)

func message(text string) object { return object{"text": sarifEscapes.Replace(safetext.Line(text))} }
