package locate

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
)

func wantDamage(t *testing.T, err error, offset int64, words string) {
	t.Helper()
	damage, ok := errors.AsType[*DamageError](err)
	if !ok || damage.Offset != offset || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v; want damage at byte %d and %q", err, offset, words)
	}
}

func fourTables() spec {
	rows := table(chunks(50, 4000))
	return spec{blocks: []block{rows, rows, rows, rows}}
}

func TestDamageHidesOnlyWhatFollows(t *testing.T) {
	boundaries := fourTables().build(t).boundaries
	header := boundaries[1] + 6 + 1000*55
	for name, c := range map[string]struct {
		at, size, offset int64
		patch            []byte
		words            string
	}{
		"negative length": {at: header, patch: []byte{1}, offset: header, words: `"t1" (dump ID 101) has a chunk of length -50`},
		"huge length":     {at: header + 4, patch: []byte{0x70}, offset: boundaries[4], words: "claims 1879048242 bytes"},
		"hole":            {at: header, patch: make([]byte, 4096), offset: header + 5, words: "only zeros"},
		"wrong type":      {at: boundaries[2], patch: []byte{3}, offset: boundaries[2], words: "block type 3 with dump ID 102"},
		"wrong ID":        {at: boundaries[2] + 2, patch: []byte{103}, offset: boundaries[2], words: "block type 1 with dump ID 103"},
		"cut in a row":    {size: header + 20, offset: header + 20, words: `cut short`},
		"cut in a header": {size: header + 2, offset: header + 2, words: `ends inside the data of "t1"`},
		"cut between":     {size: boundaries[2], offset: boundaries[2], words: `ends before the data of "t2"`},
	} {
		t.Run(name, func(t *testing.T) {
			f := fourTables().build(t)
			if f.patches[c.at] = c.patch; c.size != 0 {
				f.size = c.size
			}
			l := f.locator(t, false)
			for _, i := range []int{3, 2} {
				_, err := l.Await(t.Context(), i)
				wantDamage(t, err, c.offset, c.words)
				if c.size != 0 && !errors.Is(err, io.ErrUnexpectedEOF) {
					t.Errorf("%v does not wrap io.ErrUnexpectedEOF", err)
				}
			}
			f.find(t, l, 1)
			if got := l.Extent(1); got != (Extent{Start: f.boundaries[1]}) {
				t.Errorf("the damaged block has the extent %+v", got)
			}
			if err := l.Finish(0, f.boundaries[1], nil); err != nil {
				t.Error(err)
			}
		})
	}
}

// Zeros read as a terminator, so a reader of data without an end marker sees nothing wrong.
func TestZerosDoNotPassForAnEnd(t *testing.T) {
	for name, s := range map[string]spec{"piped": {}, "recorded": {offsets: true}, "trailer": {trailer: true}} {
		for _, block := range []int{1, 3} {
			s.blocks, s.inserts = fourTables().blocks, true
			f := s.build(t)
			header := f.boundaries[block] + 6 + 3000*55
			f.patches[header] = make([]byte, f.boundaries[block+1]-header)
			l := f.locator(t, false)
			f.find(t, l, block)
			t.Run(name, func(t *testing.T) { wantDamage(t, l.Finish(block, header+5, nil), header+5, "damaged") })
		}
	}
}

func TestWhatMayFollowTheLastBlock(t *testing.T) {
	s := fourTables()
	s.trailer = true
	for _, s.inserts = range []bool{false, true} {
		f := s.build(t)
		f.size -= 10
		if err := f.findAllStarts(t).Finish(3, f.boundaries[4], nil); err != nil {
			t.Errorf("a second table that is cut short: %v", err)
		}
		f.patches[f.boundaries[4]] = make([]byte, 10240)
		l := f.findAllStarts(t)
		if err := l.Finish(3, f.boundaries[4], nil); s.inserts {
			wantDamage(t, err, f.boundaries[4], "stops at zeros")
		} else if err != nil || l.Extent(3).End != f.boundaries[4] {
			t.Errorf("padding after COPY data: %v, %+v", err, l.Extent(3))
		}
	}
}

func (f *virtualFile) findAllStarts(t *testing.T) *Locator {
	l := f.locator(t, false)
	f.find(t, l, len(f.blocks)-1)
	return l
}

