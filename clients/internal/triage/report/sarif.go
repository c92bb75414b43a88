package report

import (
	"cmp"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/target/stack"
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

// writeSARIF gives paths below the working directory relative to it, as code scanning needs.
func writeSARIF(w io.Writer, r *triage.Report) error {
	root, err := os.Getwd()
	if err != nil {
		return err
	}
	rules, results := []object{}, []object{}
	for _, b := range r.Bugs {
		id := string(b.Kind) + prefixed("/", b.Access)
		index := slices.IndexFunc(rules, func(rule object) bool { return rule["id"] == id })
		if index < 0 {
			index = len(rules)
			rules = append(rules, object{
				"id":               id,
				"shortDescription": message(b.What()),
				"fullDescription":  message("A fuzzer has found an input that ends in " + b.What() + "."),
				"help":             message("Run the command in the message to see the fault. " + severityCaveat),
				"properties":       object{"tags": []string{"security", "fuzzing"}, "security-severity": grades[b.Severity].score},
			})
		}
		result := sarifResult(b, root)
		result["ruleId"] = id
		result["ruleIndex"] = index
		if r.Compared {
			result["baselineState"] = map[bool]string{true: "new", false: "unchanged"}[b.New]
		}
		results = append(results, result)
	}
	run := object{
		"tool":               object{"driver": object{"name": "dsssched", "rules": rules}},
		"originalUriBaseIds": object{sourceRoot: object{"uri": fileURI(strings.TrimSuffix(root, "/") + "/")}},
		"results":            results,
	}
	return safetext.WriteJSON(w, object{"$schema": sarifSchema, "version": "2.1.0", "runs": []object{run}})
}

func sarifResult(b *triage.Bug, root string) object {
	// Code scanning drops a result that has no file.
	top := stack.Frame{Function: b.Function, File: cmp.Or(b.File, b.Reproducer), Line: b.Line}
	result := object{
		"level":               grades[b.Severity].level,
		"message":             message(b.String() + ": " + b.Message + ". To reproduce: " + b.Command),
		"locations":           []object{sarifLocation(top, root)},
		"partialFingerprints": object{"dssschedBug/v1": b.ID},
		"occurrenceCount":     b.Count,
		"attachments":         []object{{"description": message("reproducer"), "artifactLocation": artifact(b.Reproducer, root)}},
		"properties":          object{"id": b.ID, "severity": b.Severity},
	}
	stacks := []object{sarifStack("The fault", b.Stack, root)}
	for _, related := range b.Related {
		stacks = append(stacks, sarifStack("The memory was "+related.Event+" here", related.Frames, root))
	}
	result["stacks"] = stacks
	return result
}

func sarifStack(title string, frames []stack.Frame, root string) object {
	listed := []object{}
	for _, frame := range frames {
		listed = append(listed, object{"location": sarifLocation(frame, root)})
	}
	return object{"message": message(title), "frames": listed}
}

func sarifLocation(frame stack.Frame, root string) object {
	location := object{}
	if frame.File != "" {
		physical := object{"artifactLocation": artifact(frame.File, root)}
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

func artifact(path, root string) object {
	if relative, err := filepath.Rel(root, path); err == nil && filepath.IsLocal(relative) {
		path = relative
	}
	if filepath.IsAbs(path) {
		return object{"uri": fileURI(path)}
	}
	return object{"uri": (&url.URL{Path: path}).String(), "uriBaseId": sourceRoot}
}

func fileURI(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }

// In SARIF's plain text, square brackets make a link and braces a placeholder.
var sarifEscapes = strings.NewReplacer(`\`, `\\`, `[`, `\[`, `]`, `\]`, `{`, `{{`, `}`, `}}`)

func message(text string) object { return object{"text": sarifEscapes.Replace(safetext.Line(text))} }
