package compare

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// Most inputs of a queue make the same comparisons, and most matches between an operand
// and an input are chance. So each patch gets a doubt, from how ambiguous its match is
// and how often its like has been tried, and the doubtful ones get few executions.
const (
	// patience bounds a plan: the patch of rank r is kept if r × its doubt is at most this.
	patience = 2048
	// siteTriesPerDoubt is the tries at one site, whatever the values, that add one to the doubt.
	siteTriesPerDoubt = 64
	// searchBudget bounds a plan's comparisons × its input's bytes, and so the time to make it.
	searchBudget = 4 << 20
	maxProposals = 4 * patience
	// A site's first visit examines all its comparisons, and later ones down to fewestExamined.
	fewestExamined = 2
	goalCounters   = 1 << 18
)

// A Patch replaces some bytes of an input.
type Patch struct {
	offset, removed int
	inserted        string

	site  int
	goal  uint32 // a hash of the site and the value that it wants
	doubt int
}

// Apply appends the patched input to buffer. A patch past the end is reached by zeros.
func (p Patch) Apply(buffer, input []byte) []byte {
	kept := min(p.offset, len(input))
	buffer = append(buffer, input[:kept]...)
	buffer = append(buffer, zeros[:p.offset-kept]...)
	buffer = append(buffer, p.inserted...)
	return append(buffer, input[min(p.offset+p.removed, len(input)):]...)
}

// Length returns that of the patched input.
func (p Patch) Length(input []byte) int {
	return p.offset + len(p.inserted) + max(len(input)-p.offset-p.removed, 0)
}

// A Run is an input and the comparisons that the target made on it.
type Run struct {
	Input []byte
	Log   *Log
}

// A Solver plans the patches for one input after another, and learns which are worth trying.
type Solver struct {
	random *rand.Rand
	sites  []siteHistory
	goals  []uint8 // tries, by goal
	tries  int     // since the goals were last halved
	search search
}

type siteHistory struct {
	visits int32 // plans that examined it
	tries  int32
}

// NewSolver returns a Solver that passes each constant worth a dictionary to learn, once.
func NewSolver(random *rand.Rand, learn func(token []byte)) *Solver {
	return &Solver{
		random: random,
		sites:  make([]siteHistory, sites),
		goals:  make([]uint8, goalCounters),
		search: search{random: random, tokens: newTokens(learn)},
	}
}

// Plan returns the patches to try on plain.Input, likeliest first. The other input is that of its Colouring.
func (s *Solver) Plan(plain, coloured Run) []Patch {
	s.search.begin(plain.Input, coloured.Input)
	spans := slices.Clone(plain.Log.spans)
	slices.SortStableFunc(spans, func(a, b span) int {
		return cmp.Compare(s.sites[a.site].visits, s.sites[b.site].visits)
	})
	budget := max(searchBudget/max(len(plain.Input), 1), integerSlots)
	for _, span := range spans {
		if budget <= 0 || len(s.search.patches) > maxProposals {
			break
		}
		budget -= s.examine(span.site, plain.Log.comparisons[span.start:span.end], coloured.Log.at(span.site))
	}
	plan := s.rank(s.search.patches)
	if joined, worthwhile := join(s.search.plain[:s.search.length], s.search.certain); worthwhile {
		plan = append(plan, joined)
	}
	return plan
}

// examine searches for some of a site's comparisons, and returns how many.
func (s *Solver) examine(site int, plain, coloured []comparison) int {
	if len(plain) == 0 {
		return 0
	}
	history := &s.sites[site]
	count := min(len(plain), max(8*integerSlots/(8+int(history.visits)), fewestExamined))
	history.visits = min(history.visits+1, 1<<20)
	first := s.random.IntN(len(plain))
	for n := range count {
		i := (first + n) % len(plain)
		// Equal operands are not logged, so only lists of one length are known to pair up.
		if len(coloured) == len(plain) && coloured[i].kind == plain[i].kind {
			s.search.comparison(site, &plain[i], &coloured[i])
		} else {
			s.search.comparison(site, &plain[i], nil)
		}
	}
	return count
}

// rank weighs in the history, and keeps the best of the distinct patches.
func (s *Solver) rank(patches []Patch) (plan []Patch) {
	// A key holds a patch's doubt, a random number that breaks ties, and its index.
	keys := make([]uint64, 0, len(patches))
	for i := range patches {
		p := &patches[i]
		p.doubt *= (1 + int(s.goals[p.goal])) * (1 + int(s.sites[p.site].tries)/siteTriesPerDoubt)
		if p.doubt <= patience {
			keys = append(keys, uint64(p.doubt)<<48|s.random.Uint64()>>48<<32|uint64(i))
		}
	}
	slices.Sort(keys)
	planned := map[Patch]bool{}
	for _, key := range keys {
		p := patches[uint32(key)]
		if (len(plan)+1)*p.doubt > patience {
			break
		}
		change := Patch{offset: p.offset, removed: p.removed, inserted: p.inserted}
		if !planned[change] {
			planned[change] = true
			plan = append(plan, p)
		}
	}
	return plan
}

// SameSite reports whether two patches aim at one place in the target.
func (p Patch) SameSite(other Patch) bool { return p.site == other.site }

// Record notes that a patch was run, and whether it reached a new edge. Its cost is the
// number of ordinary executions that would have taken as long.
func (s *Solver) Record(p Patch, found bool, cost int) {
	history := &s.sites[p.site]
	history.tries = int32(min(int(history.tries)+cost, siteTriesPerDoubt*patience/8)) // no site is given up for good
	if found {
		*history = siteHistory{tries: history.tries / 2}
	}
	s.goals[p.goal] = min(s.goals[p.goal], 254) + 1
	s.tries++
	if s.tries == goalCounters { // or days of fuzzing would fill every counter
		s.tries = 0
		for i := range s.goals {
			s.goals[i] /= 2
		}
	}
}

// goalOf is FNV-1a, which is quicker than a CRC on a few bytes.
func goalOf(site int, wanted []byte) uint32 {
	const prime = 16777619
	hash := uint32(site) * prime
	for _, b := range wanted {
		hash = (hash ^ uint32(b)) * prime
	}
	return (hash ^ hash>>16) % goalCounters
}

// join makes one patch of all that do not overlap. A compiler may merge several
// comparisons into one branch, and then none of them alone gives new coverage.
func join(input []byte, patches []Patch) (joined Patch, worthwhile bool) {
	slices.SortStableFunc(patches, func(a, b Patch) int { return a.offset - b.offset })
	var changed []byte
	count := 0
	for _, p := range patches {
		if p.offset >= len(changed) && p.offset <= len(input) && p.removed == len(p.inserted) {
			changed = append(changed, input[len(changed):p.offset]...)
			changed = append(changed, p.inserted...)
			joined = p
			count++
		}
	}
	joined.offset = 0
	joined.removed = len(changed)
	joined.inserted = string(changed)
	return joined, count > 1
}
