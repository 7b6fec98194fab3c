package fakeserver

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
)

type conn struct {
	server      *Server
	ctx         context.Context
	pid         uint32
	crashesSeen int
	lost        bool

	inTransaction, aborted, synchronous bool
	pending                             []effect
	transaction                         int
	savepoints                          []int
}

func (c *conn) PID() uint32 { return c.pid }
func (c *conn) Close()      { c.lost = true }

func (c *conn) Exchange(requests []wire.Request) ([]wire.Result, error) {
	s := c.server
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.ctx.Err() != nil {
		return nil, context.Cause(c.ctx)
	}
	if c.lost || c.crashesSeen != s.crashes {
		return nil, diag.ErrConnectionLost
	}
	s.exchanges++
	c.lost = s.exchanges == s.FailAt
	if c.lost {
		arriving := map[Fault]int{HalfLost: len(requests) / 2, AnswerLost: len(requests)}
		requests = requests[:arriving[s.Fault]]
	}
	results := make([]wire.Result, len(requests))
	for i, request := range requests {
		request.SQL += request.Then
		s.received = append(s.received, request.SQL)
		results[i] = c.execute(request)
	}
	if !c.lost {
		return results, nil
	}
	if s.Fault == Crash {
		s.committed, s.crashes = s.committed[:s.durable], s.crashes+1
	}
	return nil, diag.ErrConnectionLost
}

func (c *conn) execute(request wire.Request) wire.Result {
	sql := request.SQL
	starts := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(sql, prefix) })
	}
	if code := c.refusal(sql, starts("ROLLBACK", "COMMIT")); code != "" {
		c.aborted = c.inTransaction
		return wire.Result{Err: &pgconn.PgError{Code: code, Message: "refused"}}
	}
	change := effect{sql: sql, transaction: c.transaction}
	switch {
	case starts("BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT", "RELEASE"):
		for command := range strings.SplitSeq(sql, "; ") {
			c.control(command)
		}
		return wire.Result{}
	case starts("SET LOCAL synchronous_commit"):
		c.synchronous = true
		return wire.Result{}
	case sql == "", starts("SET", "LOCK"), starts("SELECT") && !strings.Contains(sql, ".lo_") && !strings.Contains(sql, "emit_message("):
		rows := c.answer(sql)
		return wire.Result{Rows: rows, Count: int64(len(rows))}
	case starts("CREATE TABLE"):
		change.table = tableAfter(sql, "TABLE")
	case starts("TRUNCATE"):
		change.table = tableAfter(sql, "ONLY")
		change.rows = -rowsOf(c.visible(), change.table)
	case starts("DO"):
		change.table = tableAfter(sql[strings.Index(sql, "DELETE"):], "ONLY")
		change.rows = -rowsOf(writtenBy(c.visible(), sql), change.table)
	case request.Copy:
		change.table, change.rows = tableAfter(sql, "COPY"), int64(bytes.Count(request.Data, []byte("\n")))
	case strings.Contains(sql, "INSERT INTO public."):
		change.table, change.rows = tableAfter(sql, "INTO"), 1
	}
	c.pending = append(c.pending, change)
	if strings.HasSuffix(sql, "RELEASE step; SAVEPOINT step") {
		c.control("RELEASE")
		c.control("SAVEPOINT")
	}
	if !c.inTransaction {
		c.control("COMMIT")
	}
	return wire.Result{Count: change.rows}
}

// answer returns the rows of a query.
func (c *conn) answer(sql string) [][]string {
	switch {
	case strings.Contains(sql, "txid_snapshot_xmax"):
		return [][]string{{strconv.Itoa(c.server.transactions + 1)}}
	case strings.Contains(sql, "txid_current"):
		return [][]string{{strconv.Itoa(c.transaction), strconv.Itoa(c.transaction)}}
	case strings.HasPrefix(sql, "SELECT current_user"):
		return [][]string{{"postgres", fmt.Sprint(c.pid)}}
	case sql == "SELECT pg_catalog.pg_backend_pid()":
		return [][]string{{fmt.Sprint(c.pid)}}
	}
	return readCatalog(sql, c.visible())
}

// writtenBy keeps the effects of the transactions that the undo of a split lists.
func writtenBy(effects []effect, undo string) []effect {
	_, list, _ := strings.Cut(undo, "{")
	list, _, _ = strings.Cut(list, "}")
	return slices.DeleteFunc(effects, func(e effect) bool { return !slices.Contains(strings.Split(list, ","), strconv.Itoa(e.transaction)) })
}

func (c *conn) visible() []effect { return slices.Concat(c.server.committed, c.pending) }

func (c *conn) refusal(sql string, endsAbort bool) (code string) {
	switch {
	case c.aborted && !endsAbort:
		return "25P02"
	case c.server.Refuse != nil:
		return c.server.Refuse(sql)
	}
	return ""
}

func (c *conn) control(command string) {
	s, last := c.server, len(c.savepoints)-1
	switch word, rest, _ := strings.Cut(command, " "); {
	case word == "BEGIN":
		s.transactions++
		c.inTransaction, c.transaction = true, s.transactions
	case word == "SAVEPOINT":
		c.savepoints = append(c.savepoints, len(c.pending))
	case word == "RELEASE":
		c.savepoints = c.savepoints[:last]
	case word == "ROLLBACK" && rest != "":
		c.pending, c.aborted = c.pending[:c.savepoints[last]], false
	default:
		if word == "COMMIT" && !c.aborted {
			s.committed = append(s.committed, c.pending...)
			// As in PostgreSQL, a commit that has written nothing flushes nothing.
			if c.synchronous && len(c.pending) > 0 {
				s.durable = len(s.committed)
			}
		}
		c.inTransaction, c.aborted, c.synchronous, c.pending, c.savepoints = false, false, false, nil, nil
	}
}

// StartCopy accepts every COPY. Its data is one exchange, at Finish.
func (c *conn) StartCopy(sql string) (wire.Copy, wire.Result, error) {
	return &copyIn{c, wire.Request{SQL: sql, Copy: true}}, wire.Result{}, nil
}

type copyIn struct {
	conn    *conn
	request wire.Request
}

func (cp *copyIn) Send(data []byte) bool {
	cp.request.Data = append(cp.request.Data, data...)
	return true
}

func (cp *copyIn) Finish() (wire.Result, error) {
	results, err := cp.conn.Exchange([]wire.Request{cp.request})
	if err != nil {
		return wire.Result{}, err
	}
	return results[0], nil
}
