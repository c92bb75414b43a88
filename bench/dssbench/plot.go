package main

import (
	"fmt"
	"image/color"
	"path/filepath"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
)

const plotSteps = 100

func (e *experiment) plotFile(t target) string { return filepath.Join(e.folder, t.name+".svg") }

// plot draws each arm's median new edges over time, within its interval.
func (e *experiment) plot(m measurements) error {
	p := plot.New()
	p.Title.Text = m.target.name
	p.X.Label.Text = "seconds"
	p.Y.Label.Text = fmt.Sprintf("new edges, beyond the %d at the start", len(m.start.Edges))
	p.Y.Min, p.Y.Max = 0, 1
	p.Legend.Top, p.Legend.Left = true, true // the curves rise from the lower left
	p.Add(plotter.NewGrid())
	for i, one := range m.series {
		var median, low, high plotter.XYs
		for step := range plotSteps + 1 {
			second := e.length.Seconds() * float64(step) / plotSteps
			s := summarize(one.column(func(r result) float64 { return float64(r.newEdgesAt(second)) }))
			median = append(median, plotter.XY{X: second, Y: s.median})
			low = append(low, plotter.XY{X: second, Y: s.low})
			high = append(high, plotter.XY{X: second, Y: s.high})
		}
		slices.Reverse(high)
		band, err := plotter.NewPolygon(slices.Concat(low, high))
		if err != nil {
			return err
		}
		line, err := plotter.NewLine(median)
		if err != nil {
			return err
		}
		tint := color.NRGBAModel.Convert(plotutil.Color(i)).(color.NRGBA)
		line.Color, line.Width, line.Dashes = tint, vg.Points(1.5), plotutil.Dashes(i)
		tint.A = 48
		band.Color, band.Width = tint, 0
		p.Add(band, line)
		p.Legend.Add(one.arm.name, line)
	}
	return p.Save(16*vg.Centimeter, 10*vg.Centimeter, e.plotFile(m.target))
}
