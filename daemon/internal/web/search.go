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
	Matches []match `json:"matches"` // the first few: whole names, then their starts, then the rest
}

type match struct {
	Digest string     `json:"digest"`
	Names  []seedName `json:"names"` // those that match come first
}

// serveSearch lists the seeds that have a text in any of their names, or at the start of
// a digest, in upper or lower case.
func (s *Server) serveSearch(w http.ResponseWriter, r *http.Request, view campaign.View) {
	text := strings.ToLower(r.FormValue("text"))
	equal := func(file campaign.File) bool { return strings.EqualFold(file.Name, text) }
	holds := func(file campaign.File) bool { return strings.Contains(strings.ToLower(file.Name), text) }
	begins := func(digest campaign.Digest) bool {
		return len(text) >= leastDigestPrefix && strings.HasPrefix(hex.EncodeToString(digest[:]), text)
	}
	// A resumed queue has "id:000291" at the start of one name, and after "orig:" in another.
	starts := func(file campaign.File) bool { return strings.HasPrefix(strings.ToLower(file.Name), text) }
	names := s.outputOf(r).readNames(r.Context(), true)
	var whole, here, leading, partial []int
	for id, seed := range view.Seeds(view.Len()) {
		if r.Context().Err() != nil { // the visitor has typed on
			return
		}
		switch files := names.of(view, id, seed); {
		case slices.ContainsFunc(files, equal):
			whole = append(whole, id)
		case slices.ContainsFunc(files, starts):
			// The fuzzers of other builds use the same numbers.
			owner := files[slices.IndexFunc(files, starts)].Fuzzer
			if slices.ContainsFunc(view.Files(id, nil), func(f campaign.File) bool { return f.Fuzzer == owner }) {
				here = append(here, id)
			} else {
				leading = append(leading, id)
			}
		case slices.ContainsFunc(files, holds) || slices.ContainsFunc(seed.Digests, begins):
			partial = append(partial, id)
		}
	}
	ids := slices.Concat(whole, here, leading, partial)
	result := searchResult{Total: len(ids), Matches: []match{}}
	for _, id := range ids[:min(len(ids), listedMatches)] {
		seed := view.Seed(id)
		files := names.of(view, id, &seed)
		others := slices.DeleteFunc(slices.Clone(files), holds)
		matching := slices.DeleteFunc(files, func(file campaign.File) bool { return !holds(file) })
		result.Matches = append(result.Matches, match{digestOf(&seed), shownNames(slices.Concat(matching, others))})
	}
	writeJSON(w, result)
}
