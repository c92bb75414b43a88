// Package layout places seeds in the plane so that distances there resemble the true
// ones. It is landmark multidimensional scaling by stress majorization: a few seeds
// are fitted to each other, and every other seed to those few. So it reads a fixed
// number of matrix rows however large the corpus is.
package layout

import (
	"math"
	"slices"
)

const (
	landmarkCount = 96
	// Placed seeds stay put until the corpus has grown by 1/refitGrowth.
	refitGrowth = 4
	probeCount  = 16
)

// Rows is a matrix of distances. Its rows may be longer than a layout asks for.
type Rows interface {
	Row(id int, dst []uint32) []uint32
}

// Point is a place in the plane, in units of distance.
type Point struct{ X, Y float32 }

// Layout follows one growing corpus. Its zero value is empty.
type Layout struct {
	Points []Point // by seed
	// Fidelity is the correlation of drawn with true distances at the last fit, from
	// rows that were not chosen for it. It is NaN if the distances do not vary.
	Fidelity float64

	landmarks []int
	anchors   []Point // the landmarks' places
	fitted    int     // the number of seeds at the last fit
}

// Extend places the seeds up to n.
func (l *Layout) Extend(rows Rows, n int) {
	switch added := n - len(l.Points); {
	case added <= 0:
	case n > l.fitted+l.fitted/refitGrowth:
		l.fit(rows, n)
	case added > len(l.landmarks):
		first, table := len(l.Points), make([][]uint32, len(l.landmarks))
		var row []uint32
		for k, id := range l.landmarks {
			row = rows.Row(id, row)
			table[k] = slices.Clone(row[first:n])
		}
		l.placeColumns(table)
	default: // the matrix is symmetric, and the new seeds have the fewer rows
		var row []uint32
		for id := len(l.Points); id < n; id++ {
			row = rows.Row(id, row)
			l.place(func(k int) uint32 { return row[l.landmarks[k]] })
		}
	}
}

func (l *Layout) fit(rows Rows, n int) {
	var table [][]uint32
	l.landmarks, table = chooseLandmarks(rows, n)
	between := make([][]float32, len(table))
	for k, row := range table {
		for _, id := range l.landmarks {
			between[k] = append(between[k], float32(row[id]))
		}
	}
	l.anchors = level(l.arrange(between))
	l.Points, l.fitted = make([]Point, 0, n), n
	l.placeColumns(table)
	l.Fidelity = l.measure(rows)
}

// chooseLandmarks returns distinct seeds and their rows. Every third is the seed
// farthest from all before it, so that no outlying group lacks one; the others are
// spread over the order of arrival, so that crowded regions have many.
func chooseLandmarks(rows Rows, n int) (landmarks []int, table [][]uint32) {
	nearest := slices.Repeat([]uint32{math.MaxUint32}, n)
	for k := range landmarkCount {
		id := k * n / landmarkCount
		if k%3 == 1 || nearest[id] == 0 {
			id = slices.Index(nearest, slices.Max(nearest))
		}
		if nearest[id] == 0 {
			break
		}
		row := rows.Row(id, nil)[:n]
		for other, distance := range row {
			nearest[other] = min(nearest[other], distance)
		}
		landmarks, table = append(landmarks, id), append(table, row)
	}
	return landmarks, table
}

// arrange fits the landmarks to each other. It starts from where they were drawn
// last, so that the picture does not turn or flip, unless a new start is far better.
func (l *Layout) arrange(between [][]float32) []Point {
	fresh := project(between)
	freshStress := relax(fresh, between)
	var known []int
	for k, id := range l.landmarks {
		if id < len(l.Points) {
			known = append(known, k)
		}
	}
	if len(known) < 3 {
		return fresh
	}
	kept, anchors, distances := make([]Point, len(between)), make([]Point, len(known)), make([]float32, len(known))
	for k := range kept {
		for i, other := range known {
			anchors[i], distances[i] = l.Points[l.landmarks[other]], between[k][other]
		}
		kept[k] = locate(anchors, distances)
	}
	if relax(kept, between) > 1.5*freshStress {
		return fresh
	}
	return kept
}

// level turns a picture to suit a window twice as wide as high. As turning loses the
// viewer's bearings, it does so only to show the picture a good deal larger.
func level(points []Point) []Point {
	const worthwhile, angles = 1.3, 24
	best, least := points, room(points)/worthwhile
	for k := -angles / 2; k < angles/2; k++ {
		sin, cos := math.Sincos(math.Pi * float64(k) / angles)
		turned := make([]Point, len(points))
		for i, p := range points {
			turned[i] = Point{p.X*float32(cos) - p.Y*float32(sin), p.X*float32(sin) + p.Y*float32(cos)}
		}
		if needed := room(turned); needed < least {
			best, least = turned, needed
		}
	}
	return best
}

// room returns the width of the smallest such window that holds the points.
func room(points []Point) float32 {
	low, high := points[0], points[0]
	for _, p := range points {
		low, high = Point{min(low.X, p.X), min(low.Y, p.Y)}, Point{max(high.X, p.X), max(high.Y, p.Y)}
	}
	return max(high.X-low.X, 2*(high.Y-low.Y))
}

// placeColumns places a seed for each column of a table that has a row for each landmark.
func (l *Layout) placeColumns(table [][]uint32) {
	for column := range table[0] {
		l.place(func(k int) uint32 { return table[k][column] })
	}
}

func (l *Layout) place(distanceTo func(landmark int) uint32) {
	var distances [landmarkCount]float32
	for k := range l.anchors {
		distances[k] = float32(distanceTo(k))
	}
	l.Points = append(l.Points, locate(l.anchors, distances[:len(l.anchors)]))
}

// measure returns Pearson's correlation over a few evenly spread rows.
func (l *Layout) measure(rows Rows) float64 {
	var count, x, y, xx, yy, xy float64
	var row []uint32
	for probe := range probeCount {
		id := ((2*probe+1)*len(l.Points)/(2*probeCount) + 1) % len(l.Points) // + 1 steps off the landmarks' grid
		row = rows.Row(id, row)
		for other, p := range l.Points {
			if drawn, actual := float64(p.distance(l.Points[id])), float64(row[other]); other != id {
				count, x, y = count+1, x+drawn, y+actual
				xx, yy, xy = xx+drawn*drawn, yy+actual*actual, xy+drawn*actual
			}
		}
	}
	if count*yy == y*y {
		return math.NaN()
	}
	return (count*xy - x*y) / math.Sqrt((count*xx-x*x)*(count*yy-y*y))
}
