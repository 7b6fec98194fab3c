package sieve

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// The temporary tables. They last for one load.
const (
	scratchTable = "pgrush_staged"
	matchedTable = "pgrush_matched"
)

// everyColumn as Layout.Values stands for all that the table has.
const everyColumn = math.MaxInt

// scratch is the temporary tables of one load.
type scratch struct {
	session *session.Session
	dialect sqltext.Dialect
	table   sqltext.Name
	filter  selection.RowFilter

	all    []catalog.Column // of the target
	stored []string         // the dumped columns that are not generated
	// skipConflicts says that the dump's own statements have ON CONFLICT DO NOTHING.
	skipConflicts bool

	received, matched int64 // rows
	warnings          wire.Warnings
}

// exchange returns the first refusal as the load's failure.
func (st *scratch) exchange(requests ...wire.Request) ([]wire.Result, error) {
	results, err := st.session.Exchange(requests...)
	for i, result := range results {
		st.warnings.Add(result.Warnings)
		if result.Err != nil {
			return nil, failed{st.session.Failure(result.Err, requests[i].SQL)}
		}
	}
	return results, err
}

func (st *scratch) failure(message, hint string) failed {
	return failed{&diag.Failure{Message: st.dialect.Encoding.ToUTF8(message), Hint: hint}}
}

func (st *scratch) describe() string {
	return `table "` + strings.TrimPrefix(st.table.Schema+"."+st.table.Name, ".") + `"`
}

func (st *scratch) spell(table sqltext.Name) string {
	return st.dialect.Encoding.Qualified(table.Schema, table.Name)
}

func (st *scratch) target() string { return st.spell(st.table) }

// source names the temporary table that has the rows which met the condition.
func (st *scratch) source() string {
	if st.filter.Where != "" {
		return "pg_temp." + matchedTable
	}
	return "pg_temp." + scratchTable
}

// create makes the tables with the target's types, and none of its defaults or constraints.
func (st *scratch) create(layout stmt.Layout) error {
	results, err := st.exchange(wire.Request{KeepRows: true, SQL: catalog.ColumnsQuery(st.dialect.Literal(st.target()))})
	if err != nil {
		return err
	}
	st.all = catalog.ParseColumns(results[0].Rows)
	var names, generated []string
	for _, column := range st.all {
		names = append(names, column.Name)
		if column.Generated != "" {
			generated = append(generated, column.Name)
		}
	}
	isGenerated := func(column string) bool { return slices.Contains(generated, column) }
	dumped := layout.Columns
	switch {
	case len(dumped) > 0:
	case layout.Values == everyColumn:
		dumped = slices.DeleteFunc(names, isGenerated)
	default:
		dumped = names[:min(layout.Values, len(names))]
	}
	// An INSERT has DEFAULT in the place of a generated column.
	st.stored = slices.DeleteFunc(slices.Clone(dumped), isGenerated)
	sql := "CREATE TEMPORARY TABLE " + scratchTable + " AS SELECT " + st.list(dumped) + " FROM ONLY " + st.target() + " WITH NO DATA"
	if st.filter.Where != "" {
		sql += "; CREATE TEMPORARY TABLE " + matchedTable + " AS SELECT " + st.list(st.stored) + " FROM pg_temp." + scratchTable + " WITH NO DATA"
	}
	_, err = st.exchange(wire.Request{SQL: sql})
	return err
}

func (st *scratch) list(columns []string) string {
	quoted := make([]string, len(columns))
	for i, column := range columns {
		quoted[i] = st.dialect.Encoding.Ident(column)
	}
	return strings.Join(quoted, ", ")
}

// setting is a parameter, and its value as SET takes it.
type setting struct{ name, value string }

// underSettings runs one statement, and leaves the parameters as it found them.
func (st *scratch) underSettings(sql string, settings ...setting) (wire.Result, error) {
	var shows, sets, resets []wire.Request
	for _, s := range settings {
		shows = append(shows, wire.Request{SQL: "SHOW " + s.name, KeepRows: true})
		sets = append(sets, wire.Request{SQL: "SET LOCAL " + s.name + " TO " + s.value})
	}
	results, err := st.exchange(slices.Concat(shows, sets, []wire.Request{{SQL: sql}})...)
	if err != nil {
		return wire.Result{}, err
	}
	for i, s := range settings {
		resets = append(resets, wire.Request{SQL: "SELECT pg_catalog.set_config('" + s.name + "', " + st.dialect.Literal(results[i].Rows[0][0]) + ", true)"})
	}
	_, err = st.exchange(resets...)
	return results[len(results)-1], err
}

// sift applies the condition to what is received. It runs under the user's usual
// search path: the dump's empty one would hide an extension's operators.
func (st *scratch) sift() error {
	if st.filter.Where == "" {
		st.matched = st.received
		return nil
	}
	rows := "(SELECT " + st.list(st.stored) + " FROM pg_temp." + scratchTable + ") AS " + st.dialect.Encoding.Ident(cmp.Or(st.filter.Alias, st.table.Name))
	result, err := st.underSettings("INSERT INTO "+st.source()+" SELECT * FROM "+rows+" WHERE (\n"+st.filter.Where+"\n)", setting{"search_path", "DEFAULT"})
	if err != nil {
		return err
	}
	st.matched += result.Count
	_, err = st.exchange(wire.Request{SQL: "TRUNCATE pg_temp." + scratchTable})
	return err
}

// insert copies the rows that are left into the target, and counts those that it stored.
func (st *scratch) insert(skipConflicts bool) (stored int64, err error) {
	columns, sql := st.list(st.stored), "INSERT INTO "+st.target()
	if columns != "" {
		sql += " (" + columns + ")"
	}
	if slices.ContainsFunc(st.all, func(c catalog.Column) bool { return c.Identity }) {
		sql += " OVERRIDING SYSTEM VALUE"
	}
	sql += " SELECT " + columns + " FROM " + st.source()
	if skipConflicts {
		sql += " ON CONFLICT DO NOTHING"
	}
	results, err := st.exchange(wire.Request{SQL: sql})
	if err != nil {
		return 0, err
	}
	return results[0].Count, nil
}

// finish removes the temporary tables.
func (st *scratch) finish(checkDeferred bool) error {
	requests := []wire.Request{{SQL: "DROP TABLE pg_temp." + scratchTable}}
	if st.filter.Where != "" {
		requests[0].SQL += ", " + st.source()
	}
	if checkDeferred {
		requests = append(requests, wire.Request{SQL: task.CheckDeferred})
	}
	_, err := st.exchange(requests...)
	return err
}
