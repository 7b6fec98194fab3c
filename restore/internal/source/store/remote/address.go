// Package remote reads archives behind http://, https:// and s3:// URLs.
//
// A request takes tens of milliseconds to start, one connection is slow, and any
// answer may break off. So a URL becomes a source for package readahead, which
// keeps many ranged GETs in flight, and each GET goes on from where it broke off:
//
//	location.go  what a URL holds: a file, a folder or, without ranges, a stream
//	object.go    ranged reads, pinned to one version of the file
//	retry.go     backoff, and the watch for stalled answers
//	throttle.go  fewer requests at once, where the server asks for that
//	client.go    connections, redirects, and the measurements that size the reads
//	errors.go    the cause and the cure of each refusal
//
// An [Address] sends the requests. This file has the one for HTTP. That for S3 is
// in package restore/s3, so that only programs which want the SDK link it.
//
// A URL's query and user info are secrets. No error of this package holds them.
package remote

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"
)

// An Address names a file or, if it ends in a slash, a folder. It does not change.
type Address interface {
	// String leaves out any secret.
	String() string
	// Child takes a name literally, whatever characters it has.
	Child(name string) Address
	Parent() Address
	// Get sends one request through the [Client] that the address was made with.
	Get(ctx context.Context, r Request) (*http.Response, error)
	// List returns one page of a folder, or errors.ErrUnsupported. The first has an empty token.
	List(ctx context.Context, token string) (Page, error)
}

// Request is the headers of a GET. Empty ones are not sent.
type Request struct{ Range, IfMatch string }

// Page is part of a folder's listing.
type Page struct {
	Files   map[string]Version
	Folders []string
	Next    string // the token of the next page, if there is one
}

// NewS3Address is set by package restore/s3.
var NewS3Address func(ctx context.Context, client *Client, bucket, key string) (Address, error)

// Scheme returns "http", "https" or "s3" if path is such a URL, and not the name of a local file.
func Scheme(path string) (scheme string, ok bool) {
	scheme, _, found := strings.Cut(path, "://")
	scheme = strings.ToLower(scheme)
	if !found || scheme != "http" && scheme != "https" && scheme != "s3" {
		return "", false
	}
	if _, err := os.Lstat(path); err == nil {
		return "", false
	}
	return scheme, true
}

func parseAddress(ctx context.Context, client *Client, text string) (Address, error) {
	scheme, rest, _ := strings.Cut(text, "://")
	if !strings.EqualFold(scheme, "s3") {
		u, err := url.Parse(text)
		if err != nil || u.Host == "" {
			return nil, errors.New("the archive's URL is not valid; check its host and port, and percent-encode any special character in it")
		}
		return httpAddress{client, *u}, nil
	}
	// As in the AWS CLI, the key is taken literally.
	bucket, key, _ := strings.Cut(rest, "/")
	switch {
	case bucket == "" || strings.ContainsAny(bucket, "@:?"):
		return nil, errors.New("an S3 URL has the form s3://BUCKET/KEY; give credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, " +
			"and the server in AWS_ENDPOINT_URL")
	case NewS3Address == nil:
		return nil, errors.New("this program was built without S3; import github.com/pgrush/pgrush/restore/s3 in it, or use a signed https:// URL")
	}
	return NewS3Address(ctx, client, bucket, key)
}

type httpAddress struct {
	client *Client
	url    url.URL
}

func (a httpAddress) String() string { return a.url.Scheme + "://" + a.url.Host + a.url.EscapedPath() }

// Child keeps the query, which may be a token for the whole folder.
func (a httpAddress) Child(name string) Address {
	return a.withPath(strings.TrimSuffix(a.url.EscapedPath(), "/") + "/" + url.PathEscape(name))
}

func (a httpAddress) Parent() Address {
	path := a.url.EscapedPath()
	return a.withPath(path[:strings.LastIndex(path, "/")+1])
}

func (a httpAddress) withPath(escaped string) Address {
	a.url.RawPath = escaped
	a.url.Path, _ = url.PathUnescape(escaped) // it was made by escaping
	return a
}

func (a httpAddress) Get(ctx context.Context, r Request) (*http.Response, error) {
	request := &http.Request{Method: http.MethodGet, URL: &a.url, Header: http.Header{}}
	if user := a.url.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	if r.Range != "" {
		request.Header.Set("Range", r.Range)
	}
	if r.IfMatch != "" {
		request.Header.Set("If-Match", r.IfMatch)
	}
	return a.client.Do(request.WithContext(ctx))
}

func (httpAddress) List(context.Context, string) (Page, error) {
	return Page{}, permanent{errors.ErrUnsupported}
}
