package chart

import (
	"encoding/xml"
	"math"
	"slices"
	"testing"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
)

func exactly(ratio float64) measure.Spread {
	return measure.Spread{Median: ratio, Low: ratio, High: ratio}
}

func TestBarsFollowALogarithmicScale(t *testing.T) {
	const label = `<b> & "c"`
	svg, err := SVG("title", []Group{{"group", []Bar{{label, exactly(10)}, {"more", exactly(100)}, {"less", exactly(0.1)}}}})
	if err != nil {
		t.Fatal(err)
	}
	type rect struct {
		Class string `xml:"class,attr"`
		X     string `xml:"x,attr"`
		Width string `xml:"width,attr"`
	}
	var drawn struct {
		Rects []rect   `xml:"rect"`
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal(svg, &drawn); err != nil {
		t.Fatal(err)
	}
	// Three decades share the plot's 420 pixels.
	want := []rect{{"page", "", "100%"}, {"faster", "470.0", "140.0"}, {"faster", "470.0", "280.0"}, {"slower", "330.0", "140.0"}}
	if !slices.Equal(drawn.Rects, want) {
		t.Errorf("drew %v, want %v", drawn.Rects, want)
	}
	for _, text := range []string{label, "group", "0.2×", "1×", "50×", "10.0×"} {
		if !slices.Contains(drawn.Texts, text) {
			t.Errorf("%q is missing from %q", text, drawn.Texts)
		}
	}
}

func TestWideAxisKeepsOnlyPowersOfTen(t *testing.T) {
	if got, want := (axis{0.8, 3000}).ticks(), []float64{1, 10, 100, 1000}; !slices.Equal(got, want) {
		t.Errorf("ticks are %v, want %v", got, want)
	}
}

func TestUndrawableInputIsRefused(t *testing.T) {
	if _, err := SVG("title", nil); err == nil {
		t.Error("drew an empty chart")
	}
	for _, ratio := range []float64{0, -1, math.NaN(), math.Inf(1)} {
		if _, err := SVG("title", []Group{{"group", []Bar{{"bar", exactly(ratio)}}}}); err == nil {
			t.Errorf("drew the ratio %v", ratio)
		}
	}
}
