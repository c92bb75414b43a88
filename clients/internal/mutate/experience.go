package mutate

// What has paid on a seed tends to pay on its neighbours: the same edits, the same heights of
// stack, the same places. So each entry remembers how its finds were made, and a pick draws on
// its own memories and its partners'.
const (
	mostEdits        = 32
	rememberedPlaces = 4
	// A place gives the mask so many offsets, of which so many come before it.
	aroundPlace, beforePlace = 8, 2
	// A memory halves in ten rounds that draw on it, or a plateau would repeat it for ever.
	fading = 0.93
)

type rewards struct {
	edits    [mostEdits]float32
	heights  [heights]float32
	masks    [maskKinds]float32
	framings [framings]float32
	donors   [donorKinds]float32
}

// An experience is how an entry's finds were made, and where they, or the entry itself, first
// differ from their parent.
type experience struct {
	rewards
	places     [rememberedPlaces]int32
	placeCount int
}

func (e *experience) addPlace(at int) {
	e.places[e.placeCount%rememberedPlaces] = int32(at)
	e.placeCount++
}

// remember takes note of the latest mutant, which first differs from the input at an offset.
func (m *Mutator) remember(find, at int, reward float32) {
	if missing := max(find, m.input.Entry) + 1 - len(m.experiences); missing > 0 {
		m.experiences = append(m.experiences, make([]experience, missing)...)
	}
	m.experiences[find].addPlace(at)

	parent, stack := &m.experiences[m.input.Entry], m.recipe.edits()
	parent.addPlace(at)
	parent.masks[m.recipe.mask] += reward
	parent.framings[m.recipe.framing] += reward
	parent.donors[m.recipe.donor] += reward
	parent.heights[m.recipe.height] += reward
	for _, edit := range stack {
		parent.edits[edit] += reward / float32(len(stack))
	}
}

// recall adds an entry's rewards to sums, and the places of its finds to their mask.
func (m *Mutator) recall(entry int, sums *rewards) {
	if entry >= len(m.experiences) {
		return
	}
	e := &m.experiences[entry]
	addAndFade(sums.edits[:], e.edits[:])
	addAndFade(sums.heights[:], e.heights[:])
	addAndFade(sums.masks[:], e.masks[:])
	addAndFade(sums.framings[:], e.framings[:])
	addAndFade(sums.donors[:], e.donors[:])
	for _, place := range e.places[:min(e.placeCount, rememberedPlaces)] {
		first := max(place-beforePlace, 0)
		for at := first; at < first+aroundPlace && int(at) <= len(m.input.Bytes); at++ {
			m.masks[aroundFinds] = append(m.masks[aroundFinds], at)
		}
	}
}

func addAndFade(sums, rewards []float32) {
	for i := range rewards {
		sums[i] += rewards[i]
		rewards[i] *= fading
	}
}
