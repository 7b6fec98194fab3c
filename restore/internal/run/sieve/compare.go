package sieve

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// placeColumn stands beside the dumped columns, and tells the received rows apart.
const placeColumn = "pgrush_place"

// comparison takes out of a scratch table the rows that must not reach the INSERT.
type comparison struct {
	*scratch
	// holder is the table to look in: the target, or the one partition that takes all of the rows.
	holder sqltext.Name
	keys   catalog.Keys
	intake catalog.Intake
}

// newComparison asks the server about the table. own is the one that the rows were dumped from.
func newComparison(st *scratch, own sqltext.Name) (*comparison, error) {
	c := &comparison{scratch: st, holder: st.table}
	if fits, err := c.fitsPartition(own); err != nil {
		return nil, err
	} else if fits {
		c.holder = own
	}
	holder := st.dialect.Literal(st.spell(c.holder))
	results, err := st.exchange(wire.Request{KeepRows: true, SQL: catalog.KeysQuery(holder)}, wire.Request{KeepRows: true, SQL: catalog.IntakeQuery(holder)})
	if err != nil {
		return nil, err
	}
	c.keys, c.intake = catalog.ParseKeys(results[0].Rows).Filled(st.dialect, st.all, st.stored), catalog.ParseIntake(results[1].Rows)
	if !c.intake.Comparable(c.keys) {
		return nil, st.failure("row security may hide rows of "+st.describe()+", so there is no telling which ones it lacks", "Connect as a role with BYPASSRLS.")
	}
	return c, nil
}

// fitsPartition reports whether rows that go through their root all land in the partition that they came
// from. That may have keys which the root lacks, and looking into it alone spares a scan of all the others.
func (c *comparison) fitsPartition(own sqltext.Name) (bool, error) {
	if own == c.table || c.session.Server().Major() < 12 {
		return false, nil
	}
	results, err := c.exchange(wire.Request{KeepRows: true, SQL: `SELECT coalesce(pg_get_partition_constraintdef(c.oid), 'true')
FROM pg_class c, pg_class root WHERE c.relname = ` + c.dialect.Literal(own.Name) + `
	AND c.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = ` + c.dialect.Literal(own.Schema) + `)
	AND root.oid = ` + c.dialect.Literal(c.target()) + `::regclass AND pg_partition_root(c.oid) = root.oid AND NOT root.relhasrules
	AND has_schema_privilege(c.relnamespace, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') AND NOT row_security_active(c.oid)`})
	if err != nil || len(results[0].Rows) == 0 {
		return false, err
	}
	results, err = c.exchange(wire.Request{SQL: "SELECT 1 FROM " + c.receivedRows() + " WHERE (" + results[0].Rows[0][0] + ") IS NOT TRUE LIMIT 1"})
	return err == nil && results[0].Count == 0, err
}

// receivedRows is a FROM item with the table's columns, so that a key's expressions can read it.
// Those that the dump does not decide are NULL.
func (c *comparison) receivedRows() string {
	list, unknown := "ctid AS "+placeColumn, catalog.UnknownColumns(c.dialect, c.all, c.stored)
	for _, column := range c.all {
		name := c.dialect.Encoding.Ident(column.Name)
		switch {
		case unknown[column.Name]:
			list += ", " + column.Cast("NULL") + " AS " + name
		case column.Generated != "":
			list += ", " + column.Cast(column.Generated) + " AS " + name
		default:
			list += ", " + name
		}
	}
	return "(SELECT " + list + " FROM " + c.source() + ") AS " + c.dialect.Encoding.Ident(c.holder.Name)
}

// liveRows is a FROM item with a condition, which more can be added to.
func (c *comparison) liveRows() string {
	if c.intake.Routes {
		return c.spell(c.holder) + " WHERE true"
	}
	return "ONLY " + c.spell(c.holder) + " WHERE true"
}

// heirsRows is liveRows for the tables that inherit from the target.
func (c *comparison) heirsRows() string {
	return c.target() + " WHERE tableoid <> " + c.dialect.Literal(c.target()) + "::pg_catalog.regclass"
}

