package readahead

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"testing"
)

// memorySource serves a sample. Each read first passes through before, if that is set.
type memorySource struct {
	data   []byte
	before func(ctx context.Context, offset, length int64) error
}

func (s memorySource) Size() int64 { return int64(len(s.data)) }

func (s memorySource) ReadRange(ctx context.Context, p []byte, offset int64) (int, error) {
	if s.before != nil {
		if err := s.before(ctx, offset, int64(len(p))); err != nil {
			return 0, err
		}
	}
	return copy(p, s.data[offset:offset+int64(len(p))]), nil
}

type slowSource struct {
	memorySource
	cost int64
}

func (s slowSource) ReadCost() int64 { return s.cost }

func mustOpenSource(tb testing.TB, p *Pool, source Source) *File {
	tb.Helper()
	f, err := p.OpenSource("source", source)
	if err != nil {
		tb.Fatal(err)
	}
	return f
}

func TestSourceIsReadWithinTheQueueDepth(t *testing.T) {
	const depth = 3
	s, p := newSample(t, 1<<20), newPool(t, Config{Window: 16 << 10, QueueDepth: depth, Direct: DirectOn})
	var inFlight, tooMany atomic.Int64
	f := mustOpenSource(t, p, memorySource{s.data, func(context.Context, int64, int64) error {
		if inFlight.Add(1) > depth {
			tooMany.Add(1)
		}
		inFlight.Add(-1)
		return nil
	}})
	cursors := p.Queue(Extent{f, 5, 500_000}, Extent{f, 600_000, 1<<20 - 600_000})
	mustRead(t, cursors[1], s.data[600_000:])
	mustRead(t, cursors[0], s.data[5:500_005])
	tail := make([]byte, 10)
	if n, err := f.ReadAt(tail, 1<<20-4); !errors.Is(err, io.EOF) || !bytes.Equal(tail[:n], s.data[1<<20-4:]) {
		t.Errorf("a probe at the end gave %d bytes and %v", n, err)
	}
	if stats := p.Stats(); tooMany.Load() > 0 || stats.Hints != 0 {
		t.Errorf("%d reads went over the queue depth, with %d hints", tooMany.Load(), stats.Hints)
	}
	checkAllReturned(t, p)
}

func TestSourceErrorFailsOnlyItsExtent(t *testing.T) {
	s, p := newSample(t, 30_000), newPool(t, Config{})
	f := mustOpenSource(t, p, memorySource{s.data, func(_ context.Context, offset, length int64) error {
		if offset <= 15_000 && 15_000 < offset+length {
			return errBadSector
		}
		return nil
	}})
	cursors := p.Queue(Extent{f, 0, 10_000}, Extent{f, 10_000, 10_000}, Extent{f, 20_000, 10_000})
	mustRead(t, cursors[0], s.data[:10_000])
	if _, err := readAll(t.Context(), cursors[1]); !errors.Is(err, errBadSector) {
		t.Errorf("got %v", err)
	}
	mustRead(t, cursors[2], s.data[20_000:])
}

func TestStalledSourceIsInterrupted(t *testing.T) {
	for name, interrupt := range map[string]func(*Pool, *Cursor, context.CancelFunc){
		"one by one": func(_ *Pool, c *Cursor, cancel context.CancelFunc) { c.Close(); cancel() },
		"all":        func(p *Pool, _ *Cursor, _ context.CancelFunc) { _ = p.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			p, stalled := newPool(t, Config{}), make(chan struct{})
			f := mustOpenSource(t, p, memorySource{make([]byte, 100), func(ctx context.Context, _, _ int64) error {
				stalled <- struct{}{}
				<-ctx.Done()
				return ctx.Err()
			}})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			probed := make(chan error)
			go func() {
				_, err := f.ReadRange(ctx, make([]byte, 1), 0)
				probed <- err
			}()
			c := p.Queue(Extent{f, 0, 100})[0]
			<-stalled
			<-stalled
			interrupt(p, c, cancel)
			if err := <-probed; err == nil {
				t.Error("the probe succeeded")
			}
			settle(p)
		})
	}
}

func TestSlowSourceSetsTheGapAndTheWindow(t *testing.T) {
	const cost = 1 << 20
	for name, c := range map[string]struct {
		cfg                Config
		wantGap, wantFirst int64
	}{
		"followed": {Config{}, cost, cost + firstCredit/2},
		"fixed":    {Config{Gap: 5000, Window: 64 << 10}, 5000, 64 << 10},
	} {
		p, lengths := newPool(t, c.cfg), make(chan int64, 1)
		f := mustOpenSource(t, p, slowSource{memorySource{make([]byte, 8<<20), func(_ context.Context, offset, length int64) error {
			if offset == 0 {
				lengths <- length
			}
			return nil
		}}, cost})
		mustRead(t, p.Queue(Extent{f, 0, 8 << 20})[0], make([]byte, 8<<20))
		if gap, first := f.Gap(), <-lengths; gap != c.wantGap || first != c.wantFirst {
			t.Errorf("%s: the gap is %d and the first read %d; want %d and %d", name, gap, first, c.wantGap, c.wantFirst)
		}
	}
}

func TestOpenFileNeedsNoName(t *testing.T) {
	for _, named := range []bool{true, false} {
		s, p := newSample(t, 100_000), newPool(t, Config{})
		file, err := os.Open(s.path)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = file.Close() })
		if !named && os.Remove(s.path) != nil {
			t.Skip("an open file cannot be removed here")
		}
		f, err := p.OpenFile(file)
		if err != nil {
			t.Fatal(err)
		}
		mustRead(t, p.Queue(Extent{f, 0, f.Size()})[0], s.data)
		if position, _ := file.Seek(0, io.SeekCurrent); position != 0 || f.usesPageCache() != named {
			t.Errorf("named %t: the position is %d, and own descriptor %t", named, position, f.usesPageCache())
		}
	}
}

func TestFilesTakeTurnsAtFewDescriptors(t *testing.T) {
	p := newPool(t, Config{})
	p.spareDescriptors = 2
	var extents []Extent
	var samples []sample
	for i := range 50 {
		samples = append(samples, newSample(t, 1000+i))
		extents = append(extents, Extent{mustOpen(t, p, samples[i].path), 0, int64(1000 + i)})
	}
	for i, c := range p.Queue(extents...) {
		mustRead(t, c, samples[i].data)
	}
	checkAllReturned(t, p)
	if open := p.idleFiles.Len(); open+p.spareDescriptors != 2 {
		t.Errorf("%d files are open and %d descriptors spare", open, p.spareDescriptors)
	}
}
