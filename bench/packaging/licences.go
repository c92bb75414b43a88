package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// addLicences collects the terms of everything that is linked into the programs,
// most of which ask to travel with a binary.
func (r *release) addLicences() error {
	const format = `{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}`
	list, err := output("go", append([]string{"list", "-deps", "-f", format}, commands...)...)
	if err != nil {
		return err
	}
	benchList, err := output("go", "list", "-C", benchModule, "-deps", "-f", format, ".")
	if err != nil {
		return err
	}
	folders := map[string]string{}
	for line := range strings.Lines(benchList + list) {
		module, folder, _ := strings.Cut(strings.TrimSpace(line), " ")
		folders[module] = folder
	}
	// Go's own licence file is missing from some distributions' GOROOT.
	notices := []byte("The Go runtime and standard library are under the terms of golang.org/x/sys, below.\n\n")
	for _, module := range slices.Sorted(maps.Keys(folders)) {
		terms, err := licenceOf(folders[module])
		if err != nil {
			return fmt.Errorf("%s: %w", module, err)
		}
		notices = fmt.Appendf(notices, "======== %s\n\n%s", module, terms)
	}
	own, err := os.ReadFile("LICENSE")
	if err != nil {
		return err
	}
	return errors.Join(r.add(docFolder+"copyright", own), r.add(docFolder+"NOTICES", notices))
}

var licenceName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)(-\w+)?(\.md|\.txt)?$`)

func licenceOf(folder string) (terms []byte, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if licenceName.MatchString(entry.Name()) {
			text, err := os.ReadFile(filepath.Join(folder, entry.Name()))
			if err != nil {
				return nil, err
			}
			terms = append(append(terms, text...), '\n')
		}
	}
	// FreeType's LICENSE only offers a choice, of which this is ours.
	if chosen, err := os.ReadFile(filepath.Join(folder, "licenses", "ftl.txt")); err == nil {
		terms = append(terms, "This software is based in part on the work of the FreeType Team, under these terms:\n\n"...)
		terms = append(append(terms, chosen...), '\n')
	}
	if terms == nil {
		return nil, fmt.Errorf("%s holds no licence file", folder)
	}
	return terms, nil
}
