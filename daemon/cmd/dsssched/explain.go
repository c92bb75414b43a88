package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/daemon/internal/cli"
	"github.com/dsssched/dsssched/daemon/internal/corpus"
	"github.com/dsssched/dsssched/daemon/internal/policy"
	"github.com/dsssched/dsssched/daemon/internal/safetext"
)

type explainFlags struct {
	source            corpusFlags
	scoring           cli.Scoring
	neighbours, edges uint
	asJSON            bool
}

func newExplainCommand() *cobra.Command {
	var f explainFlags
	cmd := &cobra.Command{
		Use:   "explain FILE " + corpusUsage,
		Short: "Show one input's rank, its nearest neighbours and the edges that differ",
		Long: `Show one input's rank, its nearest neighbours and the edges that differ.

FILE is a path, or a name that rank printed. It need not be in the folder. If it
crashes or hangs the target, its neighbours are the nearest inputs that do not.`,
		Example: `  dsssched explain corpus/big.png --inputs corpus --maps maps
  dsssched explain out/default/crashes/id:000000* --inputs out -- ./target @@`,
	}
	addCorpusScoring(cmd, &f.scoring)
	flags := cmd.Flags()
	flags.StringVar(&f.source.SubjectMap, "map", "", "`PATH` of FILE's own trace file, if that is not in --maps")
	flags.UintVar(&f.neighbours, "neighbours", 5, "list the `N` nearest seeds")
	flags.UintVar(&f.edges, "edges", 20, "list at most `N` edges that differ; --json lists all")
	flags.BoolVar(&f.asJSON, "json", false, "print one JSON object")
	f.source.attach(cmd, 1, func(ctx context.Context, args []string) error {
		switch {
		case args[0] == "":
			return errors.New("FILE is an empty string")
		case f.neighbours == 0:
			return errors.New("--neighbours must be at least 1")
		case f.source.SubjectMap != "" && f.source.Maps == "":
			return errors.New("--map goes with --maps; a target traces FILE itself")
		}
		f.source.Subject = args[0]
		e, err := f.explain(ctx)
		if err != nil {
			return err
		}
		if f.asJSON {
			return writeIndentedJSON(cmd.OutOrStdout(), e)
		}
		return e.write(cmd.OutOrStdout(), f.edges)
	})
	return cmd
}

// explanation is explain's JSON.
type explanation struct {
	rankedSeed
	Outcome     string      `json:"outcome,omitempty"`
	InCorpus    bool        `json:"in_corpus"`
	Rank        int         `json:"rank"`
	Seeds       int         `json:"seeds"`
	Policy      string      `json:"policy"`
	Edges       int         `json:"edges"`
	UniqueEdges int         `json:"unique_edges"`
	Sum         uint64      `json:"distance_sum"`
	Maximum     uint32      `json:"distance_max"`
	Neighbours  []neighbour `json:"neighbours"`

	failure  string
	farthest string
}

type neighbour struct {
	safetext.Name
	Length      uint32           `json:"length"`
	Distance    uint32           `json:"distance"`
	Differences []edgeDifference `json:"differences"`
}

type edgeDifference struct {
	Edge  uint32 `json:"edge"`
	Here  string `json:"here"`
	There string `json:"there"`
}

func (f *explainFlags) explain(ctx context.Context) (*explanation, error) {
	c, err := f.source.load(ctx)
	if err != nil {
		return nil, err
	}
	m, err := c.Compare(ctx, f.scoring.Bits)
	if err != nil {
		return nil, err
	}
	ranking, subject := c.Rank(m, f.scoring.Policy), &c.Seeds[c.Subject]
	order := ranking.Order()
	e := &explanation{
		rankedSeed: newRankedSeed(c, ranking, c.Subject), InCorpus: !c.Guest,
		Rank: slices.Index(order, c.Subject) + 1, Seeds: len(c.Seeds), Policy: f.scoring.Policy.String(),
		Edges: len(subject.Trace), UniqueEdges: c.UniqueEdges(c.Subject),
		Sum: m.Sums()[c.Subject], Maximum: m.Maxima()[c.Subject],
		Neighbours: []neighbour{}, failure: f.source.Failure(subject.Result),
	}
	if f.source.Maps == "" {
		e.Outcome = subject.Result.Outcome.String()
	}

	row := m.Row(c.Subject, nil)
	others := slices.Delete(order, e.Rank-1, e.Rank)
	slices.SortFunc(others, func(a, b int) int {
		return cmp.Or(cmp.Compare(row[a], row[b]), cmp.Compare(c.Seeds[a].Length, c.Seeds[b].Length), a-b)
	})
	if len(others) > 0 {
		e.farthest = c.Seeds[others[len(others)-1]].Name
	}
	for _, i := range others[:min(uint(len(others)), f.neighbours)] {
		other := &c.Seeds[i]
		e.Neighbours = append(e.Neighbours, neighbour{
			Name: safetext.JSON(other.Name), Length: other.Length, Distance: row[i],
			Differences: differences(subject, other, f.scoring.Bits),
		})
	}
	return e, nil
}

