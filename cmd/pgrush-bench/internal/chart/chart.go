// Package chart draws speed ratios as an SVG bar chart.
package chart

import (
	"bytes"
	"errors"
	"fmt"
	"html"
	"math"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
)

// Group is some bars under one heading.
type Group struct {
	Title string
	Bars  []Bar
}

// Bar runs from 1 to a median ratio, and a whisker across its end shows the spread.
type Bar struct {
	Label string
	Ratio measure.Spread
}

// The layout, in pixels.
const (
	width     = 820
	margin    = 16
	plotLeft  = 330
	plotRight = width - 70
	plotTop   = 64
	rowHeight = 22
	barHeight = 14
)

// The chart brings its own background, so it is legible on any page; it goes dark with the viewer's theme.
const style = `<style>
text{font:13px system-ui,-apple-system,"Segoe UI",Helvetica,Arial,sans-serif;fill:#1f2328}
.title,.group,.value{font-weight:600}.title{font-size:15px}.tick{fill:#59636e}
.page{fill:#fff}.grid{stroke:#d1d9e0}.peer,.whisker{stroke:#1f2328}.faster{fill:#2f81f7}.slower{fill:#db6d28}
@media (prefers-color-scheme:dark){text{fill:#e6edf3}.tick{fill:#9198a1}.page{fill:#0d1117}.grid{stroke:#3d444d}.peer,.whisker{stroke:#e6edf3}}
</style>
`

// axis is a logarithmic scale that always includes 1.
type axis struct{ low, high float64 }

func (a axis) x(ratio float64) float64 {
	return plotLeft + (plotRight-plotLeft)*math.Log(ratio/a.low)/math.Log(a.high/a.low)
}

// ticks are the round numbers on the axis, thinned to powers of ten where they would crowd.
func (a axis) ticks() []float64 {
	steps := []float64{1, 2, 5}
	if a.high/a.low > 2000 {
		steps = steps[:1]
	}
	var ticks []float64
	for exponent := int(math.Floor(math.Log10(a.low))); math.Pow10(exponent) <= a.high; exponent++ {
		for _, step := range steps {
			if tick := step * math.Pow10(exponent); a.low <= tick && tick <= a.high {
				ticks = append(ticks, tick)
			}
		}
	}
	return ticks
}

// SVG draws the groups from top to bottom.
func SVG(title string, groups []Group) ([]byte, error) {
	if len(groups) == 0 {
		return nil, errors.New("there are no ratios to draw")
	}
	scale, rows := axis{low: 1, high: 2}, 0
	for _, group := range groups {
		rows += 1 + len(group.Bars)
		for _, bar := range group.Bars {
			r := bar.Ratio
			if ordered := 0 < r.Low && r.Low <= r.Median && r.Median <= r.High; !ordered || math.IsInf(r.High, 0) {
				return nil, fmt.Errorf("%s: cannot draw the ratio %v", bar.Label, r)
			}
			scale.low, scale.high = min(scale.low, r.Low), max(scale.high, r.High)
		}
	}
	bottom := plotTop + rows*rowHeight

	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">`+"\n", width, bottom+margin)
	fmt.Fprintf(&svg, "<title>%s</title>\n%s", html.EscapeString(title), style)
	svg.WriteString(`<rect class="page" width="100%" height="100%" rx="6"/>` + "\n")
	drawText(&svg, "title", "start", margin, 28, title)
	for _, tick := range scale.ticks() {
		class := "grid"
		if tick == 1 {
			class = "peer"
		}
		drawLine(&svg, class, scale.x(tick), plotTop, scale.x(tick), bottom)
		drawText(&svg, "tick", "middle", scale.x(tick), plotTop-6, fmt.Sprintf("%g×", tick))
	}
	y := plotTop + rowHeight/2
	for _, group := range groups {
		drawText(&svg, "group", "start", margin, y+baseline, group.Title)
		y += rowHeight
		for _, bar := range group.Bars {
			drawBar(&svg, scale, y, bar)
			y += rowHeight
		}
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes(), nil
}

// baseline is how far text sits below the middle of its row.
const baseline = 5

func drawBar(svg *bytes.Buffer, scale axis, y int, bar Bar) {
	class := "faster"
	if bar.Ratio.Median < 1 {
		class = "slower"
	}
	start, end := scale.x(1), scale.x(bar.Ratio.Median)
	drawText(svg, "label", "start", 2*margin, y+baseline, bar.Label)
	fmt.Fprintf(svg, `<rect class="%s" x="%.1f" y="%d" width="%.1f" height="%d"/>`+"\n",
		class, min(start, end), y-barHeight/2, math.Abs(end-start), barHeight)
	drawLine(svg, "whisker", scale.x(bar.Ratio.Low), y, scale.x(bar.Ratio.High), y)
	drawText(svg, "value", "start", max(start, scale.x(bar.Ratio.High))+6, y+baseline, measure.Number(bar.Ratio.Median)+"×")
}

func drawLine(svg *bytes.Buffer, class string, x1 float64, y1 int, x2 float64, y2 int) {
	fmt.Fprintf(svg, `<line class="%s" x1="%.1f" y1="%d" x2="%.1f" y2="%d"/>`+"\n", class, x1, y1, x2, y2)
}

func drawText(svg *bytes.Buffer, class, anchor string, x float64, y int, text string) {
	fmt.Fprintf(svg, `<text class="%s" text-anchor="%s" x="%.1f" y="%d">%s</text>`+"\n", class, anchor, x, y, html.EscapeString(text))
}
