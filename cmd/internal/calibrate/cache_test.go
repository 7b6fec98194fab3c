package calibrate

import (
	"errors"
	"io"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/pgrush/pgrush/uring"
)

func coldFile(t *testing.T, dir string) string {
	t.Helper()
	path := writeFile(t, dir, "4001.dat", minSize)
	if err := Evict(path); errors.Is(err, ErrStillCached) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	return path
}

// checkCacheIsKept runs work on a file of which only the start is cached, and
// checks that this is still so afterwards.
func checkCacheIsKept(t *testing.T, work func(path string, file *uring.File) error) {
	t.Helper()
	const warm = 4 << 20
	path := coldFile(t, t.TempDir())
	file, err := uring.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	if err := file.Advise(uring.Random, 0, 0); err != nil {
		t.Fatal(err)
	}

	// The kernel may reclaim a page at any time. Only work that drops one loses it on every try.
	for range 10 {
		if _, err := Read(t.Context(), Pass{Path: path, Length: warm, Method: Pread}); err != nil {
			t.Fatal(err)
		}
		if err := work(path, file); err != nil {
			t.Fatal(err)
		}
		time.Sleep(100 * time.Millisecond) // a page shows as cached only once its read has ended
		pages, err := file.Cached(0, minSize)
		if err != nil {
			t.Fatal(err)
		}
		warmPages, tolerated := warm/os.Getpagesize(), len(pages)/16 // the kernel keeps a page that it is busy with
		if added := slices.DeleteFunc(pages[warmPages:], func(cached bool) bool { return !cached }); len(added) > tolerated {
			t.Fatalf("%d pages were added", len(added))
		}
		if !slices.Contains(pages[:warmPages], false) {
			return
		}
	}
	t.Error("pages that were cached before were dropped")
}

func TestRunLeavesTheCacheAsItWas(t *testing.T) {
	checkCacheIsKept(t, func(path string, _ *uring.File) error {
		return run(t.Context(), path, io.Discard, 20*time.Millisecond)
	})
}

func TestPagesStillBeingReadAreDroppedToo(t *testing.T) {
	checkCacheIsKept(t, func(_ string, file *uring.File) error {
		cold := findCold(file)
		if cold == nil {
			return errors.New("no cold stretch was found")
		}
		const hint = 256 << 10
		for at := cold.offset; at < cold.offset+cold.length; at += hint {
			if err := file.Advise(uring.WillNeed, at, hint); err != nil {
				return err
			}
		}
		return errors.Join(awaitReadahead(file, cold.offset), cold.dropOurPages(file))
	})
}
