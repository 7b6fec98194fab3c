package latency

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync"
	"time"
)

// Link is the network between a client and an object store.
type Link struct {
	Delay     time.Duration // before each answer
	Bandwidth float64       // of each connection, in bytes a second
}

// Span is the bytes of a file from Start up to End.
type Span struct{ Start, End int64 }

// FileServer serves one file on loopback, with ranges, as if over a Link.
type FileServer struct {
	link   Link
	file   *os.File
	info   os.FileInfo
	server *httptest.Server

	mu       sync.Mutex
	holdFrom int64
	sent     []Span
}

// ServeFile listens on a free loopback port.
func ServeFile(path string, link Link) (*FileServer, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	s := &FileServer{link: link, file: file, info: info, holdFrom: info.Size()}
	s.server = httptest.NewServer(http.HandlerFunc(s.answer))
	return s, nil
}

// URL is that of the file.
func (s *FileServer) URL() string { return s.server.URL + "/archive" }

// Close waits for the answers in progress.
func (s *FileServer) Close() error {
	s.server.Close()
	return s.file.Close()
}

// HoldFrom makes later answers stall, for good, when they reach an offset. It also forgets what was sent.
func (s *FileServer) HoldFrom(offset int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holdFrom, s.sent = offset, nil
}

// Sent returns what has been sent, piece by piece.
func (s *FileServer) Sent() []Span {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.sent)
}

func (s *FileServer) answer(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	body := &pacedFile{server: s, ctx: r.Context(), holdFrom: s.holdFrom, due: time.Now().Add(s.link.Delay)}
	s.mu.Unlock()
	time.Sleep(s.link.Delay)
	w.Header().Set("ETag", fmt.Sprintf(`"%x-%x"`, s.info.ModTime().UnixNano(), s.info.Size()))
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, io.NewSectionReader(body, 0, s.info.Size()))
}

// pacedFile is the file as one answer reads it: no faster than the link's bandwidth.
type pacedFile struct {
	server   *FileServer
	ctx      context.Context
	holdFrom int64
	due      time.Time // when the bytes so far have had time to arrive
}

// maxCatchUp lets a sleep that overran be made good, but not a client's pause.
const maxCatchUp = 10 * time.Millisecond

func (f *pacedFile) ReadAt(p []byte, offset int64) (int, error) {
	s, end := f.server, offset+int64(len(p))
	if end > f.holdFrom {
		<-f.ctx.Done()
		return 0, f.ctx.Err()
	}
	if earliest := time.Now().Add(-maxCatchUp); f.due.Before(earliest) {
		f.due = earliest
	}
	f.due = f.due.Add(time.Duration(float64(len(p)) / s.link.Bandwidth * float64(time.Second)))
	time.Sleep(time.Until(f.due))
	s.mu.Lock()
	s.sent = append(s.sent, Span{offset, end})
	s.mu.Unlock()
	return s.file.ReadAt(p, offset)
}
