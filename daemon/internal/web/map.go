package web

import (
	"encoding/binary"
	"math"
	"net/http"
	"sync"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/daemon/internal/web/layout"
)

// A map is little-endian float32s: the layout's fidelity, and then these for each
// seed. The browser uses them as they come, with nothing to parse.
const (
	fieldX = iota
	fieldY
	fieldScore // NaN if the policy passes the seed over
	fieldPicks
	fieldLength
	fieldLeased
	fieldCrashes
	mapFields
)

const (
	keptLayouts = 8
	// maxMapSeeds bounds a fit to about 100 MB and a few seconds.
	maxMapSeeds = 250_000
)

// atlas keeps the layouts of the campaigns that were looked at lately.
type atlas struct {
	mu      sync.Mutex // also keeps any number of visitors to one core
	layouts map[edition]*layout.Layout
}

// edition tells a campaign from a dropped one of the same build.
type edition struct {
	build   string
	created time.Time
}

// draw returns a campaign's layout as it now stands. Points are only ever appended
// or replaced whole, so the copy stays valid.
func (a *atlas) draw(build string, view campaign.View) layout.Layout {
	a.mu.Lock()
	defer a.mu.Unlock()
	key := edition{build, view.Created()}
	if a.layouts[key] == nil {
		if a.layouts == nil || len(a.layouts) == keptLayouts {
			a.layouts = map[edition]*layout.Layout{}
		}
		a.layouts[key] = &layout.Layout{}
	}
	n := min(view.Len(), maxMapSeeds)
	a.layouts[key].Extend(view, n)
	drawn := *a.layouts[key]
	drawn.Points = drawn.Points[:n] // a campaign that was loaded again may know fewer distances than before
	return drawn
}

func (s *Server) serveMap(w http.ResponseWriter, r *http.Request, view campaign.View) {
	drawn := s.atlas.draw(r.FormValue("campaign"), view)
	w.Header().Set("Content-Type", "application/octet-stream")
	const chunk = 64 << 10 // streamed, so that a refresh leaves little garbage
	data := appendFloats(make([]byte, 0, chunk+4*mapFields), float32(drawn.Fidelity))
	for id, seed := range view.Seeds(len(drawn.Points)) {
		fields := [mapFields]float32{
			fieldX: drawn.Points[id].X, fieldY: drawn.Points[id].Y,
			fieldScore: float32(seed.Score), fieldPicks: float32(seed.Picks), fieldLength: float32(seed.Length),
			fieldCrashes: float32(seed.Crashes),
		}
		if !seed.Eligible {
			fields[fieldScore] = float32(math.NaN())
		}
		if seed.Leased {
			fields[fieldLeased] = 1
		}
		data = appendFloats(data, fields[:]...)
		if len(data) >= chunk {
			if _, err := w.Write(data); err != nil {
				return
			}
			data = data[:0]
		}
	}
	_, _ = w.Write(data)
}

func appendFloats(data []byte, values ...float32) []byte {
	for _, value := range values {
		data = binary.LittleEndian.AppendUint32(data, math.Float32bits(value))
	}
	return data
}
