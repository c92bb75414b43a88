package policy

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// An arm is auto or one of its controls, which show what the distances are worth. It says for
// which of their two uses the neighbours are replaced by random seeds.
type arm struct {
	name          string
	masks, donors bool
}

var arms = []arm{
	{name: "auto"},
	{name: "chance", masks: true, donors: true},
	{name: "chance-masks", masks: true},
	{name: "chance-donors", donors: true},
}

// parseArms reads names with commas between them. It returns none if the first is no arm's.
func parseArms(list string) (chosen []arm, err error) {
	for name := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(arms, func(a arm) bool { return a.name == name })
		switch {
		case i < 0 && chosen == nil:
			return nil, nil
		case i < 0:
			return nil, fmt.Errorf("policy %q has the unknown arm %q; join auto, chance, chance-masks and "+
				"chance-donors", list, name)
		}
		chosen = append(chosen, arms[i])
	}
	return chosen, nil
}

// byChance puts one of so many seeds in the place of each neighbour, the same one for as long
// as that neighbour stays.
func (n Neighbours) byChance(id, seeds int) Neighbours {
	for i, neighbour := range n.Seeds {
		if neighbour != 0 {
			n.Seeds[i] = 1 + consistentChoice(rand.NewPCG(uint64(id), uint64(neighbour)), seeds)
		}
	}
	return n
}

// consistentChoice returns a uniform number below n that seldom changes as n grows. It is
// reservoir sampling, leaping from each replacement to the next.
func consistentChoice(random *rand.PCG, n int) (chosen uint32) {
	for next := 0.0; next < float64(n); {
		chosen = uint32(next)
		next = float64(chosen+1) * (1 << 32) / float64(random.Uint64()>>32+1)
	}
	return chosen
}
