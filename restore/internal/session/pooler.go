package session

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/pgrush/pgrush/restore/internal/wire"
)

const (
	// probeRounds makes it all but impossible that other clients hide the sharing in every round.
	probeRounds = 10
	// probeDial bounds the second connection's login, and probeWait its wait for a server process.
	probeDial = 10 * time.Second
	probeWait = time.Second
)

const backendSQL = "SELECT pg_catalog.pg_backend_pid()"

func backendOf(conn Conn) (uint32, error) {
	results, err := conn.Exchange([]wire.Request{{SQL: backendSQL, KeepRows: true}})
	if err != nil {
		return 0, err
	}
	if results[0].Err != nil {
		return 0, fmt.Errorf("could not tell whether a pooler is in between: %w", results[0].Err)
	}
	pid, err := strconv.ParseUint(results[0].Rows[0][0], 10, 32)
	return uint32(pid), err
}

// poolsTransactions reports whether the connection gets a server process only
// for the length of each transaction. It changes nothing on the server.
//
// A direct connection or a plain proxy names the real process at login. Any
// pooler makes up a number, so then a second client finds out which kind it is.
// In doubt the answer is yes, which only costs features.
func poolsTransactions(ctx context.Context, conn Conn, dial func(context.Context) (Conn, error)) (bool, error) {
	own, err := backendOf(conn)
	if err != nil || own == conn.PID() {
		return false, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	slowLogin := time.AfterFunc(probeDial, cancel)
	other, err := dial(ctx)
	slowLogin.Stop()
	if err != nil {
		return true, nil
	}
	defer other.Close()
	for range probeRounds {
		answer := make(chan uint32, 1)
		go func() {
			pid, err := backendOf(other)
			if err != nil {
				pid = own
			}
			answer <- pid
		}()
		select {
		case pid := <-answer:
			moved, err := movesFrom(conn, own)
			if pid == own || moved || err != nil {
				return true, err
			}
		case <-time.After(probeWait):
			// The pool is full. If we are served ahead of a client that waits, we keep our process.
			moved, err := movesFrom(conn, own)
			servedAhead := len(answer) == 0
			cancel()
			<-answer
			return moved || !servedAhead, err
		}
	}
	return false, nil
}

// movesFrom asks twice, since a pool that takes turns could otherwise keep step with two clients.
func movesFrom(conn Conn, pid uint32) (bool, error) {
	for range 2 {
		if now, err := backendOf(conn); now != pid {
			return true, err
		}
	}
	return false, nil
}
