package remote_test

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/internal/source/store/remote"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// serve starts a server on loopback, and returns its URL.
func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// sendFile answers as a well-behaved server does.
func sendFile(w http.ResponseWriter, r *http.Request, data []byte) {
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, crc32.ChecksumIEEE(data)))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
}

// fixtures serves the test archives, with an index page for each directory.
func fixtures(w http.ResponseWriter, r *http.Request) {
	http.FileServerFS(os.DirFS(inputtest.Fixture(""))).ServeHTTP(w, r)
}

func withoutRanges(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Range")
		handler(w, r)
	}
}

// refuse answers as S3 does, and quotes the request's query as S3 may.
func refuse(status int, code, message, extra string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s %s</Message>%s</Error>", code, message, strings.ReplaceAll(r.URL.RawQuery, "&", " "), extra)
	}
}

// breakAfter is a response that fails once some of its body has been sent.
type breakAfter struct {
	http.ResponseWriter
	left   int
	before func() // runs before the connection is dropped
}

func (b *breakAfter) Write(p []byte) (int, error) {
	n, err := b.ResponseWriter.Write(p[:min(len(p), b.left)])
	b.left -= n
	if n < len(p) && err == nil {
		_ = http.NewResponseController(b.ResponseWriter).Flush()
		if b.before != nil {
			b.before()
		}
		panic(http.ErrAbortHandler)
	}
	return n, err
}

// openURL opens a URL beneath a pool of small windows.
func openURL(t *testing.T, url string) (*remote.Location, *readahead.Pool) {
	location := inputtest.Must(remote.New(t.Context(), url, func(string) {}, func(string) {}))(t)
	pool := inputtest.Must(readahead.New(readahead.Config{Window: 64 << 10, QueueDepth: 4}))(t)
	t.Cleanup(func() {
		inputtest.Check(t, pool.Close())
		location.Close()
	})
	return location, pool
}
