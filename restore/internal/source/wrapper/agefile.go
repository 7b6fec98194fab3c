package wrapper

import (
	"context"
	"errors"
	"io"
	"sync"

	"filippo.io/age"
	"golang.org/x/sync/semaphore"

	"github.com/pgrush/pgrush/readahead"
)

// The format fixes these. Each chunk of the content is stored with its tag.
const (
	ageChunk       = 64 << 10
	ageSealedChunk = ageChunk + 16
)

// ageFile decrypts a file anywhere. The library asks for one chunk at a time, which over a
// network would be a request for each. So all chunks of a range are fetched first, in one read.
type ageFile struct {
	life   context.Context
	keys   *Keys
	sealed *readahead.File
	plain  io.ReaderAt
	size   int64
	start  int64 // of the first chunk

	memory int64
	spare  *semaphore.Weighted // of that

	mu      sync.Mutex
	fetched map[*fetchedRange]struct{}
}

type fetchedRange struct {
	offset int64
	bytes  []byte
}

// inputError marks the failure of a read, as it passes through the library.
type inputError struct{ error }

func openAgeFile(life context.Context, tools Tools, sealed *readahead.File) (_ readahead.Source, err error) {
	f := &ageFile{life: life, keys: tools.Keys, sealed: sealed, memory: tools.Memory, fetched: map[*fetchedRange]struct{}{}}
	f.spare = semaphore.NewWeighted(f.memory)
	if f.plain, f.size, err = age.DecryptReaderAt(f, sealed.Size(), f.keys.offer()...); err != nil {
		return nil, f.explain(err)
	}
	chunks := max((f.size+ageChunk-1)/ageChunk, 1)
	f.start = sealed.Size() - f.size - chunks*(ageSealedChunk-ageChunk)
	return f, nil
}

func (f *ageFile) explain(err error) error {
	if failure, ok := errors.AsType[inputError](err); ok {
		return failure.error
	}
	return f.keys.explainAge(err)
}

func (f *ageFile) Size() int64 { return f.size }

func (f *ageFile) ReadRange(ctx context.Context, p []byte, offset int64) (int, error) {
	from := f.start + offset/ageChunk*ageSealedChunk
	to := min(f.start+(offset+int64(len(p))+ageChunk-1)/ageChunk*ageSealedChunk, f.sealed.Size())
	share := min(to-from, f.memory)
	if err := f.spare.Acquire(ctx, share); err != nil {
		return 0, err
	}
	defer f.spare.Release(share)
	chunks := &fetchedRange{from, make([]byte, to-from)}
	if _, err := f.sealed.ReadRange(ctx, chunks.bytes, from); err != nil {
		return 0, err
	}
	defer f.hold(chunks)()
	n, err := f.plain.ReadAt(p, offset)
	if n < len(p) {
		return n, f.explain(err)
	}
	return n, nil
}

func (f *ageFile) hold(chunks *fetchedRange) (release func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fetched[chunks] = struct{}{}
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.fetched, chunks)
	}
}

// ReadAt serves the library. Only as it opens the file does it ask for what has not been fetched.
func (f *ageFile) ReadAt(p []byte, offset int64) (int, error) {
	if held := f.find(offset, int64(len(p))); held != nil {
		return copy(p, held), nil
	}
	n, err := f.sealed.ReadRange(f.life, p, offset)
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a failure
		err = inputError{err}
	}
	return n, err
}

func (f *ageFile) find(offset, length int64) []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	for r := range f.fetched {
		if r.offset <= offset && offset+length <= r.offset+int64(len(r.bytes)) {
			return r.bytes[offset-r.offset:]
		}
	}
	return nil
}
