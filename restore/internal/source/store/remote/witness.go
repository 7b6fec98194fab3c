package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
)

// A witness vouches that a folder's files belong to the table of contents that was read.
//
// A name such as "latest" may be moved to another dump at any time, and a file
// that is first seen afterwards looks like any other. So toc.dat is asked for
// again after a file's version has been learnt, and before its bytes are used.
// One such request serves all files that were learnt before it was sent.
type witness struct {
	toc   atomic.Pointer[object]
	clock atomic.Int64

	mu        sync.Mutex
	confirmed int64 // when the last request that found toc unchanged was sent
}

var errOtherDump = permanent{errors.New("toc.dat was replaced or removed while the directory was being read, so this file may belong to another dump; " +
	"run again once its upload has finished, or restore from a name that does not change")}

// now orders events. It never returns 0, which stands for a moment that needs no witness.
func (w *witness) now() int64 { return w.clock.Add(1) }

// adopt takes a file as the table of contents if it is the first that has such a name.
func (w *witness) adopt(name string, o *object) bool {
	return strings.HasPrefix(name, "toc.dat") && w.toc.CompareAndSwap(nil, o)
}

// confirm fails unless the table of contents was still the same at some time after a moment.
func (w *witness) confirm(ctx context.Context, moment int64) error {
	toc := w.toc.Load()
	w.mu.Lock()
	defer w.mu.Unlock()
	if toc == nil || moment <= w.confirmed {
		return nil
	}
	sent := w.now()
	// The header has the time of the dump, which tells two apart where the server names no version.
	known := toc.head[:min(len(toc.head), sniffSize)]
	header := make([]byte, max(len(known), 1))
	err := toc.client.retry(ctx, func() (bool, error) {
		a, err := toc.fetch(ctx, byteRange(0, int64(len(header))))
		if err != nil {
			return false, err
		}
		defer func() { _ = a.body.Close() }()
		if a.start != 0 {
			return false, errWrongRange
		}
		_, err = io.ReadFull(a.body, header)
		return false, err
	})
	switch {
	case errors.Is(err, errReplaced), err == nil && !bytes.HasPrefix(header, known):
		return errOtherDump
	case err == nil:
		w.confirmed = sent
	}
	return err
}

// witnessed is a file of a folder, which yields no byte that the witness has not vouched for.
type witnessed struct {
	*object
	witness *witness
	learnt  int64
}

func (f witnessed) ReadRange(ctx context.Context, p []byte, offset int64) (int, error) {
	n, readErr := f.object.ReadRange(ctx, p, offset)
	if n == 0 {
		return 0, readErr
	}
	moment := f.learnt
	if f.version.ETag == "" { // a size and a time may be the same in the next dump
		moment = f.witness.now()
	}
	if err := f.witness.confirm(ctx, moment); err != nil {
		return 0, fmt.Errorf("%s: %w", f.address, err)
	}
	return n, readErr
}
