package web

import (
	"encoding/hex"
	"net/http"
	"slices"
	"strings"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
)

const (
	listedMatches = 20
	// A shorter text would match digests by chance when it was meant for a name.
	leastDigestPrefix = 8
)

type searchResult struct {
	Total   int     `json:"total"`
	Matches []match `json:"matches"` // the first few: whole names, then in order of arrival
}

type match struct {
	Digest string     `json:"digest"`
	Names  []seedName `json:"names"` // those that match come first
}

// serveSearch lists the seeds that have a text in any of their names, or at the start of
// a digest, in upper or lower case.
func serveSearch(w http.ResponseWriter, r *http.Request, view campaign.View) {
	text := strings.ToLower(r.FormValue("text"))
	equal := func(file campaign.File) bool { return strings.EqualFold(file.Name, text) }
	holds := func(file campaign.File) bool { return strings.Contains(strings.ToLower(file.Name), text) }
	begins := func(digest campaign.Digest) bool {
		return len(text) >= leastDigestPrefix && strings.HasPrefix(hex.EncodeToString(digest[:]), text)
	}
	var whole, partial []int
	var files []campaign.File
	for id, seed := range view.Seeds(view.Len()) {
		if r.Context().Err() != nil { // the visitor has typed on
			return
		}
		files = allNames(view, id, seed.Name, files)
		if slices.ContainsFunc(files, equal) {
			whole = append(whole, id)
		} else if slices.ContainsFunc(files, holds) || slices.ContainsFunc(seed.Digests, begins) {
			partial = append(partial, id)
		}
	}
	ids := slices.Concat(whole, partial)
	result := searchResult{Total: len(ids), Matches: []match{}}
	for _, id := range ids[:min(len(ids), listedMatches)] {
		seed := view.Seed(id)
		files = allNames(view, id, seed.Name, files)
		others := slices.DeleteFunc(slices.Clone(files), holds)
		matching := slices.DeleteFunc(files, func(file campaign.File) bool { return !holds(file) })
		result.Matches = append(result.Matches, match{digestOf(&seed), shownNames(slices.Concat(matching, others))})
	}
	writeJSON(w, result)
}
