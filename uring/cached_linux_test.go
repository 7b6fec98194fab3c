package uring

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func countCached(t *testing.T, f *File) int {
	t.Helper()
	pages, err := f.Cached(0, f.Size())
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip("the cache cannot be inspected under a seccomp filter")
	}
	if err != nil {
		t.Fatal(err)
	}
	return len(slices.DeleteFunc(pages, func(cached bool) bool { return !cached }))
}

func coldSample(t *testing.T) *File {
	t.Helper()
	path, _ := newSample(t)
	f := mustOpen(t, Open, path)
	countCached(t, f) // skips where the cache cannot be inspected
	if share, err := f.CachedShare(); err != nil || share != 1 {
		t.Fatalf("share of a file just written = %v, %v", share, err)
	}
	if err := errors.Join(f.file.Sync(), f.Advise(DontNeed, 0, f.Size())); err != nil {
		t.Fatal(err)
	}
	if countCached(t, f) > 0 {
		t.Skip("this file system keeps files in memory")
	}
	return f
}

func TestAdviceReachesTheCache(t *testing.T) {
	for name, start := range engines {
		t.Run(name, func(t *testing.T) {
			// The kernel may reclaim a page at any time, which spoils one try.
			var err error
			for range 4 {
				if err = followAdvice(t, coldSample(t), fixture{start: start}.queue(t, 4)); err == nil {
					return
				}
			}
			t.Error(err)
		})
	}
}

// followAdvice gives each kind of advice, and checks the cache after each.
func followAdvice(t *testing.T, f *File, q *Queue) error {
	page := int64(os.Getpagesize())
	for i, step := range []struct {
		request *Request
		cached  int
	}{
		{&Request{File: f, Advice: Random, Length: f.Size()}, 0},
		{&Request{File: f, Buffer: make([]byte, 1)}, 1},
		{&Request{File: f, Advice: WillNeed, Offset: 4 * page, Length: 2 * page}, 3},
		{&Request{File: f, Advice: DontNeed}, 3},
		{&Request{File: f, Advice: DontNeed, Offset: page, Length: f.Size()}, 1},
	} {
		if err := await(t, q, step.request); err != nil {
			t.Fatal(err)
		}
		for deadline := time.Now().Add(5 * time.Second); countCached(t, f) != step.cached; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				return fmt.Errorf("step %d left %d pages cached; want %d", i, countCached(t, f), step.cached)
			}
		}
	}
	return nil
}

func TestDirectReadsLeaveTheCacheAlone(t *testing.T) {
	f := coldSample(t)
	q := fixture{start: engines["pread"]}.queue(t, 1)
	if _, err := q.ReadAt(mustOpen(t, OpenDirect, f.path), AlignedBuffer(1<<20), 0); err != nil {
		t.Fatal(err)
	}
	if share, err := f.CachedShare(); err != nil || share != 0 || countCached(t, f) != 0 {
		t.Errorf("cached share = %v, %v", share, err)
	}
}

func TestOpenDirectNamesARefusal(t *testing.T) {
	if _, err := OpenDirect("/proc/self/status"); !errors.Is(err, ErrNoDirect) {
		t.Errorf("OpenDirect on procfs = %v", err)
	}
}

// This is all that a user who may not write to the file can find out.
func TestTrialReadSeesACachedPage(t *testing.T) {
	path, _ := newSample(t)
	cached, err := mustOpen(t, Open, path).readsWithoutWaiting(5000)
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	if err != nil || !cached {
		t.Errorf("page just written: cached = %v, %v", cached, err)
	}
}

func TestUntouchedArenaIsNotResident(t *testing.T) {
	arena, err := NewArena(256 << 20)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = arena.Close() }()
	b := arena.Bytes()
	b[arenaHead] = 1
	states := make([]byte, len(b)/os.Getpagesize())
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)), uintptr(unsafe.Pointer(&states[0]))); errno != 0 {
		t.Fatal(errno)
	}
	if resident := strings.Count(string(states), "\x01") * os.Getpagesize(); resident == 0 || resident > hugePage {
		t.Errorf("%d bytes are resident after touching one", resident)
	}
}
