package mutate

const (
	imaginedFinds = 2   // on either side of a choice's luck, so that one find proves little
	luckBound     = 3.0 // either way, so that no choice starves
	// What pays changes as a campaign ages, so past this many microseconds the evidence is halved.
	memorySpan = 300e6
	// The whole target's evidence counts for so many nearby finds, and those for at most so many.
	generalWorth, mostNearby = 1.5, 4
)

// random is the state of a SplitMix64 generator.
type random uint64

// below returns a number in [0, n), with a bias too small to matter here. n is at most 2³².
func (r *random) below(n int) int {
	*r += 0x9e3779b97f4a7c15
	z := uint64(*r)
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return int((z >> 32) * uint64(n) >> 32)
}

// odds are a lottery that favours the choices that have paid. The first has a prior above 0.
type odds []choice

type choice struct {
	prior, micros, reward float64
	peers                 luck
	bound                 float64 // the weights of this choice and of all before it
}

// luck is what a choice has found, against what it would have at the average rate.
type luck struct{ found, expected float64 }

func evenOdds(choices int) odds {
	o := make(odds, choices)
	for i := range o {
		o[i].prior = 1
	}
	return o
}

func (c *choice) credit(micros, reward float64) {
	c.micros += micros
	c.reward += reward
}

// weight is the prior times the square of the choice's luck.
func (c *choice) weight(averageRate float64) float64 {
	ratio := (c.reward + c.peers.found + imaginedFinds) / (c.micros*averageRate + c.peers.expected + imaginedFinds)
	ratio = min(max(ratio, 1/luckBound), luckBound)
	return c.prior * ratio * ratio
}

// totals returns the time of all choices, and their average reward for a microsecond.
func (o odds) totals() (micros, rate float64) {
	micros, reward := 1.0, 0.0
	for _, c := range o {
		micros += c.micros
		reward += c.reward
	}
	return micros, reward / micros
}

// borrow adds another fuzzer's evidence. That is held against its own average, since its build may be much slower.
func (o odds) borrow(peer odds) {
	_, rate := peer.totals()
	for i, c := range peer {
		o[i].peers.found += c.reward
		o[i].peers.expected += c.micros * rate
	}
}

// update turns the evidence so far into weights. What each choice has found nearby comes on top.
func (o odds) update(nearby []float32) {
	micros, rate := o.totals()
	weights, foundNearby := 0.0, 0.0
	for i := range o {
		weights += o[i].weight(rate)
		foundNearby += float64(nearby[i])
	}
	generalScale := generalWorth / weights
	nearbyScale := mostNearby / max(foundNearby, mostNearby)

	bound := 0.0
	for i := range o {
		c := &o[i]
		bound += c.weight(rate)*generalScale + float64(nearby[i])*nearbyScale
		c.bound = bound
		if micros >= memorySpan {
			c.micros /= 2
			c.reward /= 2
		}
	}
}

func (o odds) draw(r *random) (drawn int) {
	const tickets = 1 << 24 // so few that rounding never lifts a ticket to the last bound
	ticket := o[len(o)-1].bound * float64(r.below(tickets)) / tickets
	for o[drawn].bound <= ticket {
		drawn++
	}
	return drawn
}
