package web

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

const neighbourCount = 8

type seedBrief struct {
	ID     int    `json:"id"`
	Name   string `json:"name"`
	Length uint32 `json:"length"`
	Digest string `json:"digest"`
}

// seedName is what one fuzzer calls a seed. With no fuzzer, it is the name that the
// seed came with.
type seedName struct {
	Fuzzer string `json:"fuzzer,omitempty"`
	Name   string `json:"name"`
}

type neighbour struct {
	seedBrief
	Distance uint32 `json:"distance"`
}

type seedDetail struct {
	seedBrief
	Names        []seedName  `json:"names"`
	Score        float64     `json:"score"`
	Rank         int         `json:"rank"`
	Of           int         `json:"of"`
	Eligible     bool        `json:"eligible"`
	Leased       bool        `json:"leased"`
	MeanDistance float64     `json:"mean_distance"`
	MaxDistance  uint32      `json:"max_distance"`
	Added        time.Time   `json:"added"`
	Picks        uint64      `json:"picks"`
	LastPicked   time.Time   `json:"last_picked,omitzero"`
	Execs        uint64      `json:"execs"`
	Seconds      float64     `json:"seconds"`
	Finds        uint64      `json:"finds"`
	Crashes      uint64      `json:"crashes"`
	Neighbours   []neighbour `json:"neighbours"`
	// OwnEdges counts those that none of the neighbours hits.
	OwnEdges  int     `json:"own_edges"`
	OwnPlaces []place `json:"own_places,omitempty"`
}

func (s *Server) serveSeed(w http.ResponseWriter, r *http.Request, view campaign.View) {
	out := s.outputOf(r)
	id, err := findSeed(r, view, out)
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	seed, standing := view.Seed(id), view.Standing(id)
	names := out.readNames(r.Context(), false)
	row, sum := standing.Distances, uint64(0)
	for _, distance := range row {
		sum += uint64(distance)
	}
	detail := seedDetail{
		seedBrief: brief(view, names, id), Names: shownNames(names.of(view, id, &seed)),
		Score: seed.Score, Rank: standing.Rank, Of: len(row), Eligible: seed.Eligible, Leased: seed.Leased,
		MeanDistance: float64(sum) / float64(max(len(row)-1, 1)), MaxDistance: slices.Max(row),
		Added: seed.Added, Picks: seed.Picks, LastPicked: seed.LastPicked,
		Execs: seed.Execs, Seconds: seed.Spent.Seconds(), Finds: seed.Finds, Crashes: seed.Crashes,
		Neighbours: []neighbour{},
	}
	near := nearest(row, id)
	for _, other := range near {
		detail.Neighbours = append(detail.Neighbours, neighbour{brief(view, names, other), row[other]})
	}
	own, err := ownEdges(r.Context(), view, id, near)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	detail.OwnEdges = len(own)
	if source, _, _ := out.readSource(); describes(source, r.FormValue("campaign")) {
		detail.OwnPlaces = placesOf(source, own)
	}
	writeJSON(w, detail)
}

// brief prefers a name that a file has now to the one that the seed came with.
func brief(view campaign.View, names diskNames, id int) seedBrief {
	seed := view.Seed(id)
	name := names.of(view, id, &seed)[0].Name
	return seedBrief{id, safetext.Terminal(name), seed.Length, digestOf(&seed)}
}

// digestOf names a seed by its first form, which trimming does not change.
func digestOf(seed *campaign.SeedView) string { return hex.EncodeToString(seed.Digests[0][:]) }

func shownNames(files []campaign.File) []seedName {
	names := make([]seedName, len(files))
	for i, file := range files {
		names[i].Name = safetext.Terminal(file.Name)
		if file.Fuzzer != "" {
			names[i].Fuzzer = safetext.Terminal(file.Fuzzer)
		}
	}
	return names
}

// findSeed returns the seed that the query gives: by digest, as one fuzzer's file, as the
// parent of a bug, or by its number on the map.
func findSeed(r *http.Request, view campaign.View, out *output) (int, error) {
	if bug := r.FormValue("bug"); bug != "" {
		return findParent(r.Context(), view, out, bug)
	}
	if digest := r.FormValue("digest"); digest != "" {
		return findDigest(view, digest)
	}
	if name := r.FormValue("name"); name != "" {
		return findFile(view, campaign.File{Fuzzer: r.FormValue("fuzzer"), Name: name})
	}
	id, err := strconv.Atoi(r.FormValue("id"))
	if err != nil || id < 0 || id >= view.Len() {
		return 0, fmt.Errorf("there is no seed %q among the campaign's %d", r.FormValue("id"), view.Len())
	}
	return id, nil
}

func findDigest(view campaign.View, text string) (int, error) {
	digest, err := hex.DecodeString(text)
	if err != nil || len(digest) != len(campaign.Digest{}) {
		return 0, fmt.Errorf("there is no seed %q; an address names a seed by the 64 digits of its SHA-256", text)
	}
	id, found := view.Find(campaign.Digest(digest))
	if !found {
		return 0, fmt.Errorf("this campaign has no seed with the SHA-256 %s", text)
	}
	if id >= view.Len() {
		return 0, errors.New("this seed's distances are still being computed")
	}
	return id, nil
}

func findParent(ctx context.Context, view campaign.View, out *output, id string) (int, error) {
	missing := fmt.Errorf("no seed of this campaign is known to have led to bug %s", id)
	report, _ := out.readReport()
	if report == nil {
		return 0, missing
	}
	i := slices.IndexFunc(report.Bugs, func(b bug) bool { return b.ID == id })
	if i < 0 {
		return 0, missing
	}
	fuzzer, number, known := report.Bugs[i].parent()
	isParent := func(f campaign.File) bool { return known && f.Fuzzer == fuzzer && afl.ParseName(f.Name).ID == number }
	for digest, files := range out.readNames(ctx, true) {
		if !slices.ContainsFunc(files, isParent) {
			continue
		}
		if seed, found := view.Find(digest); found && seed < view.Len() {
			return seed, nil
		}
		return 0, fmt.Errorf("bug %s came from entry %d of %s, which is on the map of another build",
			id, number, fuzzer)
	}
	return 0, missing
}

func findFile(view campaign.View, wanted campaign.File) (int, error) {
	var files []campaign.File
	for id := range view.Len() {
		files = view.Files(id, files[:0])
		if slices.Contains(files, wanted) {
			return id, nil
		}
	}
	return 0, fmt.Errorf("no seed on the map is the file %q of %q", wanted.Name, wanted.Fuzzer)
}

// nearest returns the seeds closest to self, and of equally close ones the earliest.
func nearest(row []uint32, self int) (ids []int) {
	for id, distance := range row {
		if id == self || len(ids) == neighbourCount && distance >= row[ids[neighbourCount-1]] {
			continue
		}
		ids = slices.Insert(ids, sort.Search(len(ids), func(i int) bool { return row[ids[i]] > distance }), id)
		ids = ids[:min(len(ids), neighbourCount)]
	}
	return ids
}
