package sqlscript

import (
	"context"
	"io"
	"sync"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/dump/plain"
	"github.com/pgrush/pgrush/restore/internal/source/container"
	"github.com/pgrush/pgrush/restore/internal/source/forward"
)

// spooledPiece is how much of an entry is read back at once.
const spooledPiece = 256 << 10

// Spooling is a script that can start, at any entry, to hold data in a temporary
// file. The rest of a pipe can then be read before any more of it is used.
type Spooling struct {
	Container

	held   []*plain.Entry        // in memory, since the last Release
	whole  map[*plain.Entry]bool // of each of those
	temp   *forward.TempFile
	end    int64    // of temp
	err    error    // that ended the data which can be held
	copies sync.Map // from an entry to its spooledData
}

// spooledData is where an entry's data is, in the temporary file and in the script.
type spooledData struct{ offset, size, origin int64 }

// NewSpooling makes no file until Spool is called.
func NewSpooling(script Container) *Spooling {
	return &Spooling{Container: script, whole: map[*plain.Entry]bool{}}
}

// Spool moves what is held to a temporary file. From then on Hold keeps data whole, and until Close.
func (s *Spooling) Spool(ctx context.Context) error {
	if s.temp != nil || s.err != nil || s.Swept() {
		return s.err
	}
	s.temp, s.err = forward.NewTempFile()
	s.save(ctx)
	return s.err
}

func (s *Spooling) Hold(ctx context.Context, e *plain.Entry) (bool, error) {
	if _, saved := s.find(e.TOC); saved {
		return true, nil
	}
	if whole, held := s.whole[e]; held {
		return whole, nil
	}
	if s.err != nil {
		return false, s.err
	}
	var whole bool
	if whole, s.err = s.Container.Hold(ctx, e); s.err != nil {
		return false, s.err
	}
	s.held, s.whole[e] = append(s.held, e), whole
	if s.temp == nil {
		return whole, nil
	}
	s.save(ctx)
	return s.err == nil, s.err
}

func (s *Spooling) Release() {
	for _, e := range s.held {
		delete(s.whole, e)
	}
	s.held = nil
	s.Container.Release()
}

// save copies all that is held.
func (s *Spooling) save(ctx context.Context) {
	for _, e := range s.held {
		if s.err == nil {
			s.err = s.copy(ctx, e.TOC)
		}
	}
	s.Release()
}

func (s *Spooling) copy(ctx context.Context, e *archive.Entry) error {
	payloads, err := s.Container.Open(ctx, e, func(source stream.Source) stream.Source { return source })
	if err != nil {
		return err
	}
	defer payloads.Close()
	payload, err := payloads.Next()
	if err != nil {
		return err
	}
	start := s.end
	if s.end, err = s.temp.Copy(start, payload.In); err == nil {
		s.copies.Store(e, spooledData{start, s.end - start, payload.Origin})
	}
	return err
}

func (s *Spooling) find(e *archive.Entry) (spooledData, bool) {
	value, _ := s.copies.Load(e)
	data, saved := value.(spooledData)
	return data, saved
}

func (s *Spooling) Size(e *archive.Entry) (int64, bool) {
	if data, saved := s.find(e); saved {
		return data.size, true
	}
	return s.Container.Size(e)
}

func (s *Spooling) Open(ctx context.Context, e *archive.Entry, watch container.Watcher) (container.Payloads, error) {
	data, saved := s.find(e)
	if !saved {
		return s.Container.Open(ctx, e, watch)
	}
	source := stream.ReaderSource(io.NewSectionReader(s.temp, data.offset, data.size), int(min(data.size+1, spooledPiece)))
	in := stream.NewCursor(watch(source), data.origin)
	return newPayload(in, in, func() {}), nil
}

func (s *Spooling) Close() {
	s.Container.Close()
	if s.temp != nil {
		_ = s.temp.Close() // nothing in it is needed
	}
}
