package forkserver

import "time"

// Two context switches take longer than a quick harness does. So the driver for libFuzzer binaries
// runs several inputs in one turn, and gives each a map of its own, behind the usual one.
const (
	maxBatch = 16
	// batchMaps bounds those maps together, which should stay in the cache.
	batchMaps = 256 << 10
	// batchTime is how long the driver goes on to a further input.
	batchTime = 250 * time.Microsecond
)

// A batch is the part of the mailbox that describes them. The inputs lie end to end in its data.
type batch struct {
	count   uint32 // 0 outside a batch
	nanos   uint32 // batchTime
	current uint32 // the last input that the driver has begun
	sizes   [maxBatch]uint32
	ends    [maxBatch]uint32 // of the runs before it, in nanoseconds from the start
}

// BatchSize returns the most inputs that RunBatch runs at once. It is 1 for most targets.
func (s *Server) BatchSize() int {
	if s.turns.word == nil || !s.target.IsLibFuzzer() {
		return 1
	}
	return min(max(batchMaps/s.features.mapSize, 1), maxBatch)
}

// RunBatch is Run for the first few of inputs, at least one. Only the last of them can have ended
// badly. The results hold until the next batch, and Recall gives their maps.
func (s *Server) RunBatch(inputs [][]byte, timeout time.Duration) ([]Result, error) {
	count, size := 0, 0
	for _, input := range inputs[:min(len(inputs), s.BatchSize())] {
		if size += len(input); size <= MaxInput {
			count++
		}
	}
	if count < 2 || timeout <= 0 || s.broken != nil {
		var err error
		s.results[0], err = s.Run(inputs[0], timeout)
		return s.results[:1], err
	}

	box := s.mailbox()
	box.batch = batch{count: uint32(count), nanos: uint32(batchTime)}
	free := box.data[:]
	for i, input := range inputs[:count] {
		size := copy(free, s.cut(input))
		box.batch.sizes[i] = uint32(size)
		free = free[size:]
	}
	mapSize := s.features.mapSize
	clear(s.coverage[mapSize:][:mapSize]) // in case the child dies before it begins
	last, err := s.execute(timeout + batchTime)
	box.batch.count = 0

	current := min(int(box.batch.current), count-1)
	var began time.Duration
	for i, end := range box.batch.ends[:current] {
		s.results[i] = Result{Status: stoppedStatus, Time: time.Duration(end) - began, mapAt: (i + 1) * mapSize}
		began = time.Duration(end)
	}
	last.Time -= began
	last.mapAt = (current + 1) * mapSize
	s.results[current] = last
	return s.results[:current+1], err
}

// Recall has Map return the hit counts of a run of the last batch, until the next Run. Other runs may
// come in between, unless the batch had only that one.
func (s *Server) Recall(result Result) { s.mapAt = result.mapAt }
