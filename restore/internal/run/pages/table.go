package pages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/internal/page/heap"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Table is an empty table whose pages can be written.
type Table struct {
	writer  *Writer
	session *session.Session
	step    *graph.Step
	server  *server
	layout  heap.Table
	columns []column
	listed  []string // the columns of the COPY statement

	path, toastPath, toastIndex string
	// checks are counts of the rows that break a constraint. One may also raise an error.
	checks []string
}

var (
	tableSQL = `SELECT pg_relation_filepath(c.oid), reltoastrelid, pg_relation_filepath(reltoastrelid),
	(SELECT indexrelid::regclass FROM pg_index WHERE indrelid = reltoastrelid), ` + optionSQL("fillfactor") + `, ` + optionSQL("toast_tuple_target") + `,
	relpersistence = 'p', pg_table_size(c.oid) <= 8192 AND pg_relation_size(c.oid) = 0 AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid)
FROM pg_class c WHERE c.oid = `
	checksSQL = `SELECT pg_get_expr(conbin, conrelid) FROM pg_constraint WHERE conrelid = %[1]s AND contype = 'c'
UNION ALL SELECT bound FROM pg_get_partition_constraintdef(%[1]s) bound WHERE bound IS NOT NULL`
)

// whyNotRows returns what a plan alone says against writing a load's pages, or "".
func whyNotRows(plan graph.LoadPlan) string {
	switch {
	case plan.Sifted:
		return "its rows pass through a temporary table"
	case plan.Format != graph.CopyText:
		return reasonInserts
	case !plan.MayFreeze || !plan.Inert:
		return plan.Reason
	}
	return ""
}

// OpenTable returns nil if the load is left to the server.
func (w *Writer) OpenTable(s *session.Session, step *graph.Step) (*Table, error) {
	t := &Table{writer: w, session: s, step: step}
	err := t.inspect()
	if err == nil {
		return t, nil
	}
	_, err = w.settle(s, step.Item, err)
	return nil, err
}

func (t *Table) inspect() error {
	if reason := whyNotRows(t.step.Load); reason != "" {
		return doubt(reason)
	}
	oid := t.step.Table.OID
	server, answers, err := inspect(t.session, append(columnQueries(oid), tableSQL+oid, fmt.Sprintf(checksSQL, oid))...)
	if err != nil {
		return err
	}
	row := answers[3][0]
	switch {
	case t.step.UnderEventTriggers && row[2] != "" && server.Major >= 17:
		return doubt("an event trigger would see its TOAST index being rebuilt")
	case row[6] != "t":
		return doubt(reasonUnlogged)
	case row[7] != "t":
		return doubt("it has rows or an index already")
	}
	t.server, t.columns, t.path, t.toastPath, t.toastIndex = server, columnsOf(answers), row[0], row[2], row[3]
	// The server's own OIDs would have to step over ours, which it reaches only after billions.
	var valueIDs atomic.Uint32
	valueIDs.Store(3 << 30)
	t.layout = heap.Table{
		FillFactor: cmp.Or(number(row[4]), 100), ToastTarget: number(row[5]), ToastOID: oidOf(row[1]),
		NewValueID: func() uint32 { return valueIDs.Add(1) }, IsValid: server.isValid,
	}
	for _, check := range answers[4] {
		t.checks = append(t.checks, "pg_catalog.count(*) FILTER (WHERE NOT ("+check[0]+"))")
	}
	return t.layOutColumns()
}

func (t *Table) layOutColumns() error {
	gen := t.session.Generator()
	statement, _ := stmt.ParseCopy(gen.Dialect(), t.step.Item.CopyStmt, "")
	t.listed = statement.Columns
	for _, c := range t.columns {
		laid := heap.Column{Field: -1}
		if c.typ != nil {
			stored, known := c.typ.stored(c.modifier, t.server.Server)
			if !known || c.Shape != (heap.Shape{Size: stored.Size, Align: stored.Align}) {
				return doubt(reasonType(c.name, c.typeName))
			}
			if statement.Columns == nil {
				t.listed = append(t.listed, c.name)
			}
			laid = heap.Column{Type: stored, Field: slices.Index(t.listed, c.name), NotNull: c.notNull, Storage: c.storage, LZ4: c.lz4}
			laid.MayBeKey = t.writer.mayBeKey(t.step.Table.Name, c.name)
			if t.layout.Fields++; laid.Field < 0 || c.generated {
				return doubt(reasonComputed(c.name))
			}
		}
		if c.typ.isConstrained() {
			t.checks = append(t.checks, "0 * pg_catalog.count("+t.recheck(&c)+")")
		}
		t.layout.Columns = append(t.layout.Columns, laid)
	}
	if t.layout.Fields != len(t.listed) || len(t.listed) == 0 {
		return doubt("its COPY statement does not list its columns")
	}
	return nil
}

