package readahead

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestWindowScripts(t *testing.T) {
	text, err := os.ReadFile("testdata/windows.txt")
	if err != nil {
		t.Fatal(err)
	}
	for _, script := range strings.Split(strings.TrimSpace(strings.ReplaceAll(string(text), "\r", "")), "\n\n")[1:] {
		lines := strings.Split(script, "\n")
		t.Run(lines[0], func(t *testing.T) {
			var l limits
			if _, err := fmt.Sscanf(lines[1], "window=%d gap=%d align=%d", &l.size, &l.gap, &l.align); err != nil {
				t.Fatal(err)
			}
			var wants []unread
			for field := range strings.FieldsSeq(lines[2]) {
				var w unread
				if n, err := fmt.Sscanf(field+"/1000000", "%d+%d/%d", &w.start, &w.end, &w.reach); n != 3 {
					t.Fatal(err)
				}
				w.end += w.start
				wants = append(wants, w)
			}
			var reads []string
			for len(wants) > 0 {
				w := layOut(slices.Values(wants), l)
				reads = append(reads, fmt.Sprintf("%d+%d extents=%d gaps=%d", w.start, w.length(), w.extents, w.gaps))
				if wants = wants[w.extents-1:]; wants[0].end <= w.end {
					wants = wants[1:]
				} else {
					wants[0].start = w.end
				}
			}
			if !slices.Equal(reads, lines[4:]) {
				t.Errorf("%s\ngot:\n%s", script, strings.Join(reads, "\n"))
			}
		})
	}
}

func TestSpanSetMatchesABitmap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var set spanSet
	var model [200]bool
	for step := range 5000 {
		start := rng.Int64N(180)
		s, adding := span{start, start + 1 + rng.Int64N(20)}, rng.IntN(2) == 0
		var seen [200]bool
		var removed []span
		if adding {
			set.add(s)
		} else {
			removed = set.cut(s)
		}
		for i := s.start; i < s.end; i++ {
			if !adding && model[i] != slices.ContainsFunc(removed, func(r span) bool { return r.start <= i && i < r.end }) {
				t.Fatalf("step %d: cut(%v) = %v", step, s, removed)
			}
			model[i] = adding
		}
		for i, part := range set {
			if part.length() <= 0 || i > 0 && set[i-1].end >= part.start {
				t.Fatalf("step %d: malformed set %v", step, set)
			}
			for at := part.start; at < part.end; at++ {
				seen[at] = true
			}
		}
		if seen != model {
			t.Fatalf("step %d: wrong set %v", step, set)
		}
	}
}
