package mutate

const (
	imaginedFinds = 2   // on either side of a choice's luck, so that one find proves little
	luckBound     = 3.0 // either way, so that no choice starves
	// What pays changes as a campaign ages, so past this many seconds the evidence is halved.
	memorySpan = 300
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
	prior, seconds, reward float64
	bound                  float64 // the weights of this choice and of all before it
}

func evenOdds(choices int) odds {
	o := make(odds, choices)
	for i := range o {
		o[i].prior = 1
	}
	return o
}

func (c *choice) credit(seconds, reward float64) {
	c.seconds += seconds
	c.reward += reward
}

// weight is the prior times the square of the choice's luck: what it has found, against what
// it would have at the average rate.
func (c *choice) weight(averageRate float64) float64 {
	luck := (c.reward + imaginedFinds) / (c.seconds*averageRate + imaginedFinds)
	luck = min(max(luck, 1/luckBound), luckBound)
	return c.prior * luck * luck
}

// update turns the evidence so far into weights. What each choice has found nearby comes on top.
func (o odds) update(nearby []float32) {
	seconds, reward, foundNearby := 1e-6, 0.0, 0.0
	for i, c := range o {
		seconds += c.seconds
		reward += c.reward
		foundNearby += float64(nearby[i])
	}
	rate, weights := reward/seconds, 0.0
	for i := range o {
		weights += o[i].weight(rate)
	}
	generalScale, nearbyScale := generalWorth/weights, mostNearby/max(foundNearby, mostNearby)

	bound := 0.0
	for i := range o {
		c := &o[i]
		bound += c.weight(rate)*generalScale + float64(nearby[i])*nearbyScale
		c.bound = bound
		if seconds >= memorySpan {
			c.seconds /= 2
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
