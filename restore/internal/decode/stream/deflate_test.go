package stream

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"golang.org/x/sync/semaphore"

	"github.com/pgrush/pgrush/restore/internal/decode/inflate"
)

func inflatingInParallel() *Decoders {
	pool := NewDecoders(0)
	pool.Inflate = inflate.NewPool(semaphore.NewWeighted(32<<20), 2)
	pool.Inflate.Eager = true
	return pool
}

// Segments are read far beyond the end of a member or the damage, and none of that may show.
func TestSeveralCoresEndAsOneDoes(t *testing.T) {
	data := manyRows()
	member, zlib := compress(t, Gzip, data), compress(t, Zlib, data)
	change := func(packed []byte, at int) []byte {
		packed = bytes.Clone(packed)
		packed[at] ^= 1
		return packed
	}
	badBlock := slices.Concat(member[:len(member)/2], bytes.Repeat([]byte{0xff}, 64<<10))
	for name, test := range map[string]struct {
		codec  Codec
		packed []byte
		end    error // of the source
		whole  bool
	}{
		"zlib":                   {Zlib, zlib, io.EOF, true},
		"members":                {Gzip, slices.Concat(member, compress(t, Gzip, []byte("short")), member, make([]byte, 999)), io.EOF, true},
		"stray bytes":            {Zlib, slices.Concat(zlib, zlib), io.EOF, false},
		"Adler-32":               {Zlib, change(zlib, len(zlib)-1), io.EOF, false},
		"CRC-32":                 {Gzip, slices.Concat(change(member, len(member)-5), member), io.EOF, false},
		"size":                   {Gzip, change(member, len(member)-1), io.EOF, false},
		"cut":                    {Gzip, member[:len(member)-9], io.EOF, false},
		"source fails":           {Gzip, member[:len(member)/2], iotest.ErrTimeout, false},
		"damage, then a failure": {Gzip, slices.Concat(badBlock, make([]byte, 100<<10)), iotest.ErrTimeout, false},
	} {
		run := func(pool *Decoders) (output []byte, ranAhead bool, err error) {
			d := pool.Open(t.Context(), test.codec, io.MultiReader(bytes.NewReader(test.packed), iotest.ErrReader(test.end)))
			defer d.Close()
			output, err = io.ReadAll(d)
			return output, d.inflater.RanAhead(), err
		}
		want, _, wantErr := run(NewDecoders(0))
		got, ranAhead, err := run(inflatingInParallel())
		if !ranAhead || !bytes.Equal(got, want) || (err == nil) != test.whole {
			t.Errorf("%s: got %d bytes of %d and %v; ran ahead: %t", name, len(got), len(want), err, ranAhead)
		}
		if err != nil && wantErr != nil && !errors.Is(err, wantErr) && err.Error() != wantErr.Error() {
			t.Errorf("%s: got %q; one core gives %q", name, err, wantErr)
		}
	}
}
