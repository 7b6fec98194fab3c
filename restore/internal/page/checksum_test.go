package page

import (
	"math/rand/v2"
	"testing"
)

func TestChecksumEqualsItsPlainTwin(t *testing.T) {
	random := rand.NewChaCha8([32]byte{1})
	for n := range 200 {
		var p Page
		_, _ = random.Read(p[:Size*n/199])
		got, want := seeds, seeds
		mixPage(&got, &p)
		if mixPlainly(&want, &p); got != want {
			t.Fatalf("page %d: got %x, want %x", n, got, want)
		}
	}
}
