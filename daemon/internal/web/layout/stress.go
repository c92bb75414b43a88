package layout

import (
	"math"
	"slices"
)

// The functions here lower Sammon's stress, the sum of (drawn - true)² / true, which
// cares more for short distances than for long ones.

const (
	landmarkSweeps = 200
	maxSteps       = 32
	// A seed is settled once a step is this share of the way to its nearest anchor.
	settled = 0.005
	// overshoot lengthens each step. Any factor below 2 still lowers the stress.
	overshoot = 1.7
)

func (p Point) distance(q Point) float32 {
	dx, dy := p.X-q.X, p.Y-q.Y
	return float32(math.Sqrt(float64(dx*dx + dy*dy)))
}

// step moves p toward the weighted mean of where each anchor would have it: at the
// true distance, in its present direction. Anchors at distance 0 have no say.
func step(p Point, anchors []Point, distances []float32) Point {
	var x, y, weights float32
	for k, anchor := range anchors {
		if distances[k] == 0 {
			continue
		}
		weight := 1 / distances[k]
		pull := weight - 1/(p.distance(anchor)+1e-6)
		x, y, weights = x+pull*(anchor.X-p.X), y+pull*(anchor.Y-p.Y), weights+weight
	}
	if weights == 0 {
		return p
	}
	return Point{p.X + overshoot*x/weights, p.Y + overshoot*y/weights}
}

// locate finds the place that suits the distances to fixed anchors. Equal distances
// give equal places.
func locate(anchors []Point, distances []float32) Point {
	nearest := 0
	for k, distance := range distances {
		if distance < distances[nearest] {
			nearest = k
		}
	}
	p, reach := anchors[nearest], distances[nearest]
	if reach == 0 {
		return p
	}
	p.Y += reach / 16 // anchors on one line could never push a point off it
	for range maxSteps {
		before := p
		if p = step(p, anchors, distances); p.distance(before) < settled*reach {
			break
		}
	}
	return p
}

// relax fits points to the distances between them, and returns the stress that is left.
func relax(points []Point, between [][]float32) (stress float32) {
	for range landmarkSweeps {
		for k := range points {
			points[k] = step(points[k], points, between[k])
		}
	}
	for k, p := range points {
		for other, q := range points[:k] {
			miss := p.distance(q) - between[k][other]
			stress += miss * miss / between[k][other]
		}
	}
	return stress
}

// project gives relax its start: each point's place along the line between two far
// points, and then along a second such line through what the first leaves unexplained.
func project(between [][]float32) []Point {
	axis := func(explained []float32) []float32 {
		squares := func(from int) (row []float32) {
			for k, distance := range between[from] {
				along := explained[from] - explained[k]
				row = append(row, max(distance*distance-along*along, 0))
			}
			return row
		}
		farthest := func(row []float32) int { return slices.Index(row, slices.Max(row)) }
		a := squares(farthest(squares(0)))
		b, span := squares(farthest(a)), max(slices.Max(a), 1)
		for k := range a {
			a[k] = (a[k] + span - b[k]) / (2 * float32(math.Sqrt(float64(span))))
		}
		return a
	}
	xs := axis(make([]float32, len(between)))
	points := make([]Point, len(between))
	for k, y := range axis(xs) {
		points[k] = Point{xs[k], y + float32(k)/landmarkCount} // no two may coincide
	}
	return points
}
