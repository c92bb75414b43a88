package explain

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// Write prints the explanation, with at most so many of the edges that differ from the nearest seed.
func (e *Explanation) Write(w io.Writer, edges uint) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "input     %s\n", shown(e.Name))
	if e.failure != "" {
		fmt.Fprintf(out, "result    %s\n", e.failure)
	}
	if e.Fault != nil {
		fmt.Fprintf(out, "fault     %v\n", e.Fault)
	}
	fmt.Fprintf(out, "length    %s\n", corpus.Counted(e.Length, "byte"))
	fmt.Fprintf(out, "coverage  %s, of which no other seed takes %d\n", corpus.Counted(e.Edges, "edge"), e.UniqueEdges)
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
		e.average(), e.Sum, corpus.Counted(e.Seeds-1, "other seed"), e.Maximum, safetext.Terminal(e.farthest))

	heading := "Nearest neighbours"
	if e.failure != "" {
		heading = "Nearest inputs that do not crash or hang"
	}
	fmt.Fprintf(out, "\n%s\n%10s  %8s  %s\n", heading, "DISTANCE", "LENGTH", "NAME")
	for _, n := range e.Neighbours {
		fmt.Fprintf(out, "%10d  %8d  %s\n", n.Distance, n.Length, shown(n.Name))
	}
	e.Neighbours[0].writeDifferences(out, edges)
	return out.Flush()
}

func (e *Explanation) average() float64 { return float64(e.Sum) / float64(e.Seeds-1) }

// formula spells the score out.
func (e *Explanation) formula() string {
	if e.Freshness > 0 {
		return fmt.Sprintf(", from a freshness of %.3g, unreached code of %.3g and a length of %d",
			e.Freshness, e.Unreached, e.Length)
	}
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
		formula += " / " + corpus.Counted(max(e.Length, 1), "byte")
	}
	return formula
}

func (n *Neighbour) writeDifferences(out io.Writer, limit uint) {
	if len(n.Differences) == 0 {
		fmt.Fprintf(out, "\nNo edge differs from %s\n", shown(n.Name))
		return
	}
	fmt.Fprintf(out, "\nHit counts that differ from %s\n%10s  %8s  %8s", shown(n.Name), "EDGE", "HERE", "THERE")
	shown := n.Differences[:min(uint(len(n.Differences)), limit)]
	if slices.ContainsFunc(shown, func(d Difference) bool { return d.place != "" }) {
		fmt.Fprint(out, "  PLACE")
	}
	fmt.Fprintln(out)
	for _, d := range shown {
		fmt.Fprintln(out, strings.TrimRight(fmt.Sprintf("%10d  %8s  %8s  %s", d.Edge, d.Here, d.There, d.place), " "))
	}
	if rest := len(n.Differences) - len(shown); rest > 0 {
		fmt.Fprintf(out, "and %d more; --edges %d lists all\n", rest, len(n.Differences))
	}
}