func TestRecordedOffsetsAreClaims(t *testing.T) {
	s := fourTables()
	s.offsets = true
	for _, c := range []struct {
		offset int64
		words  string
	}{{5, "inside the table of contents"}, {1<<63 - 1, "cut short"}} {
		f := s.build(t)
		f.toc.Entries[2].Offset = c.offset
		l := f.locator(t, false)
		_, err := l.Await(t.Context(), 2)
		wantDamage(t, err, min(c.offset, f.size), c.words)
		if a, b := l.Extent(1), l.Extent(2); a != (Extent{Start: f.boundaries[1]}) || b != (Extent{}) {
			t.Errorf("offset %d gives the extents %+v and %+v", c.offset, a, b)
		}
		if err := l.Finish(1, f.boundaries[2], nil); err != nil {
			t.Errorf("the block before a false offset: %v", err)
		}
	}

	f := s.build(t)
	f.toc.Entries[2].Offset += 11
	f.patches[f.boundaries[2]+11] = append([]byte{tableBlock}, s.integer(102)...)
	wantDamage(t, f.locator(t, false).Finish(1, f.boundaries[2], nil), f.boundaries[2], "was located at byte")
}

func TestRecordedBlocksNeedNotBeInOrder(t *testing.T) {
	s := fourTables()
	s.offsets, s.inserts = true, true
	f := s.build(t)
	slices.Reverse(f.toc.Entries[:4])
	l := f.locator(t, false)
	for i := range 4 {
		if err := l.Finish(i, f.boundaries[4-i], nil); err != nil {
			t.Error(err)
		}
	}
}

func TestSomeOffsetsRecorded(t *testing.T) {
	s := fourTables()
	s.offsets = true
	f := s.build(t)
	f.toc.Entries[1].Offset, f.toc.Entries[3].Offset = 0, 0
	f.findAll(t, false)
}

func TestAFalseTrailerIsIgnored(t *testing.T) {
	s := fourTables()
	s.trailer = true
	build := func(shift int64) (*virtualFile, *Locator) {
		f := s.build(t)
		claims := slices.Clone(f.boundaries)
		claims[2] += shift
		f.patches[f.boundaries[4]] = s.entries(claims, true)
		return f, f.findAllStarts(t)
	}

	f, l := build(-gib) // out of order
	f.find(t, l, 2)

	f, l = build(1)
	if ok, err := l.Confirm(2, f.boundaries[2]+1, nil); ok || err != nil {
		t.Errorf("a false start is confirmed: %v, %v", ok, err)
	}
	f.find(t, l, 2)
	if ok, err := l.Confirm(2, f.boundaries[2], nil); !ok || err != nil {
		t.Errorf("the true start is not confirmed: %v", err)
	}

	f, l = build(1)
	if err := l.Finish(1, f.boundaries[2], nil); err != nil {
		t.Error(err)
	}
	f.find(t, l, 2)
}

func TestReadErrorsNameTheirOffset(t *testing.T) {
	broken := errors.New("bad sector")
	for _, gap := range []int64{0, mib} {
		f := spec{blocks: []block{smallTable, table(chunks(3000, 1), chunks(9000, 1), chunks(500, 9000)), smallTable}}.build(t)
		f.gap, f.window = gap, 64*kib
		f.onRead = func(offset int64) error {
			if offset > mib && offset < 2*mib {
				return broken
			}
			return nil
		}
		l := f.locator(t, false)
		if _, err := l.Await(t.Context(), 2); !errors.Is(err, broken) || !strings.Contains(err.Error(), "at byte 1") {
			t.Errorf("gap %d: %v", gap, err)
		}
		f.find(t, l, 1)
	}
}

func TestEarlyBlocksDoNotWaitForLateOnes(t *testing.T) {
	f := fourTables().build(t)
	stuck, release := make(chan struct{}, 1), make(chan struct{})
	f.window = 16 * kib
	f.onRead = func(offset int64) error {
		if offset > f.boundaries[2] && offset < f.boundaries[3] {
			select {
			case stuck <- struct{}{}:
			default:
			}
			<-release
		}
		return nil
	}
	l := f.locator(t, false)
	l.Seek(3)
	<-stuck
	if at, err := l.Await(t.Context(), 2); err != nil || at != f.boundaries[2] {
		t.Errorf("%d, %v", at, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := l.Await(ctx, 3); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled wait gives %v", err)
	}
	close(release)
	l.Close()
	if _, err := l.Await(t.Context(), 3); !errors.Is(err, errClosed) {
		t.Errorf("a wait after Close gives %v", err)
	}
}
