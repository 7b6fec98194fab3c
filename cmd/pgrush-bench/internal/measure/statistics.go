package measure

import (
	"fmt"
	"slices"
)

// Median is the middle value, or the mean of the middle two; 0 if there are none.
func Median[T ~int64 | ~float64](values []T) T {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Spread is the median of some ratios, with their extremes.
type Spread struct {
	Median float64 `json:"median"`
	Low    float64 `json:"low"`
	High   float64 `json:"high"`
}

// Ratios divides run by run, so that a slow spell of the machine falls on both sides of
// a ratio. Runs without a partner are left out.
func Ratios[T ~int64 | ~float64](numerators, denominators []T) Spread {
	ratios := make([]float64, min(len(numerators), len(denominators)))
	if len(ratios) == 0 {
		return Spread{}
	}
	for i := range ratios {
		ratios[i] = float64(numerators[i]) / float64(denominators[i])
	}
	return Spread{Median: Median(ratios), Low: slices.Min(ratios), High: slices.Max(ratios)}
}

func (s Spread) String() string {
	if s.Low == s.High {
		return Number(s.Median)
	}
	return fmt.Sprintf("%s (%s–%s)", Number(s.Median), Number(s.Low), Number(s.High))
}
