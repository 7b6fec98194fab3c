// Package latency makes a local server seem far away.
package latency

import (
	"bytes"
	"io"
	"net"
	"sync"
	"time"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/relay"
)

// A connection holds up to 64 MiB in transit, far more than a few milliseconds can fill.
const (
	pieceBytes      = 64 << 10
	piecesInTransit = 1024
)

// Proxy forwards loopback connections to one address. It adds latency without
// limiting throughput: every byte is late by the same amount.
type Proxy struct{ relay *relay.Relay }

// Start listens on a free loopback port and adds roundTrip to every exchange with the TCP address target.
func Start(target string, roundTrip time.Duration) (*Proxy, error) {
	started, err := relay.Start("tcp", "127.0.0.1:0", target, func(client, server net.Conn, hangUp func()) {
		forward(client, server, hangUp, roundTrip)
	})
	if err != nil {
		return nil, err
	}
	return &Proxy{started}, nil
}

// Port is the port on 127.0.0.1 that clients connect to.
func (p *Proxy) Port() int { return p.relay.Addr().(*net.TCPAddr).Port }

// Close ends the proxy and its connections.
func (p *Proxy) Close() error { return p.relay.Close() }

func forward(client, server net.Conn, hangUp func(), roundTrip time.Duration) {
	// Only requests are delayed. The client sees the same round trip, and one sleep is more exact than two.
	var requests sync.WaitGroup
	requests.Go(func() {
		forwardLate(server, client, roundTrip)
		_ = server.(*net.TCPConn).CloseWrite() // replies may still be on their way
	})
	_, _ = io.Copy(client, server)
	hangUp()
	requests.Wait()
}

// forwardLate copies src to dst until src ends.
func forwardLate(dst io.Writer, src io.Reader, delay time.Duration) {
	type piece struct {
		data []byte
		due  time.Time
	}
	transit := make(chan piece, piecesInTransit)
	go func() {
		defer close(transit)
		buffer := make([]byte, pieceBytes)
		for {
			n, err := src.Read(buffer)
			if n > 0 {
				transit <- piece{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
			}
			if err != nil {
				return
			}
		}
	}()
	for p := range transit {
		time.Sleep(time.Until(p.due))
		_, _ = dst.Write(p.data) // a failure also ends the replies, and so the connection
	}
}
