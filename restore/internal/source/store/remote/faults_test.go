package remote_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/source/store/remote"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
)

func noise(seed byte) []byte {
	data := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// download returns the bytes behind a URL, up to any error.
func download(t *testing.T, url string) (data []byte, stats remote.Stats, err error) {
	location, pool := openURL(t, url)
	defer func() { stats = location.Stats() }()
	content, err := location.Open(t.Context(), pool)
	if err != nil {
		return nil, stats, err
	}
	if content.Stream != nil {
		data, err = io.ReadAll(content.Stream)
		return data, stats, errors.Join(err, content.Stream.Close())
	}
	cursor := pool.Queue(readahead.Extent{File: content.File, Length: content.File.Size()})[0]
	defer cursor.Close()
	for {
		piece, err := cursor.Next(t.Context())
		if err == io.EOF { //nolint:errorlint // only the bare value means the end
			return data, stats, nil
		}
		if err != nil {
			return data, stats, err
		}
		data = append(data, piece...)
	}
}

// faulty serves data, and spoils two answers in five. No more than three in a
// row are spoiled for one range, so that the client never has cause to give up.
func faulty(seed uint64, data []byte) http.HandlerFunc {
	var mu sync.Mutex
	random, tries := rand.New(rand.NewPCG(seed, 0)), map[string]int{}
	return func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		tries[r.Header.Get("Range")]++
		fault, amount := random.IntN(20), random.IntN(60_000)
		if tries[r.Header.Get("Range")]%4 == 0 {
			fault = -1
		}
		mu.Unlock()
		var first, last int
		_, notRanged := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &first, &last)
		ask := func(first, last int) {
			if notRanged == nil {
				r.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", min(max(first, 0), len(data)-1), last))
			}
		}
		switch fault {
		case 0, 1: // cut
			w = &breakAfter{ResponseWriter: w, left: amount}
		case 2: // stalled
			w = &breakAfter{ResponseWriter: w, left: amount, before: func() { <-r.Context().Done() }}
		case 3:
			refuse([]int{429, 500, 503}[amount%3], "SlowDown", "", "")(w, r)
			return
		case 4: // no answer
			panic(http.ErrAbortHandler)
		case 5: // short
			ask(first, min(first+amount, last))
		case 6: // late
			ask(first+1+amount, last+1+amount)
		case 7: // early, and long
			ask(first-amount, last+amount)
		}
		sendFile(w, r, data)
	}
}

func TestSeededFaultsGiveTheExactBytes(t *testing.T) {
	remote.Hurry(t, 250*time.Millisecond)
	var retries atomic.Int64
	t.Run("seeds", func(t *testing.T) {
		for seed := range uint64(12) {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				t.Parallel()
				want := noise(byte(seed))
				handler := faulty(seed, want)
				if seed%4 == 0 {
					handler = withoutRanges(handler)
				}
				got, stats, err := download(t, serve(t, handler)+"/a")
				if err != nil || !bytes.Equal(got, want) {
					t.Errorf("got %d bytes, equal: %t (%v)", len(got), bytes.Equal(got, want), err)
				}
				retries.Add(stats.Retries)
			})
		}
	})
	if retries.Load() < 12 {
		t.Errorf("only %d retries were counted", retries.Load())
	}
}

func TestABrokenAnswerGoesOnFromItsLastByte(t *testing.T) {
	want := noise(1)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		sendFile(&breakAfter{ResponseWriter: w, left: 20_000}, r, want)
	})
	got, stats, err := download(t, url+"/a")
	if err != nil || !bytes.Equal(got, want) || stats.Bytes != int64(len(want)) || stats.Retries == 0 {
		t.Errorf("got %d bytes of %d, with %+v (%v)", len(got), len(want), stats, err)
	}
}

