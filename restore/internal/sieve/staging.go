package sieve

import (
	"math"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/objects"
	"github.com/pgrush/pgrush/restore/internal/selection"
	"github.com/pgrush/pgrush/restore/internal/session"
	"github.com/pgrush/pgrush/restore/internal/sqltext"
	"github.com/pgrush/pgrush/restore/internal/wire"
)

// The temporary tables. They last for one load.
const (
	stagedTable  = "pgrush_staged"
	matchedTable = "pgrush_matched"
)

// everyColumn as Layout.Values stands for all that the table has.
const everyColumn = math.MaxInt

// staging is the temporary tables of one load.
type staging struct {
	session *session.Session
	dialect sqltext.Dialect
	table   sqltext.Name
	filter  selection.RowFilter

	columns     string // those that are stored
	searchPath  string
	hasIdentity bool

	staged, matched int64 // rows
}

// exchange returns the first refusal as the load's failure.
func (st *staging) exchange(requests ...wire.Request) ([]wire.Result, error) {
	results, err := st.session.Exchange(requests...)
	for i, result := range results {
		if result.Err != nil {
			return nil, failed{st.session.Failure(result.Err, requests[i].SQL)}
		}
	}
	return results, err
}

func (st *staging) target() string {
	return st.dialect.Encoding.Qualified(st.table.Schema, st.table.Name)
}

// create makes the tables with the target's types, and none of its defaults or constraints.
func (st *staging) create(layout objects.Layout) error {
	// Older servers lack the two columns that are read through JSON.
	results, err := st.exchange(wire.Request{KeepRows: true, SQL: `SELECT attname, j ->> 'attgenerated', j ->> 'attidentity'
FROM pg_catalog.pg_attribute a, pg_catalog.to_jsonb(a) j
WHERE attrelid = ` + st.dialect.Literal(st.target()) + `::pg_catalog.regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum`},
		wire.Request{KeepRows: true, SQL: "SHOW search_path"})
	if err != nil {
		return err
	}
	st.searchPath = results[1].Rows[0][0]
	var all, generated []string
	for _, row := range results[0].Rows {
		all, st.hasIdentity = append(all, row[0]), st.hasIdentity || row[2] != ""
		if row[1] != "" {
			generated = append(generated, row[0])
		}
	}
	isGenerated := func(column string) bool { return slices.Contains(generated, column) }
	dumped := layout.Columns
	switch {
	case len(dumped) > 0:
	case layout.Values == everyColumn:
		dumped = slices.DeleteFunc(all, isGenerated)
	default:
		dumped = all[:min(layout.Values, len(all))]
	}
	// An INSERT has DEFAULT in the place of a generated column.
	st.columns = st.list(slices.DeleteFunc(slices.Clone(dumped), isGenerated))
	sql := "CREATE TEMPORARY TABLE " + stagedTable + " AS SELECT " + st.list(dumped) + " FROM ONLY " + st.target() + " WITH NO DATA"
	if st.filter.Where != "" {
		sql += "; CREATE TEMPORARY TABLE " + matchedTable + " AS SELECT " + st.columns + " FROM pg_temp." + stagedTable + " WITH NO DATA"
	}
	_, err = st.exchange(wire.Request{SQL: sql})
	return err
}

func (st *staging) list(columns []string) string {
	quoted := make([]string, len(columns))
	for i, column := range columns {
		quoted[i] = st.dialect.Encoding.Ident(column)
	}
	return strings.Join(quoted, ", ")
}

// sift applies the condition to what is staged. It runs under the user's usual
// search path: the dump's empty one would hide an extension's operators.
func (st *staging) sift() error {
	if st.filter.Where == "" {
		st.matched = st.staged
		return nil
	}
	rows := "(SELECT " + st.columns + " FROM pg_temp." + stagedTable + ") AS " + st.dialect.Encoding.Ident(st.table.Name)
	results, err := st.exchange(
		wire.Request{SQL: "SET LOCAL search_path TO DEFAULT"},
		wire.Request{SQL: "INSERT INTO pg_temp." + matchedTable + " SELECT * FROM " + rows + " WHERE (\n" + st.filter.Where + "\n)"},
		wire.Request{SQL: "SELECT pg_catalog.set_config('search_path', " + st.dialect.Literal(st.searchPath) + ", true); TRUNCATE pg_temp." + stagedTable},
	)
	if err == nil {
		st.matched += results[1].Count
	}
	return err
}

// store moves the rows into the target, and removes the temporary tables.
func (st *staging) store(checkDeferred bool) (stored int64, err error) {
	source, drop := "pg_temp."+stagedTable, "DROP TABLE pg_temp."+stagedTable
	if st.filter.Where != "" {
		source = "pg_temp." + matchedTable
		drop += ", " + source
	}
	insert := "INSERT INTO " + st.target()
	if st.columns != "" {
		insert += " (" + st.columns + ")"
	}
	if st.hasIdentity {
		insert += " OVERRIDING SYSTEM VALUE"
	}
	insert += " SELECT " + st.columns + " FROM " + source
	if st.filter.SkipConflicts {
		insert += " ON CONFLICT DO NOTHING"
	}
	requests := []wire.Request{{SQL: insert}, {SQL: drop}}
	if checkDeferred {
		requests = append(requests, wire.Request{SQL: session.CheckDeferred})
	}
	results, err := st.exchange(requests...)
	if err != nil {
		return 0, err
	}
	return results[0].Count, nil
}
