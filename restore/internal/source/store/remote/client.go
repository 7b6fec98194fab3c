package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pgrush/pgrush/readahead"
)

const maxRedirects = 10

// A Client sends the requests of one run. It is safe for concurrent use.
type Client struct {
	// Info and Warn take messages for the user.
	Info, Warn func(string)

	http     http.Client
	tls      *tls.Config
	timing   timing
	link     link
	throttle throttle

	requests, retries, received atomic.Int64
	answered                    atomic.Bool // some request has had an answer
	gaveUp                      atomic.Bool // retries have run out, and nothing has worked since
	transcodes                  atomic.Bool // the server unpacks gzip for those who do not ask for it
}

func newClient(info, warn func(string)) (*Client, error) {
	roots, err := trustedRoots()
	if err != nil {
		return nil, err
	}
	c := &Client{Info: info, Warn: warn, tls: &tls.Config{RootCAs: roots}, timing: defaultTiming}
	c.http.CheckRedirect = c.checkRedirect
	// Setting TLSClientConfig turns HTTP/2 off. That is wanted: it would put
	// all requests on one connection, and stores limit the speed of each.
	c.http.Transport = &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: c.tls, TLSHandshakeTimeout: c.timing.stall, DisableCompression: true,
		MaxIdleConnsPerHost: readahead.MaxQueueDepth, IdleConnTimeout: time.Minute, OnProxyConnectResponse: checkTunnel,
	}
	return c, nil
}

// checkTunnel keeps a proxy's answer, which net/http would turn into a mere text.
func checkTunnel(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
	switch refusal := (&Refusal{Status: response.StatusCode}); {
	case response.StatusCode == http.StatusOK:
		return nil
	case response.StatusCode == http.StatusProxyAuthRequired || refusal.transient():
		return refusal
	}
	return permanent{fmt.Errorf("the proxy answered %d %s; check HTTPS_PROXY and NO_PROXY", response.StatusCode, http.StatusText(response.StatusCode))}
}

// trustedRoots returns the bundle that curl would use, or nil for the system's.
func trustedRoots() (*x509.CertPool, error) {
	path := cmp.Or(os.Getenv("CURL_CA_BUNDLE"), os.Getenv("SSL_CERT_FILE"))
	if path == "" {
		return nil, nil
	}
	bundle, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("could not read the certificates that CURL_CA_BUNDLE or SSL_CERT_FILE names: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(bundle) {
		return nil, fmt.Errorf(`"%s", which CURL_CA_BUNDLE or SSL_CERT_FILE names, holds no certificate in PEM form`, path)
	}
	return roots, nil
}

// Trust replaces the certificate authorities. Call it before the first request.
func (c *Client) Trust(roots *x509.CertPool) { c.tls.RootCAs = roots }

// Do sends one request. Any answer but success is a *Refusal.
func (c *Client) Do(request *http.Request) (*http.Response, error) {
	asksForStored := c.transcodes.Load()
	request.Header.Set("Accept-Encoding", "identity")
	if asksForStored {
		request.Header.Set("Accept-Encoding", "gzip")
	}
	request.Header.Set("User-Agent", cmp.Or(request.Header.Get("User-Agent"), "pgrush"))
	c.requests.Add(1)
	start := time.Now()
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.explainTransport(err)
	}
	c.answered.Store(true)
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusPartialContent {
		defer func() { _ = response.Body.Close() }()
		return nil, readRefusal(response)
	}
	if !asksForStored && wasTranscoded(response.Header) {
		_ = response.Body.Close()
		c.transcodes.Store(true)
		return c.Do(request.Clone(request.Context()))
	}
	c.link.observeLatency(time.Since(start))
	return response, nil
}

// wasTranscoded knows the answers in which Google Cloud Storage has unpacked a file that was uploaded with
// "Content-Encoding: gzip". They have no ranges and another size. Other servers would take a request for gzip as one to compress.
func wasTranscoded(header http.Header) bool {
	unpacked := header.Get("X-Goog-Stored-Content-Encoding") == "gzip" || header.Get("X-Guploader-Response-Body-Transformations") == "gunzipped"
	return unpacked && header.Get("Content-Encoding") != "gzip"
}

func (c *Client) checkRedirect(next *http.Request, via []*http.Request) error {
	switch {
	case len(via) > maxRedirects:
		return permanent{fmt.Errorf("the server redirected more than %d times; check the URL", maxRedirects)}
	case via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https":
		return permanent{fmt.Errorf("the server redirected from https to %s://%s, which is not encrypted; "+
			"have the server fixed, or give that URL yourself if you accept the risk", next.URL.Scheme, next.URL.Host)}
	}
	next.Header.Del("Referer") // it holds the previous URL's query
	if !strings.EqualFold(next.URL.Host, via[0].URL.Host) {
		// net/http would pass credentials to another port or a subdomain, and a session token anywhere.
		for name := range next.Header {
			if name == "Authorization" || strings.HasPrefix(name, "X-Amz-") {
				next.Header.Del(name)
			}
		}
	}
	c.requests.Add(1)
	return nil
}

// explainTransport words an error that came in place of an answer, without the URL.
func (c *Client) explainTransport(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	if _, ok := errors.AsType[permanent](err); ok {
		return err
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return permanent{fmt.Errorf("the server's certificate is not trusted: %w; check the host name and this machine's clock, "+
			"or name the authority's PEM file in SSL_CERT_FILE (for s3://, also AWS_CA_BUNDLE)", err)}
	}
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case errors.Is(err, http.ErrSchemeMismatch), notTLS && !c.answered.Load():
		return permanent{errors.New("the server does not speak TLS on that port; use http://, or the port for https")}
	case strings.Contains(err.Error(), "Location header"): // net/http quotes it, query and all
		return permanent{errors.New("the server redirected to a URL that is not valid")}
	case !c.answered.Load() && isUnreachable(err):
		return permanent{fmt.Errorf("%w; check the host and the port, and HTTPS_PROXY if this machine needs a proxy", err)}
	}
	return err
}

// link measures the network, as decaying averages.
type link struct {
	mu             sync.Mutex
	latency        float64 // seconds to the start of an answer
	bytes, seconds float64 // of long bodies
}

const (
	linkDecay = 0.875
	// A shorter body arrives in a burst, and says nothing of bandwidth.
	minTimedBody = 128 << 10
	// assumedBandwidth, in bytes a second for one connection, serves until a body has been timed.
	assumedBandwidth = 25e6
)

func (l *link) observeLatency(d time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latency = linkDecay*cmp.Or(l.latency, d.Seconds()) + (1-linkDecay)*d.Seconds()
}

func (l *link) observeBody(bytes int, d time.Duration) {
	if bytes < minTimedBody {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bytes = linkDecay*l.bytes + float64(bytes)
	l.seconds = linkDecay*l.seconds + d.Seconds()
}

// readCost is latency times the bandwidth of one connection, in bytes.
func (l *link) readCost() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.seconds == 0 {
		return int64(l.latency * assumedBandwidth)
	}
	return int64(l.latency * l.bytes / l.seconds)
}
