package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/shmproto/sourceview"
	"github.com/dsssched/dsssched/shmproto/trace"
)

const listedSeeds, listedPlaces = 5, 6

// outputOf returns the output folder of the campaign that a request names.
func (s *Server) outputOf(r *http.Request) *output {
	return s.outputs.at(s.config.Campaigns.Output(r.FormValue("campaign")))
}

// describes reports whether the edges of a source view, which may be nil, are those of a campaign.
func describes(source *sourceview.View, build string) bool {
	return source != nil && (build == source.Build || strings.HasSuffix(build, "-"+source.Build))
}

// serveSource serves the list of files, or the one that the query names. All text comes from the
// view, so no request leads to another file.
func (s *Server) serveSource(w http.ResponseWriter, r *http.Request) {
	source, _, _ := s.outputOf(r).readSource()
	switch {
	case source == nil:
		http.Error(w, "this campaign has no source view", http.StatusNotFound)
	case r.FormValue("path") == "":
		writeJSON(w, source.Overview())
	default:
		writeJSON(w, source.File(r.FormValue("path")))
	}
}

type reach struct {
	Seeds    []int       `json:"seeds"`
	Shortest []seedBrief `json:"shortest"`
}

// serveReach lists the seeds that reach a line.
func (s *Server) serveReach(w http.ResponseWriter, r *http.Request, view campaign.View) {
	out := s.outputOf(r)
	source, _, _ := out.readSource()
	if !describes(source, r.FormValue("campaign")) {
		http.Error(w, "the source view is of another build", http.StatusNotFound)
		return
	}
	line, _ := strconv.Atoi(r.FormValue("line")) // there is no line 0
	ids, err := view.Hitting(r.Context(), source.EdgesAt(r.FormValue("path"), line))
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	lengths := make([]uint32, view.Len())
	for id, seed := range view.Seeds(len(lengths)) {
		lengths[id] = seed.Length
	}
	slices.SortStableFunc(ids, func(a, b int) int { return cmp.Compare(lengths[a], lengths[b]) })
	answer := reach{Seeds: append([]int{}, ids...), Shortest: []seedBrief{}}
	names := out.readNames(r.Context(), false)
	for _, id := range ids[:min(len(ids), listedSeeds)] {
		answer.Shortest = append(answer.Shortest, brief(view, names, id))
	}
	writeJSON(w, answer)
}

// ownEdges returns the edges that a seed hits and none of some others does.
func ownEdges(ctx context.Context, view campaign.View, id int, others []int) ([]uint32, error) {
	own, err := view.Edges(ctx, id)
	for i := 0; i < len(others) && err == nil; i++ {
		var theirs []uint32
		theirs, err = view.Edges(ctx, others[i])
		own = slices.Collect(trace.Difference(own, theirs))
	}
	return own, err
}

// placesOf returns the first few different places of some edges.
func placesOf(source *sourceview.View, edges []uint32) (places []place) {
	for _, edge := range edges {
		at, known := source.Places[edge]
		if p := (place{Place: at}); known && len(places) < listedPlaces {
			if p = p.linked(source); !slices.Contains(places, p) {
				places = append(places, p)
			}
		}
	}
	return places
}

func serveText(kind, text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", kind+"; charset=utf-8")
		_, _ = w.Write([]byte(text))
	}
}
