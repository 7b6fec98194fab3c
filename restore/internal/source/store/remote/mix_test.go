package remote_test

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
)

// laterDump differs from a dump in the second at which it was made, and in nothing else.
func laterDump(toc []byte) []byte {
	const second = 13
	later := bytes.Clone(toc)
	later[second] ^= 1
	return later
}

func TestANameThatMovesToAnotherDumpIsNoticed(t *testing.T) {
	for versions, send := range map[string]func(http.ResponseWriter, *http.Request, []byte){
		"ETag": sendFile,
		"none": func(w http.ResponseWriter, r *http.Request, data []byte) {
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
		},
	} {
		for _, path := range []string{"/pg18-lz4.dir/", "/pg18-lz4.dir", "/pg18-lz4.dir/toc.dat"} {
			var moved atomic.Bool
			a := inputtest.Open(t, input.Config{Path: serve(t, func(w http.ResponseWriter, r *http.Request) {
				data, err := os.ReadFile(inputtest.Fixture(r.URL.Path))
				if err != nil {
					http.NotFound(w, r)
					return
				}
				if moved.Load() && strings.HasSuffix(r.URL.Path, "/toc.dat") {
					data = laterDump(data)
				}
				send(w, r, data)
			}) + path})
			entries := inputtest.DataEntries(a)
			_, err := inputtest.ReadEntries(t.Context(), a, entries[:1])
			inputtest.Check(t, err)
			moved.Store(true)
			if _, err := inputtest.ReadEntries(t.Context(), a, entries[1:]); err == nil || !strings.Contains(err.Error(), "another dump") {
				t.Errorf("%s with versions by %s: got %v", path, versions, err)
			}
		}
	}
}

func TestAFileOfAnotherCompressionDoesNotStandIn(t *testing.T) {
	for _, suffix := range []string{".gz", ""} {
		directory := inputtest.CopyDirectory(t, "pg18-zstd.dir")
		first := filepath.Join(directory, inputtest.DataEntries(inputtest.Open(t, input.Config{Path: directory}))[0].FileName)
		stale := []byte("stale\n\\.\n\n\n")
		if suffix != "" {
			stale = inputtest.Wrap(t, "gzip", stale)
		}
		inputtest.Check(t, os.WriteFile(first+suffix, stale, 0o600))
		url := serve(t, http.FileServer(http.Dir(directory)).ServeHTTP) + "/"
		wantSourceAt(t, url)

		inputtest.Check(t, os.Remove(first+".zst"))
		_, err := readURL(t, url)
		inputtest.WantError(t, err, "left from another dump")
	}
}
