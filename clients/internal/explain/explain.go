package explain

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/source"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/daemon/policy"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/trace"
)

// A Question asks about the subject of a source.
type Question struct {
	Policy     policy.Policy
	Bits       policy.Bits
	Neighbours uint // how many to list
}

// An Explanation places one input among the seeds. Its JSON is part of the command's interface.
type Explanation struct {
	Seed
	Outcome     string        `json:"outcome,omitempty"`
	InCorpus    bool          `json:"in_corpus"`
	Rank        int           `json:"rank"`
	Seeds       int           `json:"seeds"`
	Policy      string        `json:"policy"`
	Freshness   float64       `json:"freshness,omitempty"` // under auto
	Unreached   float64       `json:"unreached,omitempty"` // likewise
	Edges       int           `json:"edges"`
	UniqueEdges int           `json:"unique_edges"`
	Sum         uint64        `json:"distance_sum"`
	Maximum     uint32        `json:"distance_max"`
	Neighbours  []Neighbour   `json:"neighbours"`
	Fault       *triage.Fault `json:"fault,omitempty"`

	failure  string
	farthest string
}

// A Neighbour is a seed near the subject.
type Neighbour struct {
	safetext.Name
	Length      int          `json:"length"`
	Distance    uint32       `json:"distance"`
	Differences []Difference `json:"differences"`
}

// A Difference is an edge that two inputs do not take equally often.
type Difference struct {
	Edge     uint32 `json:"edge"`
	Here     string `json:"here"`
	There    string `json:"there"`
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`

	place string
}

// Explain loads a source that has a subject, and answers the question.
func Explain(ctx context.Context, from corpus.Source, q Question) (*Explanation, error) {
	c, err := corpus.Load(ctx, from)
	if err != nil {
		return nil, err
	}
	distances, err := c.Compare(ctx, q.Bits)
	if err != nil {
		return nil, err
	}
	verdict := apply(q.Policy, c, distances)
	order := verdict.Order()
	place := slices.Index(order, c.Subject)
	subject := &c.Seeds[c.Subject]
	e := &Explanation{
		Seed:        newSeed(c, verdict, c.Subject),
		InCorpus:    !c.Guest,
		Rank:        place + 1,
		Seeds:       len(c.Seeds),
		Policy:      q.Policy.String(),
		Edges:       len(subject.Trace),
		UniqueEdges: c.UniqueEdges(c.Subject),
		Sum:         distances.Sums()[c.Subject],
		Maximum:     distances.Maxima()[c.Subject],
		failure:     from.Failure(&subject.Run),
	}
	var places *source.Edges
	if from.Build != nil {
		e.Outcome = subject.Outcome.String()
		if places, err = from.Build.Edges(ctx); err != nil {
			from.Note("edges are given by number only: " + safetext.Line(err.Error()))
		}
	}
	if subject.Outcome == forkserver.Crashed {
		e.Fault = findFault(ctx, from, &subject.File)
	}
	if q.Policy.IsAuto() {
		e.Freshness, e.Unreached = policy.MeasureAtRest(seedsOf(c), c.Subject)
	}
	e.findNeighbours(c, slices.Delete(order, place, place+1), distances.Row(c.Subject, nil), q, places)
	return e, context.Cause(ctx)
}

// findFault returns the kind and the place of a crash. If it cannot tell, it says why
// and returns nil: the rest of the explanation is still worth having.
func findFault(ctx context.Context, from corpus.Source, file *corpus.File) (fault *triage.Fault) {
	data, err := file.Read()
	if err == nil {
		fault, err = triage.Examine(ctx, from.Build, target.Input{Data: data, Extension: from.Extension}, from.Timeout)
	}
	if fault == nil {
		from.Note("the crash's kind and place are unknown: " + safetext.Line(cmp.Or(err, errNoCrash).Error()))
	}
	return fault
}

var errNoCrash = errors.New("it did not recur")

// findNeighbours orders the other seeds by their distance in row, and of equals the shortest first.
func (e *Explanation) findNeighbours(c *corpus.Corpus, others []int, row []uint32, q Question, places *source.Edges) {
	slices.SortFunc(others, func(a, b int) int {
		return cmp.Or(cmp.Compare(row[a], row[b]), cmp.Compare(c.Seeds[a].Length, c.Seeds[b].Length), a-b)
	})
	if len(others) > 0 {
		e.farthest = c.Seeds[others[len(others)-1]].Name
	}
	e.Neighbours = []Neighbour{}
	for _, i := range others[:min(uint(len(others)), q.Neighbours)] {
		other := &c.Seeds[i]
		e.Neighbours = append(e.Neighbours, Neighbour{
			Name:        safetext.JSON(other.Name),
			Length:      other.Length,
			Distance:    row[i],
			Differences: differences(c.Seeds[c.Subject].Trace, other.Trace, q.Bits, places),
		})
	}
}

// hitCounts names the hit counts of each class.
var hitCounts = [8]string{"1", "2", "3", "4-7", "8-15", "16-31", "32-127", "128+"}

// hits returns how often a trace takes an edge, as in "0" or "4-7".
func hits(t trace.Trace, edge uint32) string {
	if at, _ := slices.BinarySearch(t, trace.Word(edge, 0)); at < len(t) && trace.Edge(t[at]) == edge {
		return hitCounts[trace.Class(t[at])]
	}
	return "0"
}

// differences puts first the edges that only the subject takes, which for a crash
// lead to the fault; then those that only the other takes; then other hit counts.
func differences(here, there trace.Trace, bits policy.Bits, places *source.Edges) []Difference {
	onlyHere := slices.Collect(trace.Difference(here.Edges(), there.Edges()))
	edges := slices.AppendSeq(onlyHere, trace.Difference(there.Edges(), here.Edges()))
	if bits == policy.Classes {
		otherwise := trace.Trace(slices.Collect(trace.Difference(here, there)))
		edges = slices.AppendSeq(edges, trace.Difference(otherwise.Edges(), onlyHere))
	}
	list := make([]Difference, len(edges))
	for i, edge := range edges {
		place, _ := places.Place(edge)
		list[i] = Difference{
			Edge: edge, Here: hits(here, edge), There: hits(there, edge),
			Function: place.Function, File: place.File, Line: place.Line, place: places.Describe(edge),
		}
	}
	return list
}
