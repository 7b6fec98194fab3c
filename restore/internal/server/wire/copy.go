package wire

import (
	"errors"

	"github.com/pgrush/pgrush/restore/internal/diag"
)

// copyMessage bounds a CopyData message. The server buffers a whole message
// before it parses any, so a small one stays in its CPU cache.
const copyMessage = 128 << 10

// Copy is a COPY FROM STDIN under way. It must be ended with Finish.
type Copy interface {
	// Send passes rows on. It returns false once the COPY has failed; Finish says why.
	Send(data []byte) bool
	// Finish ends the input and returns the server's answer.
	Finish() (Result, error)
}

type runningCopy struct {
	conn     *Conn
	answered chan struct{}
	result   Result
	err      error
}

// StartCopy sends a COPY statement and waits for the server to accept it.
// If the server refuses, the Copy is nil and the Result says why.
func (c *Conn) StartCopy(sql string) (Copy, Result, error) {
	c.write(&Request{SQL: sql})
	_ = c.out.Flush() // receive meets the same fault
	var result Result
	copying, err := c.receive(&result, false)
	if err == nil && !copying && result.Err == nil {
		err = diag.Damaged(errors.New("the statement for an entry's data is not a COPY FROM STDIN: the archive is damaged"))
	}
	if !copying {
		return nil, result, err
	}
	cp := &runningCopy{conn: c, answered: make(chan struct{})}
	go func() {
		defer close(cp.answered)
		_, cp.err = c.receive(&cp.result, false)
	}()
	return cp, result, nil
}

func (cp *runningCopy) Send(data []byte) bool {
	select {
	case <-cp.answered:
		return false
	default:
	}
	cp.conn.writeCopyData(data)
	return cp.conn.out.Flush() == nil
}

func (cp *runningCopy) Finish() (Result, error) {
	cp.conn.writeHeader('c', 0)
	_ = cp.conn.out.Flush() // the reader meets the same fault
	<-cp.answered
	return cp.result, cp.err
}

func (c *Conn) writeCopyData(data []byte) {
	for len(data) > 0 {
		n := min(len(data), copyMessage)
		c.writeHeader('d', n)
		_, _ = c.out.Write(data[:n])
		data = data[n:]
	}
}
