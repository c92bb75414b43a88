package main

import (
	"image/color"
	"path/filepath"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
)

const plotSteps = 100

// plot draws each arm's median edges over time, within its interval.
func (e *experiment) plot(target string, all results) error {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = target, "seconds", "edges"
	p.Add(plotter.NewGrid())
	if !slices.ContainsFunc(e.arms, func(a arm) bool { return len(all[[2]string{target, a.name}]) > 0 }) {
		return nil
	}
	for i, a := range e.arms {
		trials := all[[2]string{target, a.name}]
		if len(trials) == 0 {
			continue
		}
		var median, low, high plotter.XYs
		for step := range plotSteps + 1 {
			second := e.length.Seconds() * float64(step) / plotSteps
			s := summarize(column(trials, func(r result) float64 { return float64(r.edgesAt(second)) }))
			median = append(median, plotter.XY{X: second, Y: s.median})
			low, high = append(low, plotter.XY{X: second, Y: s.low}), append(high, plotter.XY{X: second, Y: s.high})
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
		p.Legend.Add(a.name, line)
	}
	return p.Save(16*vg.Centimeter, 10*vg.Centimeter, filepath.Join(e.folder, target+".svg"))
}
