package session

import (
	"fmt"

	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
)

// asynchronous is the synchronous_commit under which a commit does not wait for the disk.
const asynchronous = "off"

// canFlushSQL returns a row if the user may run one of the walWriters.
const canFlushSQL = `SELECT FROM pg_catalog.pg_proc WHERE oid < 16384 AND proname IN ('pg_logical_emit_message', 'lo_create', 'lo_unlink')
HAVING pg_catalog.bool_and(pg_catalog.has_function_privilege(oid, 'EXECUTE')) FILTER (WHERE proname = 'pg_logical_emit_message')
	OR pg_catalog.bool_and(pg_catalog.has_function_privilege(oid, 'EXECUTE')) FILTER (WHERE proname <> 'pg_logical_emit_message')`

// chooseCommit lets commits go without waiting only if MakeDurable can vouch
// for them later. A pooler hides a crash between two transactions, and settings
// whose source is unknown may hold the user's own choice.
func chooseCommit(server *catalog.Server, pooled, canFlush bool) string {
	if canFlush && !pooled && server.SourcesKnown && !server.CommitPinned {
		return asynchronous
	}
	return server.DurableCommit()
}

// CommitDurably runs work in a transaction of its own, as the first user, and
// waits until the server has flushed it and with it every commit before. That
// proves the earlier ones only on a connection that is older than they are: a
// crash in between would have ended it.
func (s *Session) CommitDurably(work func() error) error {
	s.Begin()
	s.SendWithNext("SET LOCAL synchronous_commit = " + s.Server().DurableCommit())
	s.BecomeFirstUser()
	if err := work(); err != nil {
		return err
	}
	return s.Commit()
}

// walWriters are harmless ways to write WAL, since a commit that has written nothing flushes nothing.
var walWriters = []string{
	"SELECT pg_catalog.pg_logical_emit_message(true, 'pgrush', ''::pg_catalog.text)",
	"SELECT pg_catalog.lo_unlink(pg_catalog.lo_create(0))",
}

// MakeDurable is CommitDurably with no work.
func (s *Session) MakeDurable() error {
	return s.CommitDurably(func() error {
		var denied error
		for _, sql := range walWriters {
			results, err := s.Try(wire.Request{SQL: sql})
			if err != nil || results[0].Err == nil {
				return err
			}
			denied = results[0].Err
		}
		if s.target.commit != asynchronous {
			return nil
		}
		return fmt.Errorf("could not make the restore durable: %w; run CHECKPOINT, or restore with PGOPTIONS='-c synchronous_commit=on'", denied)
	})
}
