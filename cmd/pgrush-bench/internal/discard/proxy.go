// Package discard makes a PostgreSQL server that takes COPY data as fast as it can be sent.
//
// A real server parses rows far more slowly than a client can decode them, and
// so hides the client's own limit. The proxy here passes everything on to a real
// server except the rows. It counts those, and puts its count in the server's answer.
package discard

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/relay"
)

const (
	bufferSize = 256 << 10
	// copiesInFlight is more than a client sends before it reads their answers.
	copiesInFlight = 4096
	// endMarker ends a table in an archive. pg_restore sends it along, and it is no row.
	endMarker = "\\.\n\n\n"
)

// Proxy listens on one Unix socket, and forwards to another.
type Proxy struct {
	relay       *relay.Relay
	rows, bytes atomic.Int64
}

// Start listens at the path socket for clients of the server at the path target.
func Start(socket, target string) (*Proxy, error) {
	p := new(Proxy)
	started, err := relay.Start("unix", socket, target, p.forward)
	if err != nil {
		return nil, err
	}
	p.relay = started
	return p, nil
}

// Discarded counts the rows of every COPY that has ended, and their bytes.
func (p *Proxy) Discarded() (rows, size int64) { return p.rows.Load(), p.bytes.Load() }

// Close ends the proxy and its connections.
func (p *Proxy) Close() error { return p.relay.Close() }

func (p *Proxy) forward(client, server net.Conn, hangUp func()) {
	// An error in either direction ends the connection, which is how the client learns of it.
	rowCounts := make(chan int64, copiesInFlight)
	var requests sync.WaitGroup
	requests.Go(func() {
		_ = p.forwardRequests(server, bufio.NewReaderSize(client, bufferSize), rowCounts)
		hangUp()
	})
	_ = forwardAnswers(client, bufio.NewReader(server), rowCounts)
	hangUp()
	requests.Wait()
}

// readHeader reads a message's type and the size of its body.
func readHeader(from *bufio.Reader) (kind byte, size int, err error) {
	header, err := from.Peek(5)
	if err != nil {
		return 0, 0, err
	}
	kind, size = header[0], int(binary.BigEndian.Uint32(header[1:]))-4
	_, err = from.Discard(len(header))
	return kind, size, err
}

func writeMessage(to io.Writer, kind byte, body []byte) error {
	_, err := to.Write(append(binary.BigEndian.AppendUint32([]byte{kind}, uint32(4+len(body))), body...))
	return err
}

func readBody(from io.Reader, size int) ([]byte, error) {
	var body bytes.Buffer
	_, err := io.CopyN(&body, from, int64(size))
	return body.Bytes(), err
}

func (p *Proxy) forwardRequests(server io.Writer, client *bufio.Reader, rowCounts chan<- int64) error {
	// The first message has a length and no type.
	length, err := client.Peek(4)
	if err != nil {
		return err
	}
	if _, err := io.CopyN(server, client, int64(binary.BigEndian.Uint32(length))); err != nil {
		return err
	}
	var current copyData
	for {
		kind, size, err := readHeader(client)
		if err != nil {
			return err
		}
		switch kind {
		case 'd': // CopyData
			if err := current.discard(client, size); err != nil {
				return err
			}
			continue
		case 'c': // CopyDone
			current.dropEndMarker()
			p.rows.Add(current.rows)
			p.bytes.Add(current.bytes)
			rowCounts <- current.rows
		}
		current = copyData{}
		body, err := readBody(client, size)
		if err != nil {
			return err
		}
		if err := writeMessage(server, kind, body); err != nil {
			return err
		}
	}
}

func forwardAnswers(client io.Writer, server *bufio.Reader, rowCounts <-chan int64) error {
	for {
		kind, size, err := readHeader(server)
		if err != nil {
			return err
		}
		body, err := readBody(server, size)
		if err != nil {
			return err
		}
		if kind == 'C' && string(body) == "COPY 0\x00" && len(rowCounts) > 0 { // CommandComplete
			body = fmt.Appendf(nil, "COPY %d\x00", <-rowCounts)
		}
		if err := writeMessage(client, kind, body); err != nil {
			return err
		}
	}
}

// copyData counts the data of one COPY.
type copyData struct {
	rows, bytes int64
	tail        []byte // as much of its end as the marker would take
}

func (c *copyData) discard(from *bufio.Reader, size int) error {
	for size > 0 {
		if _, err := from.Peek(1); err != nil {
			return err
		}
		data, _ := from.Peek(min(size, from.Buffered()))
		c.rows += int64(bytes.Count(data, []byte("\n")))
		c.bytes += int64(len(data))
		c.tail = append(c.tail, data[max(0, len(data)-len(endMarker)):]...)
		c.tail = c.tail[:copy(c.tail, c.tail[max(0, len(c.tail)-len(endMarker)):])]
		size -= len(data)
		_, _ = from.Discard(len(data)) // cannot fail: they are buffered
	}
	return nil
}

func (c *copyData) dropEndMarker() {
	if string(c.tail) == endMarker {
		c.rows -= int64(bytes.Count(c.tail, []byte("\n")))
		c.bytes -= int64(len(endMarker))
	}
}
