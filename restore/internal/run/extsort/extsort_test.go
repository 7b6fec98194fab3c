package extsort

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
)

type record struct{ key, rest []byte }

// randomRecords have many ties and long common starts. A zero ends each key, so that none is the start of another.
func randomRecords(rng *rand.Rand, count int) []record {
	records, common, letters := make([]record, count), rng.IntN(20), 1+rng.IntN(255)
	for i := range records {
		key := bytes.Repeat([]byte{'x'}, common)
		for range rng.IntN(12) {
			key = append(key, byte(1+rng.IntN(letters)%(1+rng.IntN(letters))))
		}
		records[i] = record{append(key, 0), fmt.Append(nil, i)}
	}
	return records
}

func TestSortIsStableInAnyMemory(t *testing.T) {
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 0))
		records, memory, files := randomRecords(rng, int(seed*seed)), MinMemory<<(seed%7), 0
		sorter := New(make([]byte, memory), func() (*os.File, error) { files++; return os.CreateTemp(t.TempDir(), "") })
		for _, r := range records {
			if err := sorter.Add(r.key, r.rest); err != nil {
				t.Fatal(err)
			}
		}
		if err := sorter.Sort(); err != nil || files == 0 && len(records)*2*placeBytes > memory {
			t.Fatalf("seed %d: %v, with %d files", seed, err, files)
		}
		slices.SortStableFunc(records, func(a, b record) int { return bytes.Compare(a.key, b.key) })
		for i, want := range records {
			if key, rest, err := sorter.Next(); err != nil || !bytes.Equal(key, want.key) || !bytes.Equal(rest, want.rest) {
				t.Fatalf("seed %d, record %d: got %q %s %v, want %q", seed, i, key, rest, err, want)
			}
		}
		if _, _, err := sorter.Next(); !errors.Is(err, io.EOF) {
			t.Errorf("seed %d ends with %v", seed, err)
		}
		sorter.Close()
	}
}

func TestSpillThatFails(t *testing.T) {
	sorter := New(make([]byte, MinMemory), func() (*os.File, error) { return os.Open(os.DevNull) })
	defer sorter.Close()
	for range MinMemory {
		if sorter.Add([]byte("key"), nil) != nil {
			return
		}
	}
	t.Error("records were lost without an error")
}
