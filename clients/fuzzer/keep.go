package fuzzer

import (
	"fmt"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/fuzzer/internal/coverage"
)

// An origin says where an input came from, for its file name.
type origin struct {
	parent *entry
	stage  string // "havoc" and so on; or, without a parent, all that the name says
}

func (f *fuzzer) describe(from origin) string {
	if from.parent == nil {
		return from.stage
	}
	return fmt.Sprintf("src:%06d,time:%d,execs:%d,op:%s",
		max(from.parent.file.ID, 0), f.elapsed().Milliseconds(), f.earlier.Execs+f.execs, from.stage)
}

func (f *fuzzer) keepFind(input []byte, from origin, c calibration) (err error) {
	details := f.describe(from)
	if c.novelty == coverage.NewEdge {
		details += ",+cov"
	}
	e := c.entry(input)
	if e.file, err = f.dir.Add(afl.Queue, details, input); err != nil {
		return err
	}
	e.parent = from.parent
	if from.parent != nil {
		e.depth = from.parent.depth + 1
		f.history.Found++
	} else {
		e.imported = true
		f.history.Imported++
	}
	f.history.LastFind = time.Now().Unix()
	f.lastFind = time.Now()
	f.enqueue(e)
	return nil
}

// enqueue makes a stored input available to both schedulers.
func (f *fuzzer) enqueue(e *entry) {
	e.cost = f.costOf(e.time)
	f.queue.add(e)
	f.publish(e)
}
