package setcover

import "slices"

// greedy extends chosen, each time by the candidate that adds the most bits, until
// none adds any. Of equals it takes the first under order.
//
// A gain can only fall, so candidates wait in a bucket for the gain they last
// had, and are moved down only when theirs is the highest.
func (p *Problem) greedy(chosen, candidates []int, order func(a, b int) int) []int {
	gains := make([]int32, len(p.bits))
	for seed, bits := range p.bits {
		gains[seed] = int32(len(bits))
	}
	covered := make([]bool, p.Bits())
	take := func(seed int) {
		for _, bit := range p.bits[seed] {
			if !covered[bit] {
				covered[bit] = true
				for _, setter := range p.setters[bit] {
					gains[setter]--
				}
			}
		}
	}
	for _, seed := range chosen {
		take(seed)
	}
	buckets := make([][]int, p.Bits()+1)
	buckets[p.Bits()] = slices.Clone(candidates)
	for best := p.Bits(); best > 0; best-- {
		movedDown := func(seed int) bool {
			gain := int(gains[seed])
			if gain < best {
				buckets[gain] = append(buckets[gain], seed)
			}
			return gain < best
		}
		bucket := slices.DeleteFunc(buckets[best], movedDown)
		slices.SortFunc(bucket, order)
		for _, seed := range bucket {
			if !movedDown(seed) {
				chosen = append(chosen, seed)
				take(seed)
			}
		}
		buckets[best] = nil
	}
	return chosen
}

// essential returns the seeds that are alone in setting some bit. Every cover has them.
func (p *Problem) essential() []int {
	var seeds []int
	for _, setters := range p.setters {
		if len(setters) == 1 {
			seeds = append(seeds, int(setters[0]))
		}
	}
	slices.Sort(seeds)
	return slices.Compact(seeds)
}

// rarestFirst takes the shortest seed for each bit that is still unset, from the rarest bit on.
func (p *Problem) rarestFirst() []int {
	bits := make([]int, p.Bits())
	for i := range bits {
		bits[i] = i
	}
	slices.SortStableFunc(bits, func(a, b int) int { return len(p.setters[a]) - len(p.setters[b]) })
	var chosen []int
	t := p.tally(nil)
	for _, bit := range bits {
		if seed := int(p.setters[bit][0]); t[bit] == 0 {
			chosen = append(chosen, seed)
			t.add(p.bits[seed], 1)
		}
	}
	return chosen
}

// improve drops each seed that the others make redundant, and swaps each of the
// rest for the shortest seed that does its job, until nothing changes.
func (p *Problem) improve(chosen []int) []int {
	t := p.tally(chosen)
	for changed := true; changed; {
		changed = false
		slices.SortFunc(chosen, func(a, b int) int { return p.shorter(b, a) })
		kept := chosen[:0]
		for _, seed := range chosen {
			t.add(p.bits[seed], -1)
			if standIn, needed := p.standIn(seed, t); needed {
				t.add(p.bits[standIn], 1)
				kept = append(kept, standIn)
				changed = changed || standIn != seed
			} else {
				changed = true
			}
		}
		chosen = kept
	}
	return chosen
}

// standIn returns the shortest seed that closes the gap which seed has left in an
// otherwise full tally; that may be seed itself.
func (p *Problem) standIn(seed int, t tally) (standIn int, needed bool) {
	var candidates []uint32 // the setters of the gap's rarest bit
	gap := 0
	for _, bit := range p.bits[seed] {
		if t[bit] == 0 {
			gap++
			if gap == 1 || len(p.setters[bit]) < len(candidates) {
				candidates = p.setters[bit]
			}
		}
	}
	if gap == 0 {
		return 0, false
	}
	first := slices.IndexFunc(candidates, func(c uint32) bool { return t.gain(p.bits[c]) == gap })
	return int(candidates[first]), true
}
