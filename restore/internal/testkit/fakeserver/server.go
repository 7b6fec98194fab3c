// Package fakeserver stands in for PostgreSQL in unit tests. It knows
// transactions, savepoints, row counts and the ledger, and takes any other
// statement on trust. It can refuse chosen statements, and fail the nth exchange.
package fakeserver

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Fault is a way for an exchange to fail.
type Fault int

// The faults. After each, the connection is gone.
const (
	RequestLost Fault = iota
	HalfLost          // the server gets only the first half of the requests
	AnswerLost
	// Crash also ends every other connection, and loses the asynchronous commits.
	Crash
	Faults // how many there are
)

// Server holds one database. Set its fields before the first Dial.
type Server struct {
	// FailAt is the exchange that meets Fault, counted from 1 over all connections.
	FailAt int
	Fault  Fault
	// Refuse returns the SQLSTATE with which a statement fails, or "".
	Refuse func(sql string) string

	mu           sync.Mutex
	committed    []effect
	durable      int // how many of the committed effects survive a crash
	crashes      int
	exchanges    int
	dialed       int
	transactions int
	received     []string
}

// effect is a statement that changed something.
type effect struct {
	sql         string
	table       sqltext.Name // that it created, filled or emptied
	rows        int64
	transaction int
}

// Dial is a session.Dial.
func (s *Server) Dial(ctx context.Context, _ string) (session.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dialed++
	return &conn{server: s, ctx: ctx, pid: uint32(s.dialed), crashesSeen: s.crashes}, nil
}

// Failed reports whether the run came as far as the fault.
func (s *Server) Failed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.exchanges >= s.FailAt
}

// Received returns every statement so far, from all connections.
func (s *Server) Received() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.received)
}

// Committed counts the committed statements that contain text.
func (s *Server) Committed(text string) (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.committed {
		if strings.Contains(e.sql, text) {
			count++
		}
	}
	return count
}

// Durable reports whether a crash would lose nothing.
func (s *Server) Durable() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.durable == len(s.committed)
}

// Rows counts the committed rows of a table in the schema public.
func (s *Server) Rows(table string) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return rowsOf(s.committed, sqltext.Name{Schema: "public", Name: table})
}

func rowsOf(effects []effect, table sqltext.Name) (rows int64) {
	for _, e := range effects {
		if e.table == table {
			rows += e.rows
		}
	}
	return rows
}

var settings = [][]string{
	{"server_version_num", "180000", ""}, {"max_connections", "100", ""}, {"max_locks_per_transaction", "64", ""},
	{"max_worker_processes", "16", ""}, {"synchronous_commit", "on", ""}, {"search_path", "", ""}, {"default_tablespace", "", ""},
}

// readCatalog returns the rows of a query, given what its transaction can see.
func readCatalog(sql string, visible []effect) (rows [][]string) {
	has := func(text string) bool { return strings.Contains(sql, text) }
	switch {
	case has("pg_settings"):
		return settings
	case has("datistemplate"):
		return [][]string{{"1", truth(len(readLedger(sql, visible)) > 0), "t", "f"}}
	case has("relhasindex"):
	case has("pg_default_acl") && len(readLedger(sql, visible)) > 0:
		return [][]string{{"ledger", "", ""}}
	case has("max(pid)"):
		return [][]string{{""}}
	case has("pgrush_ledger"):
		return readLedger(sql, visible)
	case has("c.relrowsecurity"):
		for i, e := range visible {
			if strings.HasPrefix(e.sql, "CREATE TABLE") {
				rows = append(rows, []string{fmt.Sprint(i), e.table.Schema, e.table.Name, "r", "f", "f", "t"})
			}
		}
	case strings.HasPrefix(sql, "SELECT 1 FROM ONLY") && rowsOf(visible, tableAfter(sql, "ONLY")) > 0:
		return [][]string{{"1"}}
	case has("is_superuser"):
		return [][]string{{"f", "f", "f", "t"}}
	case strings.HasPrefix(sql, "SELECT EXISTS"):
		return [][]string{{"f"}}
	case has("pg_try_advisory_lock"):
		return [][]string{{"t", "postgres"}}
	case has("pg_logical_emit_message', 'lo_create"):
		return [][]string{{}}
	case sql == "SELECT current_user", has("SELECT rolname FROM"):
		return [][]string{{"postgres"}}
	}
	return rows
}

func truth(b bool) string { return strconv.FormatBool(b)[:1] }

var dialect = sqltext.Dialect{StandardStrings: true}

func tableAfter(sql, word string) sqltext.Name {
	scanner := dialect.Scan(sql)
	scanner.Seek(word)
	name, _ := scanner.Name("public")
	return name
}

var (
	runRow     = regexp.MustCompile(`run VALUES \((\d+), '(\w+)', '(\w+)'\)`)
	stepRow    = regexp.MustCompile(`\('([a-z0-9 ]+)', (\d+), (\d+), (t|f)\w+, (?:pg_catalog.decode\()?'(\w*)'`)
	deletedRow = regexp.MustCompile(`step WHERE kind = '([a-z0-9 ]+)' AND dump_id = (\d+)`)
)

func readLedger(sql string, visible []effect) [][]string {
	var run []string
	var steps [][]string
	for _, e := range visible {
		if strings.HasPrefix(e.sql, "DROP SCHEMA pgrush_ledger") {
			run, steps = nil, nil
		}
		if row := runRow.FindStringSubmatch(e.sql); row != nil {
			run = row[1:]
		}
		for _, row := range stepRow.FindAllStringSubmatch(e.sql, -1) {
			steps = append(slices.DeleteFunc(steps, func(old []string) bool { return slices.Equal(old[:2], row[1:3]) }), row[1:])
		}
		if key := deletedRow.FindStringSubmatch(e.sql); key != nil {
			steps = slices.DeleteFunc(steps, func(row []string) bool { return slices.Equal(row[:2], key[1:]) })
		}
	}
	switch {
	case run == nil:
		return nil
	case strings.HasPrefix(sql, "SELECT kind"):
		return steps
	case strings.HasPrefix(sql, "SELECT archive"):
		return [][]string{{run[1], run[2], "t"}}
	}
	return [][]string{run[:1]}
}
