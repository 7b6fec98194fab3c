package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/pgrush/pgrush/restore/internal/source/store"
)

// Version tells one upload of a file from the next.
type Version struct {
	Size     int64  // negative if the server did not say
	ETag     string // with its quotes
	Modified string // counts only without an ETag
}

// answer is a successful response, and the part of the file that it holds.
type answer struct {
	body       io.ReadCloser
	version    Version
	date       string // by the server's clock
	ranged     bool
	start, end int64
}

func parseAnswer(response *http.Response) (answer, error) {
	a := answer{
		body: response.Body, end: response.ContentLength, ranged: response.StatusCode == http.StatusPartialContent, date: response.Header.Get("Date"),
		version: Version{Size: response.ContentLength, ETag: response.Header.Get("ETag"), Modified: response.Header.Get("Last-Modified")},
	}
	if !a.ranged {
		return a, nil
	}
	// The size comes from here, since a signed URL is not valid for HEAD.
	a.version.Size = -1
	var last int64
	fields, _ := fmt.Sscanf(response.Header.Get("Content-Range"), "bytes %d-%d/%d", &a.start, &last, &a.version.Size)
	a.end = last + 1
	if fields < 2 || a.start < 0 || a.end <= a.start || response.ContentLength >= 0 && response.ContentLength != a.end-a.start {
		_ = a.body.Close()
		return answer{}, errWrongRange
	}
	return a, nil
}

var errWrongRange = errors.New("the server sent another range than the one asked for")

// object is one version of a remote file, as a readahead.SlowSource.
type object struct {
	client  *Client
	address Address
	version Version
	head    []byte // its first bytes, if they came with its size
	date    string // of that first answer
}

func (o *object) Size() int64     { return o.version.Size }
func (o *object) ReadCost() int64 { return o.client.link.readCost() }

// stamp goes by what matches does, and by the header, which tells two dumps apart where the server names no version.
func (o *object) stamp() string {
	return fmt.Sprintf("%d %q %q", o.version.Size, cmp.Or(o.version.ETag, o.version.Modified), o.head[:min(len(o.head), sniffSize)])
}

// fetch asks for a range, or for all if that is empty, and fails unless the answer is of the object's version.
func (o *object) fetch(ctx context.Context, byteRange string) (answer, error) {
	request := Request{Range: byteRange}
	if strings.HasPrefix(o.version.ETag, `"`) { // a weak tag never satisfies If-Match
		request.IfMatch = o.version.ETag
	}
	response, err := o.client.get(ctx, o.address, request)
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		switch refusal.Status {
		case http.StatusPreconditionFailed, http.StatusNotFound, http.StatusRequestedRangeNotSatisfiable:
			err = errReplaced
		}
	}
	if err != nil {
		return answer{}, err
	}
	a, err := parseAnswer(response)
	if err == nil && !o.version.matches(a.version) { // not every server heeds If-Match
		_ = a.body.Close()
		return answer{}, errReplaced
	}
	return a, err
}

func (v Version) matches(other Version) bool {
	if v.Size >= 0 && other.Size >= 0 && v.Size != other.Size {
		return false
	}
	if v.ETag != "" {
		// Some stores quote a tag in an answer, and not in a listing.
		return strings.Trim(v.ETag, `"`) == strings.Trim(other.ETag, `"`)
	}
	return v.Modified == "" || v.Modified == other.Modified
}

func (o *object) ReadRange(ctx context.Context, p []byte, offset int64) (n int, err error) {
	if offset < int64(len(o.head)) {
		n = copy(p, o.head[offset:])
	}
	for n < len(p) && err == nil { // a server may send less than it was asked for
		err = o.client.retry(ctx, func() (bool, error) {
			count, err := o.readOnce(ctx, p[n:], offset+int64(n))
			n += count
			return count > 0, err
		})
	}
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("%s: %w", o.address, err)
	}
	return n, err
}

// readOnce makes one request, and fills as much of p as its answer holds.
func (o *object) readOnce(ctx context.Context, p []byte, offset int64) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	a, err := o.fetch(ctx, byteRange(offset, int64(len(p))))
	if err != nil {
		return 0, err
	}
	defer func() { _ = a.body.Close() }()
	if !a.ranged {
		a.end = o.Size()
	}
	// An answer may start early, as the whole of a small file does.
	if a.start > offset || offset-a.start > store.HeadSize || a.end <= offset {
		return 0, errWrongRange
	}
	if _, err := io.CopyN(io.Discard, a.body, offset-a.start); err != nil {
		return 0, err
	}
	return o.client.readBody(a.body, p[:min(int64(len(p)), a.end-offset)])
}

func byteRange(offset, length int64) string {
	return fmt.Sprintf("bytes=%d-%d", offset, offset+length-1)
}

// readBody fills p, and measures how fast that went.
func (c *Client) readBody(body io.Reader, p []byte) (int, error) {
	start := time.Now()
	n, err := io.ReadFull(body, p)
	if err == nil {
		c.link.observeBody(n, time.Since(start))
	}
	return n, err
}

// stream reads an object from a server without ranges. After a break it asks
// for the whole again, and drops what it has already passed on.
type stream struct {
	object *object
	ctx    context.Context
	cancel context.CancelFunc
	body   io.ReadCloser // nil after a break
	offset int64
}

func (s *stream) Read(p []byte) (n int, err error) {
	ended := false
	err = s.object.client.retry(s.ctx, func() (bool, error) {
		if err := s.reconnect(); err != nil {
			return false, err
		}
		var err error
		n, err = s.body.Read(p)
		s.offset += int64(n)
		ended = errors.Is(err, io.EOF)
		if err != nil && !ended {
			s.disconnect()
		}
		if n > 0 || ended {
			return true, nil
		}
		return false, err
	})
	switch {
	case err != nil:
		return 0, fmt.Errorf("%s: %w", s.object.address, err)
	case ended:
		return n, io.EOF
	}
	return n, nil
}

func (s *stream) reconnect() error {
	if s.body != nil {
		return nil
	}
	if v := s.object.version; s.offset > 0 && v.ETag == "" && v.Modified == "" {
		return permanent{errors.New("the answer broke off, and nothing would show that a second one is of the same file; run again, or download the file first")}
	}
	a, err := s.object.fetch(s.ctx, "")
	if err != nil {
		return err
	}
	s.body = a.body
	_, err = io.CopyN(io.Discard, s.body, s.offset)
	if err != nil {
		s.disconnect()
	}
	return err
}

func (s *stream) disconnect() {
	_ = s.body.Close()
	s.body = nil
}

// Close ends the request, and so a Read in another goroutine.
func (s *stream) Close() error {
	s.cancel()
	return nil
}
