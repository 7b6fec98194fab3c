package session

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// A direct connection or a plain proxy names the real server process at login.
// Any pooler makes up a number, and its processes count as shared unless it shows
// that it keeps one for a client until that client leaves. That two clients get two
// processes shows nothing: they may have reached two poolers behind one address.
// So a second client looks for one of two proofs:
//
//   - Its process lies idle while it stays, and is reset or ended when it leaves.
//   - The pool is full. It waits while we stay, and gets our process when we leave.

const (
	// proofsNeeded makes it all but impossible that other clients' resets pass for the pooler's.
	proofsNeeded = 3
	// probeRounds allows for other clients that take a process over before its reset has been seen.
	probeRounds = 10
	// probeDial bounds the second connection's login, and probeWait each wait for the pooler to act.
	probeDial = 10 * time.Second
	probeWait = time.Second
	// probePause gives a pooler that resets after every transaction the time to show it.
	probePause = 20 * time.Millisecond
)

const backendSQL = "SELECT pg_catalog.pg_backend_pid()"

func ask(conn Conn, sql string) ([]string, error) {
	results, err := conn.Exchange([]wire.Request{{SQL: sql, KeepRows: true}})
	if err != nil {
		return nil, err
	}
	if results[0].Err != nil {
		return nil, fmt.Errorf("could not tell whether a pooler is in between: %w", results[0].Err)
	}
	return results[0].Rows[0], nil
}

func backendOf(conn Conn) (string, error) {
	row, err := ask(conn, backendSQL)
	if err != nil {
		return "", err
	}
	return row[0], nil
}

// poolProbe finds out what is behind a connection. It changes nothing on the server.
type poolProbe struct {
	// conn may be replaced by a new connection.
	conn Conn
	dial func(context.Context) (Conn, error)

	own     string // the process that conn first had
	relayed bool   // the login named another
}

type evidence uint8

const (
	mayBeShared evidence = iota
	inconclusive
	resetOnLeaving
	handedOver
)

// sharesProcesses is true in any doubt, which only costs features.
func (p *poolProbe) sharesProcesses(ctx context.Context) (shared bool, err error) {
	p.own, err = backendOf(p.conn)
	if err != nil || p.own == strconv.FormatUint(uint64(p.conn.PID()), 10) {
		return false, err
	}
	p.relayed = true
	resets := 0
	for range probeRounds {
		switch found, err := p.round(ctx); {
		case err != nil || found == mayBeShared:
			return true, err
		case found == handedOver:
			return false, nil
		case found == resetOnLeaving:
			resets++
		}
		if resets == proofsNeeded {
			return false, nil
		}
	}
	return true, nil
}

// visitor is the second client. Its first query may wait for a server process.
type visitor struct {
	Conn
	cancel   context.CancelFunc
	answered chan struct{}
	backend  string // once answered is closed; empty after an error
}

func (p *poolProbe) visit(ctx context.Context) (*visitor, error) {
	ctx, cancel := context.WithCancel(ctx)
	slowLogin := time.AfterFunc(probeDial, cancel)
	conn, err := p.dial(ctx)
	slowLogin.Stop()
	if err != nil {
		cancel()
		return nil, err
	}
	v := &visitor{Conn: conn, cancel: cancel, answered: make(chan struct{})}
	go func() {
		defer close(v.answered)
		v.backend, _ = backendOf(conn) // a failure proves nothing, which is the verdict
	}()
	return v, nil
}

func (v *visitor) isServed(within time.Duration) bool {
	select {
	case <-v.answered:
	case <-time.After(within):
	}
	select {
	case <-v.answered:
		return true
	default:
		return false
	}
}

func (v *visitor) Close() {
	if !v.isServed(0) {
		v.cancel()
		<-v.answered
	}
	v.Conn.Close()
	v.cancel()
}

func (p *poolProbe) round(ctx context.Context) (evidence, error) {
	v, err := p.visit(ctx)
	if err != nil {
		return mayBeShared, nil
	}
	if !v.isServed(probeWait) {
		return p.handOver(ctx, v)
	}
	leftAlone := v.backend != "" && v.backend != p.own
	if leftAlone {
		time.Sleep(probePause)
		var query string
		query, leftAlone, err = p.lastQueryOf(v.backend)
		leftAlone = leftAlone && query == backendSQL
	}
	v.Close()
	if !leftAlone {
		return mayBeShared, err
	}
	return p.awaitReset(v.backend)
}

// resetQueries are what poolers send to clear a process for its next client.
var resetQueries = [][]string{{"DISCARD", "ALL"}, {"RESET", "ALL"}}

func (p *poolProbe) awaitReset(backend string) (evidence, error) {
	for deadline := time.Now().Add(probeWait); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		query, stayed, err := p.lastQueryOf(backend)
		switch {
		case !stayed:
			return mayBeShared, err
		case query == "" || stmt.HasPhrase(sqltext.Dialect{}, query, resetQueries...):
			return resetOnLeaving, nil
		case query != backendSQL:
			return inconclusive, nil
		}
	}
	return mayBeShared, nil
}

// lastQueryOf returns "" for a process that has ended, and tells whether we still have ours.
func (p *poolProbe) lastQueryOf(backend string) (query string, stayed bool, err error) {
	row, err := ask(p.conn, backendSQL+", (SELECT query FROM pg_catalog.pg_stat_activity WHERE pid = "+backend+")")
	if err != nil {
		if IsServerError(err) {
			err = nil // the role may not look, so there is no proof
		}
		return "", false, err
	}
	return row[1], row[0] == p.own, nil
}

// handOver leaves the pool while the visitor waits, and goes on as the visitor if that gets our process.
func (p *poolProbe) handOver(ctx context.Context, v *visitor) (evidence, error) {
	now, err := backendOf(p.conn)
	if now != p.own || v.isServed(probePause) {
		v.Close()
		return mayBeShared, err
	}
	p.conn.Close()
	if v.isServed(probeWait) && v.backend == p.own {
		p.conn = v
		return handedOver, nil
	}
	v.Close()
	conn, err := p.dial(ctx)
	if err != nil {
		return mayBeShared, &DialError{err}
	}
	p.conn = conn
	return mayBeShared, nil
}