// recheck returns an expression that takes a column's value through all its domains again.
func (t *Table) recheck(c *column) string {
	through := "text" // which reaches the elements of an array too
	if base := c.typ.underlying(); base.element == nil && base.builtin != "" {
		through = base.builtin
	}
	return t.session.Generator().Ident(c.name) + `::pg_catalog."` + through + `"::` + c.typeName
}

// Loaded is how far the pages of a table have come.
type Loaded struct {
	Rows int64
	// Whole says that no row is left in the cutter.
	Whole bool
	// Refusal is the server's error for the first row that breaks a constraint. The table must then be emptied.
	Refusal *pgconn.PgError
}

// Load writes rows up to the first that is in doubt. progress is told of the rows and the bytes, from any goroutine.
func (t *Table) Load(ctx context.Context, rows *copytext.Cutter, progress func(rows, bytes int64)) (Loaded, error) {
	keys, err := t.writer.newKeyFile(t)
	f := &filling{table: t, progress: progress, keys: keys}
	if err == nil {
		err = f.run(ctx, rows)
	}
	if err != nil {
		return Loaded{}, fmt.Errorf("could not write the pages of %s: %w", t.session.Generator().Describe(t.step.Item), err)
	}
	loaded, w, it := Loaded{Rows: f.rows, Whole: f.doubt == nil}, t.writer, t.step.Item
	if f.toast.blocks > 0 {
		if err := t.session.Exec("REINDEX INDEX " + t.toastIndex); err != nil {
			return loaded, err
		}
	}
	switch loaded.Refusal, err = t.check(f.rows); {
	case err != nil:
	case loaded.Refusal != nil:
		_, err = w.settle(t.session, it, doubt("a row breaks a constraint"))
	case loaded.Whole:
		w.written.Store(t.step.Table.OID, t.path)
		_, err = w.settle(t.session, it, nil)
	default:
		_, err = w.settle(t.session, it, doubtf("COPY takes over at row %d: %s", f.rows+1, t.explain(f.doubt)))
		verdict := w.VerdictOn(t.session.Generator().Dialect(), it)
		w.verdicts.Store(it, Verdict{Written: f.rows > 0, Reason: verdict.Reason})
	}
	if keys != nil && !w.hasWritten(t.step.Table) {
		keys.close()
	}
	return loaded, err
}

func (t *Table) explain(err error) string {
	if refused, ok := errors.AsType[heap.ValueError](err); ok {
		return fmt.Sprintf(`its value for column "%s" is not one that pgrush is sure of`, t.columns[refused.Column].name)
	}
	return err.Error()
}

// check has the server scan the rows. If any is at fault, it has the server load them all again, for the sake of its error.
func (t *Table) check(rows int64) (refusal *pgconn.PgError, err error) {
	if len(t.checks) == 0 || rows == 0 {
		return nil, nil
	}
	s, gen := t.session, t.session.Generator()
	table := gen.Relation(t.step.Table.Name)
	results, err := s.Try(wire.Request{SQL: "SELECT " + strings.Join(t.checks, " + ") + " FROM ONLY " + table, KeepRows: true})
	if err != nil || results[0].Err == nil && results[0].Rows[0][0] == "0" {
		return nil, err
	}
	names := make([]string, len(t.listed))
	for i, name := range t.listed {
		names[i] = gen.Ident(name)
	}
	copySQL, path := "COPY "+table+" ("+strings.Join(names, ", ")+") ", t.writer.cfg.Files.ScratchPath()
	defer t.writer.cfg.Files.RemoveOnceStopped(path)
	err = tentatively(s, func() (bool, error) {
		file := sqltext.ByteLiteral(path)
		err := s.Exec("SET LOCAL synchronize_seqscans = off; SET LOCAL extra_float_digits = 3; SET LOCAL DateStyle = ISO; " + copySQL + "TO " + file + "; TRUNCATE ONLY " + table)
		if err == nil {
			if results, err = s.Exchange(wire.Request{SQL: copySQL + "FROM " + file}); err == nil {
				refusal = results[0].Err
			}
		}
		return false, err
	})
	return refusal, err
}