func TestAReplacedFileIsNeverMixed(t *testing.T) {
	remote.Hurry(t, 0)
	old, replacement := noise(1), noise(2)
	for name, send := range map[string]func(w http.ResponseWriter, r *http.Request, data []byte){
		"If-Match": sendFile,
		"ETag alone": func(w http.ResponseWriter, r *http.Request, data []byte) {
			r.Header.Del("If-Match")
			sendFile(w, r, data)
		},
		"weak ETag": func(w http.ResponseWriter, r *http.Request, data []byte) {
			w.Header().Set("ETag", fmt.Sprintf(`W/"%x"`, data[:4]))
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
		},
		"Last-Modified": func(w http.ResponseWriter, r *http.Request, data []byte) {
			http.ServeContent(w, r, "", time.Unix(1e9+int64(data[0]), 0), bytes.NewReader(data))
		},
		"size": func(w http.ResponseWriter, r *http.Request, data []byte) {
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data[:len(data)-int(data[0])]))
		},
		"removed": func(w http.ResponseWriter, r *http.Request, data []byte) {
			if data[0] != old[0] {
				http.NotFound(w, r)
				return
			}
			sendFile(w, r, data)
		},
		"no ranges": func(w http.ResponseWriter, r *http.Request, data []byte) {
			r.Header.Del("Range")
			sendFile(&breakAfter{ResponseWriter: w, left: 500_000}, r, data)
		},
	} {
		t.Run(name, func(t *testing.T) {
			var requests atomic.Int64
			got, _, err := download(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
				if requests.Add(1) <= 3 {
					send(w, r, old)
				} else {
					send(w, r, replacement)
				}
			})+"/a")
			inputtest.WantError(t, err, "replaced or removed while it was being read")
			if len(got) == 0 || !bytes.HasPrefix(old, got) {
				t.Errorf("the %d bytes before the error are not the first file's", len(got))
			}
		})
	}
}

func TestRetriesAreBounded(t *testing.T) {
	remote.Hurry(t, 0)
	data := noise(1)
	for want, fail := range map[string]http.HandlerFunc{
		"503":           refuse(http.StatusServiceUnavailable, "SlowDown", "", ""),
		"EOF":           func(w http.ResponseWriter, r *http.Request) { sendFile(&breakAfter{ResponseWriter: w}, r, data) },
		"another range": withoutRanges(func(w http.ResponseWriter, r *http.Request) { sendFile(w, r, data) }),
	} {
		var requests atomic.Int64
		location, pool := openURL(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1) == 1 {
				sendFile(w, r, data)
			} else {
				fail(w, r)
			}
		})+"/a?signature=HUSH")
		file := inputtest.Must(location.Open(t.Context(), pool))(t).File
		for _, wantRequests := range []int64{1 + 11, 1 + 11 + 1} { // once it has given up, a read gets one try
			_, err := file.ReadAt(make([]byte, 10), 900_000)
			wantNoSecret(t, err, "kept failing", want)
			if errors.Is(err, io.ErrUnexpectedEOF) || requests.Load() != wantRequests {
				t.Errorf("%s: %d requests, and %v", want, requests.Load(), err)
			}
		}
	}
}

func TestCancellingEndsASilentRequest(t *testing.T) {
	whole := inputtest.FixtureBytes(t, "pg18-none-piped.dump")
	for _, sent := range []int{0, 6000} { // within the first answer, and within the data
		ctx, cancel := context.WithCancel(t.Context())
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if sent == 0 || r.Header.Get("If-Match") != "" {
				cancel()
				<-r.Context().Done()
				return
			}
			r.Header.Set("Range", fmt.Sprintf("bytes=0-%d", sent))
			sendFile(w, r, whole)
		})
		_, err := inputtest.ReadAll(ctx, input.Config{Path: url + "/a"})
		if !errors.Is(err, context.Canceled) || errors.Is(err, diag.ErrDamaged) {
			t.Errorf("after %d bytes: got %v", sent, err)
		}
	}
}
