package calibrate

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/uring"
)

// Method is a way of reading a file.
type Method int

const (
	// Kernel makes plain reads and leaves reading ahead to the kernel, as
	// pg_restore and cat do. It cannot be direct.
	Kernel Method = iota
	// Pread and Ring read through package readahead, as pgrush does.
	Pread
	Ring
)

func (m Method) String() string {
	if m == Kernel {
		return "kernel"
	}
	return m.backend().String()
}

func (m Method) backend() uring.Backend {
	if m == Ring {
		return uring.Ring
	}
	return uring.Pread
}

// A Pass is one timed read of part of a file. It evicts nothing beforehand:
// for a cold buffered pass, call Evict first.
type Pass struct {
	Path           string
	Offset, Length int64 // a Length of zero runs to the end of the file
	Method         Method
	Direct         bool
	Window         int           // bytes in a read; zero is readahead's default
	Depth          int           // reads in flight; zero is readahead's default
	Readers        int           // each takes an equal part of the range; zero is one
	Limit          time.Duration // stop early after this long; zero is never
}

// Result is what a Pass achieved.
type Result struct {
	Bytes   int64 // how far the pass advanced, by reading or skipping
	Reads   int64
	Elapsed time.Duration
}

// Rate returns the bytes advanced in a second.
func (r Result) Rate() float64 { return float64(r.Bytes) / max(r.Elapsed, time.Nanosecond).Seconds() }

// headerSize is the length of a chunk header in a custom archive.
const headerSize = 5

// Read times reading every byte. It is the alternative to Skip at any gap.
func Read(ctx context.Context, pass Pass) (Result, error) {
	return pass.run(ctx, func(ctx context.Context, t *activePass, offset, length int64) error {
		if pass.Method == Kernel {
			return t.readPlainly(ctx, offset, length)
		}
		return t.readWindows(ctx, offset, length)
	})
}

// Skip times reading only the chunk headers, which lie gap bytes apart. Each
// reader waits for one header before it asks for the next, as it must when a
// header gives the place of the next.
func Skip(ctx context.Context, pass Pass, gap int64) (Result, error) {
	if gap < 0 {
		return Result{}, fmt.Errorf("gap of %d bytes is negative", gap)
	}
	return pass.run(ctx, func(ctx context.Context, t *activePass, offset, length int64) error {
		var file io.ReaderAt = t.file
		if pass.Method == Kernel {
			plain, err := os.Open(pass.Path)
			if err != nil {
				return err
			}
			defer func() { _ = plain.Close() }()
			file = stdio{plain, bufio.NewReaderSize(countedReader{plain, &t.reads}, stdioBuffer)}
		}
		var header [headerSize]byte
		for end := offset + length; offset+headerSize <= end && ctx.Err() == nil; offset += headerSize + gap {
			if _, err := file.ReadAt(header[:], offset); err != nil {
				return err
			}
			t.bytes.Add(min(headerSize+gap, end-offset))
		}
		return ctx.Err()
	})
}

// stdio reads as C's fseek and fread do: every seek costs a system call and a
// refill of the buffer.
type stdio struct {
	file   *os.File
	buffer *bufio.Reader
}

const stdioBuffer = 4 << 10

func (s stdio) ReadAt(p []byte, offset int64) (int, error) {
	if _, err := s.file.Seek(offset, io.SeekStart); err != nil {
		return 0, err
	}
	_, _ = s.buffer.Discard(s.buffer.Buffered())
	return io.ReadFull(s.buffer, p)
}

type countedReader struct {
	io.Reader
	reads *atomic.Int64
}

func (r countedReader) Read(p []byte) (int, error) {
	r.reads.Add(1)
	return r.Reader.Read(p)
}

// activePass is a Pass under way.
type activePass struct {
	Pass
	pool         *readahead.Pool
	file         *readahead.File
	bytes, reads atomic.Int64
}

func (p Pass) run(ctx context.Context, reader func(ctx context.Context, t *activePass, offset, length int64) error) (Result, error) {
	info, err := os.Stat(p.Path)
	if err != nil {
		return Result{}, err
	}
	p.Length = min(cmp.Or(p.Length, info.Size()), info.Size()-p.Offset)
	p.Window, p.Readers = cmp.Or(p.Window, readahead.DefaultWindow), max(p.Readers, 1)
	if p.Length <= 0 {
		return Result{}, fmt.Errorf("%s has no bytes to read at offset %d", p.Path, p.Offset)
	}
	t := &activePass{Pass: p}
	if p.Method != Kernel {
		t.pool, err = readahead.New(p.config())
		if err != nil {
			return Result{}, err
		}
		defer func() { _ = t.pool.Close() }()
		t.file, err = t.pool.Open(p.Path)
		if err != nil {
			return Result{}, err
		}
	} else if p.Direct {
		return Result{}, errors.New("the kernel does not read ahead of direct reads")
	}

	limited := ctx
	if p.Limit > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, p.Limit)
		defer cancel()
	}
	group, groupCtx := errgroup.WithContext(limited)
	start := time.Now()
	for i := range int64(p.Readers) {
		from, to := p.Length*i/int64(p.Readers), p.Length*(i+1)/int64(p.Readers)
		group.Go(func() error { return reader(groupCtx, t, p.Offset+from, to-from) })
	}
	err = group.Wait()
	result := Result{Bytes: t.bytes.Load(), Reads: t.reads.Load(), Elapsed: time.Since(start)}
	if t.pool != nil {
		result.Reads = t.pool.Stats().Reads
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = ctx.Err()
	}
	return result, err
}

// config gives the pool what a restore gives it, and more only if the windows need it.
func (p Pass) config() readahead.Config {
	cfg := readahead.Config{
		Backend: p.Method.backend(), Window: p.Window, QueueDepth: p.Depth, Gap: readahead.NoGap,
		Direct: readahead.DirectOff, Memory: max(readahead.DefaultMemory/2, 4*int64(p.Window)*int64(p.Readers)),
	}
	if p.Direct {
		cfg.Direct = readahead.DirectOn
	}
	return cfg
}

func (t *activePass) readWindows(ctx context.Context, offset, length int64) error {
	cursor := t.pool.Queue(readahead.Extent{File: t.file, Offset: offset, Length: length})[0]
	defer cursor.Close()
	for {
		piece, err := cursor.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		t.bytes.Add(int64(len(piece)))
	}
}

func (t *activePass) readPlainly(ctx context.Context, offset, length int64) error {
	// The kernel keeps its readahead state for each open, so readers do not share one.
	file, err := os.Open(t.Path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	buffer := make([]byte, t.Window)
	for end := offset + length; offset < end && ctx.Err() == nil; {
		n, err := file.ReadAt(buffer[:min(int64(len(buffer)), end-offset)], offset)
		if err != nil {
			return err
		}
		offset += int64(n)
		t.bytes.Add(int64(n))
		t.reads.Add(1)
	}
	return ctx.Err()
}