// removeHeld removes the rows that are among the live ones, and counts them. A row is
// looked up by its key, whatever its other values are. One that has no key is compared whole.
func (c *comparison) removeHeld(live string) (held int64, err error) {
	identity, unkeyed := c.keys.Identity(), "true"
	if identity != nil {
		results, err := c.exchange(wire.Request{SQL: c.deleteColliding(identity, live)})
		if err != nil {
			return 0, err
		}
		if held = results[0].Count; identity.IsTotal() {
			return held, nil
		}
		unkeyed = "NOT " + identity.Applies()
	}
	// No index serves this join, and a wrong estimate would make it quadratic. Floats must keep all of their digits.
	result, err := c.underSettings(c.deleteEqual(live, unkeyed), setting{"enable_nestloop", "off"}, setting{"extra_float_digits", "3"})
	return held + result.Count, err
}

// deleteColliding returns the statement that removes the received rows which a key would not let stand beside the live ones.
func (c *comparison) deleteColliding(key *catalog.Key, live string) string {
	var values, tests []string
	for i, part := range key.Columns {
		values = append(values, fmt.Sprintf("%s AS v%d", part.Value, i))
		if key.NullsCollide && key.Nullable {
			// Unlike IS NOT DISTINCT FROM, this can be hashed.
			tests = append(tests, fmt.Sprintf("ARRAY[live.v%d] = ARRAY[staged.v%[1]d] AND pg_catalog.num_nulls(live.v%[1]d) = pg_catalog.num_nulls(staged.v%[1]d)", i))
		} else {
			tests = append(tests, fmt.Sprintf("live.v%d::%s %s staged.v%[1]d::%[4]s", i, part.Left, part.Operator, part.Right))
		}
	}
	list, covered := strings.Join(values, ", "), cmp.Or(key.Predicate, "true")
	// OFFSET keeps an expression from meeting the received rows that its index leaves out, for which it may fail.
	return fmt.Sprintf(`DELETE FROM %s WHERE ctid IN (SELECT place FROM (SELECT %s AS place, %s FROM %s WHERE (%s) OFFSET 0) staged
WHERE EXISTS (SELECT FROM (SELECT %[3]s FROM %[6]s AND (%[5]s)) live WHERE %[7]s))`,
		c.source(), placeColumn, list, c.receivedRows(), covered, live, strings.Join(tests, " AND "))
}

// deleteEqual returns the statement that removes one received row for each live row that equals it.
// It compares text, because some types have no equality, and that of others ignores differences.
func (c *comparison) deleteEqual(live, unkeyed string) string {
	return fmt.Sprintf(`WITH pgrush_rows AS (SELECT %s AS place, %s AS whole FROM %s WHERE %s)
DELETE FROM %s WHERE ctid IN (SELECT place
FROM (SELECT place, whole, pg_catalog.row_number() OVER (PARTITION BY whole ORDER BY place) AS nth FROM pgrush_rows) staged
JOIN (SELECT whole, pg_catalog.count(*) AS copies FROM (SELECT %[2]s AS whole FROM %[6]s AND %[4]s) live
	WHERE whole IN (SELECT whole FROM pgrush_rows) GROUP BY whole) counted USING (whole)
WHERE nth <= copies)`, placeColumn, "ROW("+c.list(c.stored)+`)::pg_catalog.text COLLATE pg_catalog."C"`, c.receivedRows(), unkeyed, c.source(), live)
}

// removeBlocked removes the missing rows whose place in some key another row has taken, and reports them.
func (c *comparison) removeBlocked() (blocked int64, failures []diag.Failure, err error) {
	for i := range c.keys {
		key := &c.keys[i]
		if key == c.keys.Identity() {
			continue
		}
		results, err := c.exchange(wire.Request{KeepRows: true, SQL: "WITH pgrush_rows AS (" + c.deleteColliding(key, c.liveRows()) +
			" RETURNING ROW(" + c.list(c.stored) + ")::pg_catalog.text AS whole) SELECT pg_catalog.count(*), pg_catalog.left(pg_catalog.min(whole), 200) FROM pgrush_rows"})
		if err != nil {
			return 0, nil, err
		}
		var count int64
		if _, err := fmt.Sscan(results[0].Rows[0][0], &count); err != nil {
			return 0, nil, fmt.Errorf("could not count the rows of %s that collide with others: %w", c.describe(), err)
		}
		if blocked += count; count > 0 {
			failure := c.notRestored(count, `other rows hold the same values in "`+key.Name+`"`, "Change or remove those rows, and run the same command again.")
			failure.Detail = "A row that is still missing: " + c.dialect.Encoding.ToUTF8(results[0].Rows[0][1])
			failures = append(failures, failure)
		}
	}
	return blocked, failures, nil
}
