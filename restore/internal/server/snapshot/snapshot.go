// Package snapshot reads a live database as it was at one moment, over several connections.
//
// It only reads, so a standby and a role that may only SELECT will do. Each query gives its locks
// back as it ends, so nobody's DDL waits for more than one table's scan. The price is that a
// table may be rewritten between the snapshot and its turn, which Conn.Rows detects.
package snapshot

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Connect opens one more connection to the database.
type Connect func(context.Context) (*pgconn.PgConn, error)

// Snapshot is some connections that see the same rows.
type Snapshot struct {
	// Conns has at least one.
	Conns []*Conn
	// Encoding is the database's. All text is sent and received in it.
	Encoding sqltext.Encoding
}

// Conn is one of them, for one goroutine.
type Conn struct {
	pg *pgconn.PgConn
	// version is server_version_num.
	version int
}

const (
	beginSQL = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY;"

	// The settings end with the transaction, so that a pooler passes none on. The first few make
	// text as pg_dump does. Without row_security, a policy causes an error where it would hide rows.
	settingsSQL = `SET LOCAL search_path = '';
SELECT set_config(name, value, true) FROM pg_settings JOIN (VALUES
	('client_encoding', current_setting('server_encoding')), ('standard_conforming_strings', 'on'), ('DateStyle', 'ISO'), ('IntervalStyle', 'postgres'),
	('extra_float_digits', '3'), ('bytea_output', 'hex'), ('xmloption', 'content'), ('array_nulls', 'on'), ('quote_all_identifiers', 'off'),
	('row_security', 'off'), ('client_min_messages', 'error'), ('max_parallel_workers_per_gather', '0'), ('jit', 'off'),
	('statement_timeout', '0'), ('idle_in_transaction_session_timeout', '0'), ('transaction_timeout', '0')) wanted(name, value) USING (name);
SAVEPOINT reading`

	// afterEachSQL recovers from an error, and releases locks.
	afterEachSQL = "ROLLBACK TO reading"

	factsSQL = `SELECT current_setting('server_encoding'), current_setting('server_version_num'), pg_backend_pid(), pg_is_in_recovery()`
)

// Take opens up to so many connections. If role is set, they act as that.
func Take(ctx context.Context, connect Connect, role string, jobs int, notify diag.Sink) (*Snapshot, error) {
	var becomeRole string
	if role != "" {
		becomeRole = "SELECT pg_catalog.set_config('role', " + sqltext.ByteLiteral(role) + ", true);"
	}
	// A savepoint rules out exporting.
	leader, err := begin(ctx, connect, beginSQL+becomeRole)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{Conns: []*Conn{leader}}
	id, err := s.lead(ctx)
	if err != nil {
		s.Close()
		return nil, err
	}
	for id != "" && len(s.Conns) < jobs {
		c, err := begin(ctx, connect, beginSQL+"SET TRANSACTION SNAPSHOT "+sqltext.ByteLiteral(id)+";"+becomeRole+settingsSQL)
		if err != nil {
			notify.Info(fmt.Sprintf("going on with %d connections: %v", len(s.Conns), err))
			break
		}
		c.version, s.Conns = leader.version, append(s.Conns, c)
	}
	return s, nil
}

func begin(ctx context.Context, connect Connect, sql string) (*Conn, error) {
	pg, err := connect(ctx)
	if err != nil {
		return nil, err
	}
	c := &Conn{pg: pg}
	if _, err := c.exec(ctx, sql); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// lead prepares the first connection. It returns the id of its snapshot, or "" if no other is to share that.
func (s *Snapshot) lead(ctx context.Context) (id string, err error) {
	leader := s.Conns[0]
	rows, err := leader.exec(ctx, "SET LOCAL search_path = '';"+factsSQL)
	if err != nil {
		return "", err
	}
	facts := rows[0]
	s.Encoding, _ = sqltext.LookupEncoding(facts[0])
	leader.version, _ = strconv.Atoi(facts[1])
	// A pooler may have no second server process, and would keep us waiting for one. An old standby cannot export.
	if facts[2] == fmt.Sprint(leader.pg.PID()) && (facts[3] == "f" || leader.version >= 100000) {
		if rows, err = leader.exec(ctx, "SELECT pg_export_snapshot()"); err != nil {
			return "", err
		}
		id = rows[0][0]
	}
	_, err = leader.exec(ctx, settingsSQL)
	return id, err
}

// closeTimeout keeps an interrupt within a second when the server is unreachable.
const closeTimeout = 300 * time.Millisecond

// Close ends all connections.
func (s *Snapshot) Close() {
	var closing sync.WaitGroup
	for _, c := range s.Conns {
		closing.Go(c.close)
	}
	closing.Wait()
}

func (c *Conn) close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_, _ = c.exec(ctx, "ROLLBACK") // a pooler can then keep its server process
	_ = c.pg.Close(ctx)
	select {
	case <-c.pg.CleanupDone(): // which cancels a query that was interrupted
	case <-ctx.Done():
	}
}
