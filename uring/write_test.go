package uring

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

func mustAdopt(t *testing.T, path string, flags int, direct bool) *File {
	t.Helper()
	return mustOpen(t, func(path string) (*File, error) {
		file, err := os.OpenFile(path, flags, 0o600)
		if err != nil {
			return nil, err
		}
		return Adopt(file, direct)
	}, path)
}

// testWrites fills a new file with pieces of random sizes, in a random order.
func testWrites(t *testing.T, x fixture, direct bool, unit int) {
	want, rng := x.data[:sampleSize/unit*unit], rand.New(rand.NewPCG(5, 6))
	for _, depth := range []int{1, 64} {
		path := filepath.Join(t.TempDir(), "written")
		q, f := x.queue(t, depth), mustAdopt(t, path, os.O_RDWR|os.O_CREATE, direct)
		var requests []*Request
		var pending sync.WaitGroup
		for offset := 0; offset < len(want); {
			buffer := AlignedBuffer(min(rng.IntN(20)*unit, len(want)-offset))
			requests = append(requests, &Request{Action: Write, File: f, Offset: int64(offset), Buffer: buffer, Done: func(n int, err error) {
				defer pending.Done()
				if n != len(buffer) || err != nil {
					t.Errorf("wrote %d of %d bytes: %v", n, len(buffer), err)
				}
			}})
			offset += copy(buffer, want[offset:])
		}
		for _, i := range rng.Perm(len(requests)) {
			pending.Add(1)
			mustSubmit(t, q, requests[i])
		}
		pending.Wait()
		if err := await(t, q, &Request{Action: Sync, File: f}); err != nil {
			t.Error(err)
		}
		if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
			t.Errorf("at depth %d the file differs: %v", depth, err)
		}
	}
}

func testWriteErrors(t *testing.T, x fixture) {
	q, readOnly := x.queue(t, 2), mustAdopt(t, x.path, os.O_RDONLY, false)
	err := await(t, q, &Request{Action: Write, File: readOnly, Buffer: []byte("x")})
	if pathErr, ok := errors.AsType[*fs.PathError](err); !ok || pathErr.Op != "write" || pathErr.Path != x.path {
		t.Errorf("writing to a read-only file gave %v", err)
	}
	closed := mustAdopt(t, x.path, os.O_RDWR, false)
	_ = closed.Close()
	err = await(t, q, &Request{Action: Sync, File: closed})
	if pathErr, ok := errors.AsType[*fs.PathError](err); !ok || pathErr.Op != "sync" {
		t.Errorf("syncing a closed file gave %v", err)
	}
	if q.Submit(&Request{Action: Write, File: readOnly, Advice: Random}) == nil {
		t.Error("a write with advice was taken")
	}
}
