// Package calibrate measures the disk under an archive and says which I/O
// flags suit it. The benchmark reuses its timed passes.
package calibrate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/uring"
)

const (
	// minSize is the least file on which the largest windows get up to speed.
	minSize = 64 << 20
	// passTime makes the whole run about ten seconds.
	passTime = 330 * time.Millisecond
	// hopReaders is the number of header chains followed at once.
	hopReaders = 16
)

var (
	windows = []int{64 << 10, 256 << 10, 1 << 20, readahead.DefaultWindow, 4 << 20, 16 << 20}
	depths  = []int{1, 4, 16, readahead.DefaultQueueDepth}
	gaps    = []int64{4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20}
)

// Run measures the disk that holds the archive at path, and writes a chart and
// the flags to use. It only reads, and leaves the page cache as it was.
func Run(ctx context.Context, path string, w io.Writer) error {
	return run(ctx, path, w, passTime)
}

func run(ctx context.Context, path string, w io.Writer, passTime time.Duration) error {
	path, err := chooseFile(path)
	if err != nil {
		return err
	}
	file, err := uring.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	_ = file.Advise(uring.Random, 0, 0) // Otherwise looking for cold pages would read some in.

	s := &survey{path: path, file: file, passTime: passTime, cold: findCold(file)}
	direct, noDirect := uring.OpenDirect(path)
	if noDirect == nil {
		s.direct = true
		_ = direct.Close()
	} else if s.cold == nil {
		return fmt.Errorf("cannot reach the disk: %w, and the file may already be cached; try a copy on another file system, or one that is not cached", noDirect)
	}
	if _, err := fmt.Fprintf(w, "Measuring the disk under %q (%s) for about ten seconds.\n", path, formatSize(file.Size())); err != nil {
		return err
	}
	found, err := s.findings(ctx)
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, found.String())
	return err
}

// chooseFile returns path, or the largest file of a directory archive.
func chooseFile(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	what, size := fmt.Sprintf("%q", path), info.Size()
	if info.IsDir() {
		entries, err := os.ReadDir(path)
		if err != nil {
			return "", err
		}
		directory := path
		what, size = "the largest file in "+what, 0
		for _, entry := range entries {
			name := filepath.Join(directory, entry.Name())
			if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() && info.Size() > size {
				path, size = name, info.Size()
			}
		}
	} else if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a file on a disk; name a saved archive", what)
	}
	if size < minSize {
		return "", fmt.Errorf("%s is too small to measure a disk (%s); name any file of %s or more on the same disk, or keep the default flags",
			what, formatSize(size), formatSize(minSize))
	}
	return path, nil
}

// survey times passes over one file.
type survey struct {
	path     string
	file     *uring.File
	passTime time.Duration
	direct   bool         // direct reads work
	cold     *coldStretch // nil if buffered reads cannot be timed
	next     int64        // where the next direct pass starts
}

func (s *survey) findings(ctx context.Context) (*findings, error) {
	f := &findings{methods: []Method{Ring, Pread}, direct: s.direct}
	if queue, err := uring.New(uring.Ring, 1); err != nil {
		f.methods, f.noRing = []Method{Pread}, err
	} else {
		_ = queue.Close()
	}

	var failure error
	measure := func(pass Pass, gap int64) (rate float64) {
		if failure == nil {
			rate, failure = s.rate(ctx, pass, gap)
		}
		return rate
	}
	compare := func(setting int, pass Pass) row {
		r := row{setting: setting}
		for _, pass.Method = range f.methods {
			r.rates = append(r.rates, measure(pass, 0))
		}
		return r
	}
	for _, window := range windows {
		f.windows = append(f.windows, compare(window, Pass{Direct: s.direct, Window: window}))
	}
	best := Pass{Direct: s.direct, Window: f.bestWindow().setting}
	for _, best.Depth = range depths {
		f.depths = append(f.depths, compare(best.Depth, best))
	}
	best.Depth, best.Method = f.bestDepth().setting, f.methods[f.bestMethod()]
	if s.cold != nil {
		f.kernel = measure(Pass{Method: Kernel, Window: 128 << 10}, 0)
		if s.direct {
			f.buffered = measure(Pass{Method: best.Method, Window: best.Window, Depth: best.Depth}, 0)
		}
	}
	for _, gap := range gaps {
		hop := Pass{Method: best.Method, Direct: s.direct, Window: readahead.MinWindow, Readers: hopReaders}
		f.skips = append(f.skips, row{int(gap), []float64{measure(hop, gap)}})
	}
	return f, failure
}

// rate repeats a pass for the survey's time, skipping gaps if gap is not zero.
func (s *survey) rate(ctx context.Context, pass Pass, gap int64) (float64, error) {
	pass.Path = s.path
	var total Result
	for end := time.Now().Add(s.passTime); total.Elapsed == 0 || time.Until(end) > s.passTime/4; {
		pass.Limit = max(time.Until(end), time.Millisecond)
		if pass.Direct {
			// Each pass starts where the last ended, so that the device's own cache cannot serve it.
			pass.Offset = s.next
			if s.next > s.file.Size()/2 {
				pass.Offset = 0
			}
		} else {
			pass.Offset, pass.Length = s.cold.offset, s.cold.length
		}
		var result Result
		var err error
		if gap == 0 {
			result, err = Read(ctx, pass)
		} else {
			result, err = Skip(ctx, pass, gap)
		}
		reached := pass.Offset + result.Bytes
		if pass.Direct {
			s.next = reached
		} else {
			if gap == 0 { // Only passes that read everything leave readahead in flight.
				err = errors.Join(err, awaitReadahead(s.file, reached))
			}
			err = errors.Join(err, s.cold.dropOurPages(s.file))
		}
		if err != nil {
			return 0, err
		}
		total.Bytes += result.Bytes
		total.Elapsed += result.Elapsed
	}
	return total.Rate(), nil
}
