package hook

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
)

// changes is what the last file may have changed. The locks that it holds before
// each commit tell, on any server and whatever functions and triggers it sets off.
type changes struct {
	// written holds the OIDs of the relations that it has locked for writing. False stands for one that has only gained rows.
	written map[string]bool
	// unseen says that some of its commits went unobserved, so anything may have changed.
	unseen bool
	before outline
}

// outline is what can change the result of a query without a lock on the relations that it names.
type outline struct {
	inheritance catalog.Rows      // child and parent
	functions   map[string]string // from an OID to a digest of the body
}

const (
	// locksSQL first runs the deferred triggers, as the commit that follows would.
	locksSQL = `SET CONSTRAINTS ALL IMMEDIATE; SELECT relation, mode <> 'RowExclusiveLock' OR pg_catalog.current_setting('track_counts') = 'off'
	OR pg_catalog.pg_stat_get_xact_tuples_updated(relation) + pg_catalog.pg_stat_get_xact_tuples_deleted(relation) > 0 FROM pg_catalog.pg_locks
WHERE locktype = 'relation' AND pid = pg_catalog.pg_backend_pid() AND mode IN ('RowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock')`

	functionsSQL = `SELECT p.oid, md5(concat(prosrc, to_jsonb(p) ->> 'prosqlbody')) FROM pg_proc p
WHERE p.oid >= 16384 AND EXISTS (SELECT FROM pg_class WHERE relkind = 'm')`
)

func readOutline(s *session.Session) (outline, error) {
	answers, err := s.Inspect("SELECT inhrelid, inhparent FROM pg_inherits", functionsSQL)
	if err != nil {
		return outline{}, err
	}
	o := outline{inheritance: answers[0], functions: map[string]string{}}
	for _, row := range answers[1] {
		o.functions[row[0]] = row[1]
	}
	return o, nil
}

// watch returns the steps with a look at the locks ahead of each commit. A statement
// that would commit by itself gets a transaction for that, where it can be in one.
func (c *changes) watch(steps []statement, inOuter bool) []statement {
	look := func(line int64) statement {
		return statement{request: wire.Request{SQL: locksSQL, KeepRows: true}, line: line}
	}
	if inOuter {
		return append(slices.Clone(steps), look(0))
	}
	var watched []statement
	inTransaction := false
	for _, st := range steps {
		switch {
		case st.commits && inTransaction:
			watched = append(watched, look(st.line), st)
		case inTransaction || st.line == 0 || st.request.SQL == "" || st.standsAlone:
			c.unseen = c.unseen || st.hidesCommits && !inTransaction
			watched = append(watched, st)
		default:
			commit := own("COMMIT")
			commit.line = st.line
			watched = append(watched, own("BEGIN"), st, look(st.line), commit)
		}
		inTransaction = st.begins || inTransaction && !st.ends
	}
	return watched
}

// redefinesFunctions reports whether a function that existed before the file has another body.
func (c *changes) redefinesFunctions(after outline) bool {
	for oid, body := range c.before.functions {
		if now, exists := after.functions[oid]; exists && now != body {
			return true
		}
	}
	return false
}

// bereftParents returns the tables that have lost a child. Dropping one does not lock its parent.
func (c *changes) bereftParents(after outline) map[string]bool {
	kept, bereft := map[[2]string]bool{}, map[string]bool{}
	for _, row := range after.inheritance {
		kept[[2]string(row)] = true
	}
	for _, row := range c.before.inheritance {
		if !kept[[2]string(row)] {
			bereft[row[1]] = true
		}
	}
	return bereft
}
