package remote

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"sync"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/internal/source/store"
)

// Location is a URL, as a store.Location.
type Location struct {
	client   *Client
	address  Address
	unpinned sync.Once
	folder   *folder // that holds a directory archive's files
	// file is what Open found, unless that is a folder.
	file *object
}

// New prepares to read a URL for which [Scheme] is true. Close it after the pool that it was opened with.
func New(ctx context.Context, url string, info, warn func(string)) (*Location, error) {
	client, err := newClient(info, warn)
	if err != nil {
		return nil, err
	}
	address, err := parseAddress(ctx, client, url)
	if err != nil {
		return nil, err
	}
	return &Location{client: client, address: address}, nil
}

// HasQuery reports whether the URL may carry a signature.
func (l *Location) HasQuery() bool {
	address, isHTTP := l.address.(httpAddress)
	return isHTTP && address.url.RawQuery != ""
}

// Close closes the connections.
func (l *Location) Close() { l.client.http.CloseIdleConnections() }

// Stats counts the traffic so far.
type Stats struct {
	Requests int64 // retries and redirects included
	Retries  int64
	Bytes    int64 // of files, as received
}

func (l *Location) Stats() Stats {
	return Stats{Requests: l.client.requests.Load(), Retries: l.client.retries.Load(), Bytes: l.client.received.Load()}
}

// Parent is for a URL that names a table of contents, to which the folder's files must then belong.
func (l *Location) Parent(pool *readahead.Pool) store.Folder {
	f := &folder{location: l, pool: pool, address: l.address.Parent()}
	l.folder = f
	if l.file != nil {
		f.witness.toc.Store(l.file)
		f.noteStart(l.file)
	}
	return f
}

// Open takes a URL for a folder if it ends in a slash, or if it is no file and has a toc.dat beneath it.
func (l *Location) Open(ctx context.Context, pool *readahead.Pool) (store.Content, error) {
	asFolder := &folder{location: l, pool: pool, address: l.address}
	l.folder = asFolder
	if strings.HasSuffix(l.address.String(), "/") {
		return store.Content{Folder: asFolder}, nil
	}
	content, err := l.openFile(ctx, pool)
	if err == nil {
		return content, nil
	}
	// Asked for a folder, a server may deny it, forbid it or send an index page.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, errHTML) {
		if _, err := asFolder.Stat(ctx, "toc.dat"); err == nil || errors.Is(err, errNoRanges) {
			return store.Content{Folder: asFolder}, nil
		}
	}
	return store.Content{}, store.OpenError(l.address.String(), err)
}

func (l *Location) openFile(ctx context.Context, pool *readahead.Pool) (store.Content, error) {
	// A stream's first request goes on after Open, so it cannot have Open's context.
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, stop)
	defer detach()
	o, body, err := l.contact(life, l.address, store.HeadSize)
	if err != nil {
		stop()
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		return store.Content{}, err
	}
	l.file = o
	modified, _ := http.ParseTime(o.version.Modified) // zero if the server does not say
	if body != nil {
		l.client.Info("the server does not serve byte ranges: reading the archive as a pipe")
		return store.Content{Stream: &stream{object: o, ctx: life, cancel: stop, body: body}, Modified: modified}, nil
	}
	stop()
	file, err := pool.OpenSource(l.address.String(), o)
	return store.Content{File: file, Stamp: o.stamp(), Modified: modified}, err
}

// contact learns a file's version and its first headSize bytes. If the file can
// only be read front to back, it returns the body of an answer with all of it.
func (l *Location) contact(ctx context.Context, address Address, headSize int64) (o *object, whole io.ReadCloser, err error) {
	request := Request{Range: byteRange(0, headSize)}
	err = l.client.retry(ctx, func() (bool, error) {
		o = &object{client: l.client, address: address}
		response, err := l.client.get(ctx, address, request)
		if refusal, ok := errors.AsType[*Refusal](err); ok && refusal.Status == http.StatusRequestedRangeNotSatisfiable {
			return false, nil // only an empty file has no first byte
		}
		if err != nil {
			return false, err
		}
		a, err := parseAnswer(response)
		if err != nil {
			return false, err
		}
		if a.ranged && a.version.Size < 0 {
			request.Range = "" // ranges are of no use without a size
		}
		whole, err = o.start(a, headSize)
		return false, err
	})
	if err == nil && whole == nil && o.Size() > store.HeadSize && o.version.ETag == "" && o.version.Modified == "" {
		l.unpinned.Do(func() {
			l.client.Warn("the server sends neither ETag nor Last-Modified, so only a change of size would show that the archive was replaced during the run")
		})
	}
	return o, whole, err
}

// start takes the object's version and head from its first answer. It closes the answer, or returns its body.
func (o *object) start(a answer, headSize int64) (whole io.ReadCloser, err error) {
	defer func() {
		if whole == nil {
			_ = a.body.Close()
		}
	}()
	o.version, o.date = a.version, a.date
	if a.start != 0 || a.ranged && o.Size() < a.end {
		return nil, errWrongRange
	}
	if a.ranged || 0 <= o.Size() && o.Size() <= store.HeadSize {
		head := make([]byte, min(a.end, headSize))
		n, err := o.client.readBody(a.body, head)
		if err != nil && n < sniffSize {
			return nil, err
		}
		o.head = head[:n] // if it broke off, the rest is fetched like any other range
		return nil, checkNotHTML(o.head)
	}
	buffered := bufio.NewReader(a.body)
	start, err := buffered.Peek(sniffSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if err := checkNotHTML(start); err != nil {
		return nil, err
	}
	return readCloser{buffered, a.body}, nil
}

type readCloser struct {
	io.Reader
	io.Closer
}

// sniffSize is all that http.DetectContentType looks at.
const sniffSize = 512

func checkNotHTML(start []byte) error {
	if strings.HasPrefix(http.DetectContentType(start), "text/html") {
		return errHTML
	}
	return nil
}
