package remote_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/source/store/remote"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
)

func TestAServerThatTakesOneRequestAtATime(t *testing.T) {
	remote.Hurry(t, 0)
	data := noise(1)
	var busy sync.Mutex
	var refused atomic.Int64
	got, _, err := download(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !busy.TryLock() {
			refused.Add(1)
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		time.Sleep(20 * time.Millisecond) // longer than all pauses together
		busy.Unlock()
		sendFile(w, r, data)
	})+"/a.dump")
	if err != nil || !bytes.Equal(got, data) || refused.Load() > 10 {
		t.Errorf("got %d bytes after %d refusals: %v", len(got), refused.Load(), err)
	}
}

func TestASignatureForTheTOCAloneIsRefusedAtOnce(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery == "for=all" || strings.HasSuffix(r.URL.Path, "/toc.dat") {
			fixtures(w, r)
		} else {
			refuse(http.StatusForbidden, "SignatureDoesNotMatch", "", "")(w, r)
		}
	}) + "/pg18-lz4.dir/toc.dat?for="
	_, err := input.Open(t.Context(), input.Config{Path: url + "one"})
	inputtest.WantError(t, err, "signed for toc.dat alone")
	inputtest.Open(t, input.Config{Path: url + "one", TOCOnly: true})
	got, err := inputtest.ReadAll(t.Context(), input.Config{Path: url + "all"})
	inputtest.WantSource(t, got, err)
}

// The server does as Google Cloud Storage documents for objects with "Content-Encoding: gzip".
func TestAStoreThatUnpacksGzip(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		stored, err := os.ReadFile(inputtest.Fixture(r.URL.Path))
		if err != nil {
			http.NotFound(w, r)
			return
		}
		if strings.HasSuffix(r.URL.Path, ".gz") {
			w.Header().Set("X-Goog-Stored-Content-Encoding", "gzip")
			if r.Header.Get("Accept-Encoding") != "gzip" {
				_, _ = io.Copy(w, inputtest.Must(gzip.NewReader(bytes.NewReader(stored)))(t))
				return
			}
			w.Header().Set("Content-Encoding", "gzip")
		}
		sendFile(w, r, stored)
	})
	got, err := inputtest.ReadAll(t.Context(), input.Config{Path: url + "/pg9.6-gzip.dir/"})
	inputtest.WantSource(t, got, err)
}

func TestAProxyThatWantsALogin(t *testing.T) {
	proxy := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusProxyAuthRequired) })
	location, pool := openURL(t, "https://127.0.0.1:1/a.dump")
	location.UseProxy(inputtest.Must(url.Parse(proxy))(t))
	_, err := location.Open(t.Context(), pool)
	if inputtest.WantError(t, err, "the proxy wants a login", "HTTPS_PROXY"); location.Stats().Retries > 0 {
		t.Error("it was tried again")
	}
}
