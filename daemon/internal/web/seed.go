package web

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/daemon/internal/safetext"
)

const neighbourCount = 8

type seedBrief struct {
	ID     int    `json:"id"`
	Name   string `json:"name"`
	Length uint32 `json:"length"`
}

type neighbour struct {
	seedBrief
	Distance uint32 `json:"distance"`
}

type seedDetail struct {
	seedBrief
	Holders      []string    `json:"holders"` // the fuzzers that have it
	Digest       string      `json:"digest"`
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
	Neighbours   []neighbour `json:"neighbours"`
}

func serveSeed(w http.ResponseWriter, r *http.Request, view campaign.View) {
	id, err := findSeed(r, view)
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	seed, standing := view.Seed(id), view.Standing(id)
	row, sum := standing.Distances, uint64(0)
	for _, distance := range row {
		sum += uint64(distance)
	}
	detail := seedDetail{
		seedBrief: brief(view, id), Holders: []string{}, Digest: hex.EncodeToString(seed.Digests[0][:]),
		Score: seed.Score, Rank: standing.Rank, Of: len(row), Eligible: seed.Eligible, Leased: seed.Leased,
		MeanDistance: float64(sum) / float64(max(len(row)-1, 1)), MaxDistance: slices.Max(row),
		Added: seed.Added, Picks: seed.Picks, LastPicked: seed.LastPicked,
		Execs: seed.Execs, Seconds: seed.Spent.Seconds(), Finds: seed.Finds, Neighbours: []neighbour{},
	}
	for _, file := range view.Files(id, nil) {
		detail.Holders = append(detail.Holders, safetext.Terminal(file.Fuzzer))
	}
	for _, other := range nearest(row, id) {
		detail.Neighbours = append(detail.Neighbours, neighbour{brief(view, other), row[other]})
	}
	writeJSON(w, detail)
}

// brief prefers a name that a file has now to the one that the seed came with.
func brief(view campaign.View, id int) seedBrief {
	seed := view.Seed(id)
	if files := view.Files(id, nil); len(files) > 0 {
		seed.Name = files[0].Name
	}
	return seedBrief{id, safetext.Terminal(seed.Name), seed.Length}
}

// findSeed returns the seed that the query gives by name or by number.
func findSeed(r *http.Request, view campaign.View) (int, error) {
	if text := r.FormValue("name"); text != "" {
		return findName(view, text)
	}
	id, err := strconv.Atoi(r.FormValue("id"))
	if err != nil || id < 0 || id >= view.Len() {
		return 0, fmt.Errorf("there is no seed %q among the campaign's %d", r.FormValue("id"), view.Len())
	}
	return id, nil
}

// findName returns the seed that has or had the name, or else the first with text in one.
func findName(view campaign.View, text string) (int, error) {
	var files []campaign.File
	first := -1
	for id, seed := range view.Seeds(view.Len()) {
		files = view.Files(id, append(files[:0], campaign.File{Name: seed.Name}))
		for _, file := range files {
			if file.Name == text {
				return id, nil
			} else if first < 0 && strings.Contains(file.Name, text) {
				first = id
			}
		}
	}
	if first < 0 {
		return 0, fmt.Errorf("no seed has %q in its name", text)
	}
	return first, nil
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