// differences puts first the edges that only the subject takes, which for a crash
// lead to the fault; then those that only the other takes; then other hit counts.
func differences(subject, other *corpus.Seed, bits policy.Bits) []edgeDifference {
	var onlyHere, onlyThere, counts []edgeDifference
	for _, d := range corpus.Diff(subject.Trace, other.Trace) {
		switch {
		case d.There == corpus.NotHit:
			onlyHere = append(onlyHere, edgeDifference(d))
		case d.Here == corpus.NotHit:
			onlyThere = append(onlyThere, edgeDifference(d))
		case bits == policy.Classes:
			counts = append(counts, edgeDifference(d))
		}
	}
	return append([]edgeDifference{}, slices.Concat(onlyHere, onlyThere, counts)...)
}

func (e *explanation) write(w io.Writer, edges uint) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "input     %s\n", safetext.Terminal(string(e.Name.Name)))
	if e.failure != "" {
		fmt.Fprintf(out, "result    %s\n", e.failure)
	}
	fmt.Fprintf(out, "length    %s\n", counted(e.Length, "byte"))
	fmt.Fprintf(out, "coverage  %s, of which no other seed takes %d\n", counted(e.Edges, "edge"), e.UniqueEdges)
	fmt.Fprintf(out, "rank      %d of %d under %s", e.Rank, e.Seeds, e.Policy)
	if !e.InCorpus {
		fmt.Fprint(out, ", if it were a seed")
	}
	if !e.Eligible {
		fmt.Fprint(out, "; too long to be eligible")
	}
	fmt.Fprintf(out, "\nscore     %.6g", e.Score)
	if len(e.Neighbours) == 0 {
		fmt.Fprintln(out, ", as there is no other seed")
		return out.Flush()
	}
	fmt.Fprintf(out, "%s\n", e.formula())
	fmt.Fprintf(out, "distance  average %.6g (%d over %s), maximum %d (to %s)\n",
		e.average(), e.Sum, counted(e.Seeds-1, "other seed"), e.Maximum, safetext.Terminal(e.farthest))

	heading := "Nearest neighbours"
	if e.failure != "" {
		heading = "Nearest inputs that do not crash or hang"
	}
	fmt.Fprintf(out, "\n%s\n%10s  %8s  %s\n", heading, "DISTANCE", "LENGTH", "NAME")
	for _, n := range e.Neighbours {
		fmt.Fprintf(out, "%10d  %8d  %s\n", n.Distance, n.Length, safetext.Terminal(string(n.Name.Name)))
	}
	e.Neighbours[0].writeDifferences(out, edges)
	return out.Flush()
}

func (e *explanation) average() float64 { return float64(e.Sum) / float64(e.Seeds-1) }

// formula spells the score out.
func (e *explanation) formula() string {
	var formula string
	score, selector, _ := strings.Cut(e.Policy, "/")
	switch score {
	case "avg":
		formula = fmt.Sprintf(" = average distance %.6g", e.average())
	case "max":
		formula = fmt.Sprintf(" = maximum distance %d", e.Maximum)
	default:
		return ""
	}
	if selector == "norm" {
		formula += " / " + counted(max(e.Length, 1), "byte")
	}
	return formula
}

func (n *neighbour) writeDifferences(out io.Writer, limit uint) {
	if len(n.Differences) == 0 {
		fmt.Fprintf(out, "\nNo edge differs from %s\n", safetext.Terminal(string(n.Name.Name)))
		return
	}
	fmt.Fprintf(out, "\nHit counts that differ from %s\n%10s  %8s  %8s\n", safetext.Terminal(string(n.Name.Name)), "EDGE", "HERE", "THERE")
	shown := n.Differences[:min(uint(len(n.Differences)), limit)]
	for _, d := range shown {
		fmt.Fprintf(out, "%10d  %8s  %8s\n", d.Edge, d.Here, d.There)
	}
	if rest := len(n.Differences) - len(shown); rest > 0 {
		fmt.Fprintf(out, "and %d more; --edges %d lists all\n", rest, len(n.Differences))
	}
}
