package corpus

import "github.com/dsssched/dsssched/shmproto"

// classHits names the hit counts of each class.
var classHits = [8]string{"1", "2", "3", "4-7", "8-15", "16-31", "32-127", "128+"}

// A Difference is an edge whose class differs between two traces.
type Difference struct {
	Edge uint32 `json:"edge"`
	// Here and There are a class's hit counts, as in "4-7", or NotHit.
	Here  string `json:"here"`
	There string `json:"there"`
}

// NotHit stands for an edge that a trace lacks.
const NotHit = "0"

// Diff lists, by edge, where two traces of a corpus differ.
func Diff(here, there shmproto.Trace) []Difference {
	var differences []Difference
	for len(here) > 0 || len(there) > 0 {
		d := Difference{Edge: min(firstEdge(here), firstEdge(there)), Here: NotHit, There: NotHit}
		if firstEdge(here) == d.Edge {
			d.Here = classHits[here[0]&7]
			here = here[1:]
		}
		if firstEdge(there) == d.Edge {
			d.There = classHits[there[0]&7]
			there = there[1:]
		}
		if d.Here != d.There {
			differences = append(differences, d)
		}
	}
	return differences
}

func firstEdge(trace shmproto.Trace) uint32 {
	if len(trace) == 0 {
		return shmproto.MaxMapSize
	}
	return trace[0] >> 3
}
