package forward_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
)

func TestNamedPipe(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fifo")
	inputtest.Check(t, unix.Mkfifo(path, 0o600))
	if _, err := inputtest.ReadAll(soon(t), input.Config{Path: path}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("without a writer: got %v", err)
	}
	whole := inputtest.FixtureBytes(t, "pg18-none-piped.dump")
	written := make(chan error)
	go func() { written <- os.WriteFile(path, whole, 0o600) }()
	got, err := inputtest.ReadAll(t.Context(), input.Config{Path: path})
	inputtest.Check(t, <-written)
	inputtest.WantSource(t, got, err)
}

// The pipe stays open and silent until the end, so a read left in it would hang Close.
func TestStalledKernelPipe(t *testing.T) {
	var ends [2]int
	inputtest.Check(t, unix.Pipe(ends[:])) // blocking, as standard input is
	r, w := os.NewFile(uintptr(ends[0]), "r"), os.NewFile(uintptr(ends[1]), "w")
	inputtest.Must(w.Write(inputtest.FixtureBytes(t, "pg18-gzip.dump")[:6000]))(t)
	if _, err := inputtest.ReadAll(soon(t), input.Config{Reader: r}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	inputtest.Check(t, errors.Join(r.Close(), w.Close()))
}

func TestRedirectedFileIsSeekable(t *testing.T) {
	f := inputtest.Must(os.Open(inputtest.Fixture("pg18-gzip-piped.dump")))(t)
	a := inputtest.Open(t, input.Config{Reader: f})
	if a.Sequential() {
		t.Error("the file is read as a pipe")
	}
	got, err := inputtest.ReadEntries(t.Context(), a, inputtest.DataEntries(a))
	inputtest.WantSource(t, got, errors.Join(err, a.Close(), f.Close()))
}

func TestSpoolFileHasNoName(t *testing.T) {
	cfg := inputtest.Ways(t, inputtest.FixtureBytes(t, "pg18-gzip.dump"))["stream"]
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	a := inputtest.Open(t, cfg)
	entries := inputtest.DataEntries(a)
	slices.Reverse(entries)
	inputtest.Check(t, a.Expect(t.Context(), entries))
	if left := inputtest.Must(os.ReadDir(temp))(t); len(left) > 0 {
		t.Errorf("a kill would leave %s behind", left[0].Name())
	}
}

func TestNoDescriptorIsLeft(t *testing.T) {
	readEverything := func() {
		for _, name := range inputtest.AllFixtures {
			inputtest.Must(inputtest.ReadAll(t.Context(), input.Config{Path: inputtest.Fixture(name)}))(t)
		}
		repacked := inputtest.Wrap(t, "gzip", inputtest.Pack(t, "pg18-lz4.dir", "folder"))
		for _, size := range []int{0, 100, len(repacked) / 2, len(repacked)} {
			if _, err := inputtest.ReadAll(t.Context(), input.Config{Path: inputtest.Save(t, "archive", repacked[:size])}); (err == nil) != (size == len(repacked)) {
				t.Errorf("%d bytes: got %v", size, err)
			}
		}
	}
	readEverything() // the runtime opens some of its own on first use
	before := len(inputtest.Must(os.ReadDir("/proc/self/fd"))(t))
	readEverything()
	if after := len(inputtest.Must(os.ReadDir("/proc/self/fd"))(t)); after > before {
		t.Errorf("%d descriptors before, %d after", before, after)
	}
}
