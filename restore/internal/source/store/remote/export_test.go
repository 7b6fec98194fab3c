package remote

import (
	"net/http"
	"net/url"
	"testing"
	"time"
)

// Hurry shortens the pauses between tries and, unless stall is 0, the wait for a silent server.
func Hurry(t *testing.T, stall time.Duration) {
	usual := defaultTiming
	defaultTiming.firstPause, defaultTiming.longestPause = time.Microsecond, time.Millisecond
	if stall > 0 {
		defaultTiming.stall = stall
	}
	t.Cleanup(func() { defaultTiming = usual })
}

func TestReadCostFollowsTheLink(t *testing.T) {
	var l link
	l.observeLatency(40 * time.Millisecond)
	l.observeBody(100, time.Nanosecond)
	if got := l.readCost(); got < 0.99e6 || got > 1.01e6 {
		t.Errorf("with only the latency known, the cost is %d", got)
	}
	for range 100 {
		l.observeLatency(100 * time.Millisecond)
		l.observeBody(8e6, 100*time.Millisecond)
	}
	if got := l.readCost(); got < 7.9e6 || got > 8.1e6 {
		t.Errorf("at 100 ms and 80 MB/s, the cost is %d", got)
	}
}

// UseProxy stands in for HTTPS_PROXY, which net/http reads once and ignores for loopback.
func (l *Location) UseProxy(proxy *url.URL) {
	l.client.http.Transport.(*http.Transport).Proxy = http.ProxyURL(proxy)
}
