package corpus

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestVaryingEdgesAreLeftOut(t *testing.T) {
	inputs := map[string]string{"in/y": "y"}
	for i := range 40 {
		inputs[fmt.Sprint("in/x", i)] = fmt.Sprint("x", i)
	}
	tree(t, inputs)
	c, notes := load(t, Source{Target: quirks(t, "@@", "noisy"), Shortcut: true})
	// The compiler gives each of the 8 branches one edge or two.
	if kept := c.minimal(c.all(), func(seed *Seed) []uint32 { return seed.Trace }); len(kept) != 2 || c.Unstable.Edges < 8 || c.Unstable.Edges > 17 {
		t.Errorf("kept %v, with %+v", kept, c.Unstable)
	}
	testenv.ExpectText(t, notes, "the target is unstable", fmt.Sprintf("left out %d edges", c.Unstable.Edges))

	if c, notes := load(t, Source{Target: quirks(t, "@@")}); c.Unstable != (Instability{}) || notes != "" {
		t.Errorf("a stable target gives %+v and the notes %q", c.Unstable, notes)
	}
}

func TestAnEdgeWhoseCountVariesStillCounts(t *testing.T) {
	varying := variations{}
	first := shmproto.Trace{1 << 3, 2<<3 | 4, 3 << 3}
	second := shmproto.Trace{1 << 3, 2<<3 | 5, 4 << 3}
	if !varying.learn(first, second) || varying.learn(first, second) {
		t.Error("a difference is news the first time, and only then")
	}
	if got := varying.apply(first); !slices.Equal(got, shmproto.Trace{1 << 3, 2 << 3}) {
		t.Errorf("the trace becomes %v", got)
	}

	tree(t, map[string]string{"in/w": "w", "in/z": "z"})
	var c *Corpus
	testenv.Eventually(t, "two runs have differed", func() bool {
		c, _ = load(t, Source{Target: quirks(t, "@@", "jittery")})
		return c.Unstable.Counts > 0
	})
	if c.Unstable.Edges != 0 || c.UniqueEdges(1) < c.Unstable.Counts {
		t.Errorf("%+v, and z has %d edges of its own", c.Unstable, c.UniqueEdges(1))
	}
}

func TestAHangWithNoTimeoutCanBeInterrupted(t *testing.T) {
	tree(t, map[string]string{"in/a": "x", "in/b": "deaf"})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error)
	go func() {
		_, err := Load(ctx, Source{Inputs: []string{"in"}, Target: quirks(t, "current"), InputFile: "current", Timeout: forkserver.NoTimeout})
		ended <- err
	}()
	testenv.Eventually(t, "the hang is under way", func() bool {
		input, _ := os.ReadFile("current")
		return string(input) == "deaf"
	})
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
