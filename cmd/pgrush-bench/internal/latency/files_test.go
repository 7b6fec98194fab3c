package latency

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestFileServerIsNoFasterThanItsLink(t *testing.T) {
	data, path := bytes.Repeat([]byte("0123456789"), 20_000), filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := ServeFile(path, Link{Delay: 20 * time.Millisecond, Bandwidth: 2e6})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = s.Close() }()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL(), nil)
	request.Header.Set("Range", "bytes=100000-")
	start := time.Now()
	response, err := s.server.Client().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	got, err := io.ReadAll(response.Body)
	if took := time.Since(start); err != nil || !bytes.Equal(got, data[100_000:]) || took < 69*time.Millisecond {
		t.Errorf("got %d bytes in %s (%v)", len(got), took, err)
	}
	if sent := s.Sent(); sent[0].Start != 100_000 || sent[len(sent)-1].End != 200_000 {
		t.Errorf("sent %v", sent)
	}
}
