package explain

import (
	"cmp"
	"context"
	"slices"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/daemon/policy"
	"github.com/dsssched/dsssched/shmproto/safetext"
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
	Length      uint32              `json:"length"`
	Distance    uint32              `json:"distance"`
	Differences []corpus.Difference `json:"differences"`
}

// Explain loads a source that has a subject, and answers the question.
func Explain(ctx context.Context, source corpus.Source, q Question) (*Explanation, error) {
	c, err := corpus.Load(ctx, source)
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
		failure:     source.Failure(subject.Result),
	}
	if len(source.Target) > 0 {
		e.Outcome = subject.Result.Outcome.String()
	}
	if subject.Result.Outcome == forkserver.Crashed {
		e.Fault = findFault(ctx, source, subject.Path())
	}
	if q.Policy.IsAuto() {
		e.Freshness = policy.Freshness(seedsOf(c), c.Subject)
	}
	e.findNeighbours(c, slices.Delete(order, place, place+1), distances.Row(c.Subject, nil), q)
	return e, context.Cause(ctx)
}

// findNeighbours orders the other seeds by their distance in row, and of equals the shortest first.
func (e *Explanation) findNeighbours(c *corpus.Corpus, others []int, row []uint32, q Question) {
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
			Differences: differences(&c.Seeds[c.Subject], other, q.Bits),
		})
	}
}

// differences puts first the edges that only the subject takes, which for a crash
// lead to the fault; then those that only the other takes; then other hit counts.
func differences(subject, other *corpus.Seed, bits policy.Bits) []corpus.Difference {
	var onlyHere, onlyThere, counts []corpus.Difference
	for _, d := range corpus.Diff(subject.Trace, other.Trace) {
		switch {
		case d.There == corpus.NotHit:
			onlyHere = append(onlyHere, d)
		case d.Here == corpus.NotHit:
			onlyThere = append(onlyThere, d)
		case bits == policy.Classes:
			counts = append(counts, d)
		}
	}
	return append([]corpus.Difference{}, slices.Concat(onlyHere, onlyThere, counts)...)
}
