package policy

import "math/rand/v2"

// Neighbours are the seeds nearest to one, nearest first, each as 1 + its number. The rest is 0.
type Neighbours = [8]uint32

// Near returns a seed's neighbours, or false if they are not known yet.
type Near func(id int) (Neighbours, bool)

// byChance is the control that shows what the distances are worth. It puts a random seed in
// the place of each neighbour, the same one for as long as that neighbour stays.
func byChance(near Near, seeds func() int) Near {
	return func(id int) (Neighbours, bool) {
		neighbours, known := near(id)
		for i, neighbour := range neighbours {
			if neighbour != 0 {
				neighbours[i] = 1 + consistentChoice(rand.NewPCG(uint64(id), uint64(neighbour)), seeds())
			}
		}
		return neighbours, known
	}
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
