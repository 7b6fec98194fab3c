package plain

import (
	"bytes"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// The bounds of what one entry keeps in Within.
const (
	maxQueries   = 100 // a script may load its rows through calls
	maxLoads     = 10000
	maxLoadBytes = 4096
)

// Drops reports whether the entry removes an object or rows, or overwrites any. That is known
// before its data is read, except for an upsert behind other INSERTs.
func (e *Entry) Drops() bool { return e.drops }

// noteDrops judges an entry by its statements.
func (r *Reader) noteDrops(e *Entry) {
	e.drops = e.Origin == Drop
	for _, st := range e.Text.Statements {
		e.drops = r.dropFinder.Drops(r.session.dialect, st.SQL) || e.drops || e.Origin == Unheaded && stmt.Overwrites(r.session.dialect, st.SQL)
	}
}

// overwrites parses only those INSERTs that may have ON CONFLICT DO UPDATE.
func (r *Reader) overwrites(e *psql.Element) bool {
	if e.Is("INSERT") && !r.session.dialect.Mentions(e.Text, "UPDATE") {
		return false
	}
	return stmt.Overwrites(r.session.dialect, e.String())
}

// startInserts makes one entry of a run of INSERTs that no header accounts for, and notes what
// they do as they pass. Stored ledgers hold the numbers of entries, so nothing else may end the run.
func (r *Reader) startInserts(text *psql.Text, first *psql.Element) {
	entry := r.emitUnheaded(text)
	note := func(e *psql.Element) bool {
		if !isSimpleInsert(e) {
			return false
		}
		if !entry.drops && r.overwrites(e) {
			entry.drops = true
		}
		if text.SessionCall == nil && stmt.CallsSessionFunction(r.session.dialect, e.Text) {
			text.SessionCall = &psql.Statement{SQL: e.String(), Line: e.Line}
		}
		return true
	}
	note(first)
	r.startData(entry, first, psql.Statements, note)
}

// startVerbatim makes an entry of SQL that is sent as it is written, from a statement on.
// A drop starts an entry, and so does the first statement that overwrites something,
// so that the script can be checked before it is sent.
func (r *Reader) startVerbatim(text *psql.Text, first *psql.Element, sql string) {
	drops := r.dropFinder.Drops(r.session.dialect, sql)
	if (drops || r.mayBeImplied(sql)) && !first.HasRows && r.unheaded <= maxUnheaded {
		if !drops { // it needs its session only if the options keep what came before
			text.Class = stmt.Classify(r.session.dialect, sql)
		}
		r.add(&Entry{Text: text}, first, sql, psql.Defines)
		r.emitUnheaded(text)
		return
	}
	entry := r.emitUnheaded(text)
	entry.drops = drops || r.overwrites(first)
	start, queries := first.Start, 0
	r.startData(entry, first, psql.AnySQL, func(e *psql.Element) bool {
		if !entry.drops && r.overwrites(e) {
			return false
		}
		if e.Is("INSERT") || e.Is("UPDATE") || r.isIdleSetting(e) {
			return true
		}
		sql := e.String()
		startsEntry := r.dropFinder.Drops(r.session.dialect, sql) && !drops || r.dumpedWithoutHeader(sql) != nil || r.mayBeImplied(sql)
		if startsEntry && e.Start != start {
			return false
		}
		isQuery := slices.ContainsFunc([]string{"SELECT", "CALL", "WITH", "EXECUTE", "DELETE", "MERGE"}, e.Is)
		if isQuery {
			queries++
		}
		if !isQuery || queries <= maxQueries {
			entry.Within = append(entry.Within, psql.Statement{SQL: sql, Line: e.Line, Settings: text.Data.Settings})
		}
		return true
	})
}

// isIdleSetting reports whether a statement changes a parameter that no check goes by.
func (r *Reader) isIdleSetting(e *psql.Element) bool {
	if !e.Is("SET") && !e.Is("RESET") {
		return false
	}
	name := stmt.ParameterOf(r.session.dialect, e.String())
	return !slices.Contains([]string{"", stmt.SearchPath, stmt.Role, stmt.SessionUser}, name)
}

// noteLoads keeps the start of each kind of INSERT in an entry's data, as that passes a test.
func (r *Reader) noteLoads(entry *Entry, continues func(*psql.Element) bool) func(*psql.Element) bool {
	if continues == nil {
		return nil
	}
	var latest []byte
	known := map[string]bool{}
	return func(e *psql.Element) bool {
		if !continues(e) {
			return false
		}
		if !e.Is("INSERT") || latest != nil && bytes.HasPrefix(e.Text, latest) || len(known) == maxLoads {
			return true
		}
		sql := string(e.Text[:min(len(e.Text), maxLoadBytes)])
		if load, ok := stmt.ParseLoad(r.session.dialect, sql); ok {
			latest = append(latest[:0], sql[:min(load.End+1, len(sql))]...)
			if !known[string(latest)] {
				known[string(latest)] = true
				entry.Within = append(entry.Within, psql.Statement{SQL: strings.Clone(sql[:load.End]), Line: e.Line, Settings: entry.Text.Data.Settings})
			}
		}
		return true
	}
}
