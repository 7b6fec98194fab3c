// Package wire pipelines queries and COPY data on one connection.
//
// pgconn logs in and parses what the server sends. It cannot pipeline simple
// queries, which an archive's SQL needs because one entry holds several
// statements, so this package frames what it sends itself.
package wire

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgrush/pgrush/restore/internal/diag"
)

const (
	writeBuffer  = 64 << 10
	socketBuffer = 2 << 20
	// cancelTimeout keeps an interrupt within a second when the server is unreachable.
	cancelTimeout = 300 * time.Millisecond
	// maxMessage is the longest message that a server accepts.
	maxMessage = 1<<30 - 8
)

// ErrLeaveRunning, as the cause that ends a connection's context, lets the server finish the query that it is at.
var ErrLeaveRunning = errors.New("the server goes on by itself")

// Conn is one connection, for one goroutine. Every error after which it is
// gone wraps diag.ErrConnectionLost.
type Conn struct {
	ctx     context.Context
	pg      *pgconn.PgConn
	out     *bufio.Writer
	ending  sync.Once
	unwatch func() bool
}

// New takes over a connection. Cancelling ctx aborts it.
func New(ctx context.Context, pg *pgconn.PgConn) *Conn {
	c := &Conn{ctx: ctx, pg: pg, out: bufio.NewWriterSize(pg.Conn(), writeBuffer)}
	if local, ok := pg.Conn().(*net.UnixConn); ok {
		// TCP grows its buffers by itself. This one would leave the server a few milliseconds of rows.
		_ = local.SetWriteBuffer(socketBuffer)
	}
	c.unwatch = context.AfterFunc(ctx, c.abort)
	return c
}

// abort ends the connection and the query that it runs. The socket closes
// first, or the server would go on to the next query in the pipeline.
func (c *Conn) abort() {
	c.ending.Do(func() {
		if errors.Is(context.Cause(c.ctx), ErrLeaveRunning) {
			// pgconn cancels the query after any error but a timeout.
			_ = c.pg.Conn().SetDeadline(time.Now())
			return
		}
		_ = c.pg.Conn().Close()
		ctx, cancel := context.WithTimeout(context.Background(), cancelTimeout)
		defer cancel()
		_ = c.pg.CancelRequest(ctx)
	})
}

// Close ends the connection, which rolls back an open transaction. It waits
// for an abort that is under way.
func (c *Conn) Close() {
	c.unwatch()
	c.ending.Do(func() {})
	ctx, cancel := context.WithTimeout(context.Background(), cancelTimeout)
	defer cancel()
	_ = c.pg.Close(ctx)
	select {
	case <-c.pg.CleanupDone():
	case <-ctx.Done():
	}
}

// PID returns the server process behind the connection.
func (c *Conn) PID() uint32 { return c.pg.PID() }

// Request is one query.
type Request struct {
	SQL string
	// Then is sent behind SQL in the same query, which spares a copy of a long statement.
	Then string
	// Copy says that SQL is a COPY FROM STDIN, and Data is all of its input.
	Copy bool
	Data []byte
	// Params, if any, are in binary format, and SQL must be a single statement.
	Params [][]byte
	// KeepRows keeps what the query returns.
	KeepRows bool
}

// fitsAnySocket is so few bytes that writing them never waits for the server. That spares waking another thread.
const fitsAnySocket = 2 << 10

// size is at least what the request takes on the wire.
func (r *Request) size() int {
	const framing = 64
	size := framing + len(r.SQL) + len(r.Then) + len(r.Data)
	for _, param := range r.Params {
		size += framing + len(param)
	}
	return size
}

// Result is the server's answer to a Request.
type Result struct {
	Err      *pgconn.PgError
	Count    int64      // rows that its statements affected or returned
	Rows     [][]string // NULL reads as ""
	Warnings Warnings
}

// Exchange sends all requests without waiting and returns their results.
// Outside a transaction block each succeeds or fails alone.
func (c *Conn) Exchange(requests []Request) ([]Result, error) {
	// abort runs in a goroutine of its own, and no commit should slip in ahead of it.
	if c.ctx.Err() != nil {
		return nil, context.Cause(c.ctx)
	}
	size := 0
	for _, r := range requests {
		if size += r.size(); len(r.SQL)+len(r.Then) > maxMessage {
			return nil, fmt.Errorf("a statement of %d bytes is longer than any server accepts", len(r.SQL))
		}
	}
	send := func() {
		for i := range requests {
			c.write(&requests[i])
		}
		_ = c.out.Flush() // the reader meets the same fault, with the server's reason
	}
	if size <= fitsAnySocket {
		send()
	} else {
		// Answers are read meanwhile, or two full socket buffers would block both ends.
		var sending sync.WaitGroup
		sending.Go(send)
		defer sending.Wait()
	}

	results := make([]Result, len(requests))
	for i, r := range requests {
		copying, err := c.receive(&results[i], r.KeepRows)
		if copying && r.Copy {
			copying, err = c.receive(&results[i], false)
		}
		if copying {
			err = diag.Damaged(errors.New("the archive holds a COPY statement where there is no data for it"))
		}
		if err != nil {
			c.abort()
			return nil, err
		}
	}
	return results, nil
}

// Errors of the buffered writer stick until Flush reports them.
func (c *Conn) write(r *Request) {
	if r.Params != nil {
		c.writeExtended(r)
		return
	}
	c.writeHeader('Q', len(r.SQL)+len(r.Then)+1)
	_, _ = c.out.WriteString(r.SQL)
	_, _ = c.out.WriteString(r.Then)
	_ = c.out.WriteByte(0)
	if r.Copy {
		// A server that refuses the COPY discards these.
		c.writeCopyData(r.Data)
		c.writeHeader('c', 0)
	}
}

func (c *Conn) writeExtended(r *Request) {
	for _, m := range []pgproto3.FrontendMessage{
		&pgproto3.Parse{Query: r.SQL},
		&pgproto3.Bind{ParameterFormatCodes: []int16{pgproto3.BinaryFormat}, Parameters: r.Params},
		&pgproto3.Execute{},
		&pgproto3.Sync{},
	} {
		encoded, _ := m.Encode(c.out.AvailableBuffer()) // fails only far above a batch's size
		_, _ = c.out.Write(encoded)
	}
}

func (c *Conn) writeHeader(kind byte, length int) {
	header := append(c.out.AvailableBuffer(), kind)
	_, _ = c.out.Write(binary.BigEndian.AppendUint32(header, uint32(length+4)))
}

// receive reads until the server is ready for another query, or for COPY data.
func (c *Conn) receive(into *Result, keepRows bool) (copying bool, err error) {
	for {
		message, err := c.pg.ReceiveMessage(context.Background())
		if err != nil {
			return false, fmt.Errorf("%w: %w", diag.ErrConnectionLost, err)
		}
		switch m := message.(type) {
		case *pgproto3.ReadyForQuery:
			return false, nil
		case *pgproto3.CopyInResponse:
			return true, nil
		case *pgproto3.ErrorResponse:
			into.Err = pgconn.ErrorResponseToPgError(m)
		case *pgproto3.NoticeResponse:
			into.Warnings.note(m)
		case *pgproto3.CommandComplete:
			into.Count += pgconn.NewCommandTag(string(m.CommandTag)).RowsAffected()
		case *pgproto3.DataRow:
			if keepRows {
				row := make([]string, len(m.Values))
				for i, value := range m.Values {
					row[i] = string(value)
				}
				into.Rows = append(into.Rows, row)
			}
		}
	}
}
