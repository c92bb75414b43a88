package main

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A round's expected finds are seconds × exp(x · powers) × a rate of its stratum. Those rates are
// profiled out: like a scheduler, the regression compares only rounds of one run at one time.
type round struct {
	x              []float64
	finds, seconds float64
	stratum, seed  int
	target         int
	arm            string
}

// priorSpread is the standard deviation of a weak normal prior on each power. It keeps a power
// finite when finds are few, and gives a term that never varies a wide error.
const priorSpread = 3.0

// An estimate has an element for each of x.
type estimate struct{ powers, errors []float64 }

// A stratum has sums over its rounds, whose weights are seconds × exp(x · powers).
type stratum struct {
	finds, seconds, weight float64
	weightedX              []float64
}

func (r *round) weight(powers []float64) float64 {
	return r.seconds * math.Exp(floats.Dot(r.x, powers))
}

func strataOf(rounds []round, powers []float64) map[int]*stratum {
	strata := map[int]*stratum{}
	for _, r := range rounds {
		s, weight := strata[r.stratum], r.weight(powers)
		if s == nil {
			s = &stratum{weightedX: make([]float64, len(powers))}
			strata[r.stratum] = s
		}
		s.finds += r.finds
		s.seconds += r.seconds
		s.weight += weight
		floats.AddScaled(s.weightedX, weight, r.x)
	}
	return strata
}

// gain returns the log-likelihood of some powers, less that of finds that fall on any second alike.
func gain(rounds []round, powers []float64) (nats float64) {
	strata := strataOf(rounds, powers)
	for _, r := range rounds {
		if s := strata[r.stratum]; r.finds > 0 {
			nats += r.finds * (floats.Dot(r.x, powers) - math.Log(s.weight/s.seconds))
		}
	}
	return nats
}

// derivatives returns each seed's part of the log-likelihood's gradient, and the inverse of the
// information, the prior's included.
func derivatives(rounds []round, powers []float64) (scores map[int][]float64, inverse *mat.SymDense, ok bool) {
	n, strata := len(powers), strataOf(rounds, powers)
	scores = map[int][]float64{}
	information, centred := mat.NewSymDense(n, nil), make([]float64, n)
	for i := range n {
		information.SetSym(i, i, 1/(priorSpread*priorSpread))
	}
	vector := mat.NewVecDense(n, centred)
	for _, r := range rounds {
		s := strata[r.stratum]
		expected := s.finds * r.weight(powers) / s.weight
		floats.AddScaledTo(centred, r.x, -1/s.weight, s.weightedX)
		information.SymRankOne(information, expected, vector)
		if scores[r.seed] == nil {
			scores[r.seed] = make([]float64, n)
		}
		floats.AddScaled(scores[r.seed], r.finds-expected, centred)
	}
	var factors mat.Cholesky
	inverse = mat.NewSymDense(n, nil)
	return scores, inverse, factors.Factorize(information) && factors.InverseTo(inverse) == nil
}

// fit finds the likeliest powers by Newton's method. It fails if there is no find.
func fit(rounds []round) (_ estimate, ok bool) {
	const mostSteps, longestStep, precision = 100, 0.5, 1e-4
	if totalOf(rounds).finds == 0 {
		return estimate{}, false
	}
	powers := make([]float64, len(rounds[0].x))
	if len(powers) == 0 {
		return estimate{}, true
	}
	for range mostSteps {
		scores, inverse, ok := derivatives(rounds, powers)
		if !ok {
			break
		}
		gradient := floats.ScaleTo(make([]float64, len(powers)), -1/(priorSpread*priorSpread), powers)
		for _, score := range scores {
			floats.Add(gradient, score)
		}
		step := times(inverse, gradient)
		length := floats.Norm(step, math.Inf(1))
		if length < precision {
			return estimate{powers, standardErrors(scores, inverse)}, true
		}
		floats.AddScaled(powers, min(1, longestStep/length), step)
	}
	return estimate{}, false
}

// standardErrors allows for the dependence between a seed's rounds. By the sandwich estimator with
// seeds for clusters, a power's variance is the sum of the squares of each seed's pull on it. That is
// too small if few seeds have a say, so the variance of independent rounds is the least.
func standardErrors(scores map[int][]float64, inverse *mat.SymDense) []float64 {
	errors := make([]float64, inverse.SymmetricDim())
	for _, score := range scores {
		for i, pull := range times(inverse, score) {
			errors[i] += pull * pull
		}
	}
	for i, variance := range errors {
		errors[i] = math.Sqrt(max(variance, inverse.At(i, i)))
	}
	return errors
}

func times(m mat.Matrix, x []float64) []float64 {
	product := make([]float64, len(x))
	mat.NewVecDense(len(x), product).MulVec(m, mat.NewVecDense(len(x), x))
	return product
}

func totalOf(rounds []round) (total stratum) {
	for _, r := range rounds {
		total.finds += r.finds
		total.seconds += r.seconds
	}
	return total
}
