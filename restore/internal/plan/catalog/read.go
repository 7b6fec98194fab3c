package catalog

import (
	"fmt"
	"strconv"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// The catalogs have just been filled and have no statistics, so each query
// reads one of them or follows an index, and the joining happens in Go.
const (
	tablesSQL = `SELECT c.oid, (SELECT nspname FROM pg_namespace WHERE oid = c.relnamespace), c.relname, c.relkind,
	c.relpersistence = 'u', c.relrowsecurity, has_table_privilege(c.oid, 'TRUNCATE')
FROM pg_class c WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p', 'f', 'm', 'v') AND c.relpersistence <> 't'`

	columnsSQL = `SELECT attrelid, count(*), bool_or(atthasdef OR %s) FROM pg_attribute
WHERE attrelid >= 16384 AND attnum > 0 AND NOT attisdropped AND %s GROUP BY 1`

	// A function taints the constraint, expression or index that calls it. From
	// there the taint spreads to a domain, and to whatever is built on that type.
	// Of the built-in functions, those that are neither volatile nor kept from
	// parallel workers read no user's table and change nothing.
	userCodeSQL = `WITH RECURSIVE tainted(classid, objid) AS (
	SELECT classid, objid FROM pg_depend
	WHERE refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass) AND refobjid >= 16384
		AND classid IN ('pg_constraint'::regclass, 'pg_attrdef'::regclass, 'pg_class'::regclass)
	UNION SELECT tableoid, oid FROM pg_constraint WHERE oid >= 16384 AND EXISTS (
		SELECT FROM regexp_matches(conbin::text, ` + calledFunction + `, 'g') f(found)
		WHERE (SELECT provolatile = 'v' OR proparallel <> 's' AND provolatile = 's' FROM pg_proc WHERE oid = found[1]::oid))
	UNION SELECT next.* FROM tainted t, LATERAL (
		SELECT 'pg_type'::regclass::oid, contypid FROM pg_constraint WHERE t.classid = 'pg_constraint'::regclass AND oid = t.objid AND contypid <> 0
		UNION ALL SELECT 'pg_type'::regclass, reltype FROM pg_class WHERE t.classid = 'pg_class'::regclass AND oid = t.objid AND reltype <> 0
		UNION ALL SELECT classid, objid FROM pg_depend WHERE t.classid = 'pg_type'::regclass AND refclassid = t.classid AND refobjid = t.objid
		OFFSET 0) next
) SELECT CASE classid
	WHEN 'pg_class'::regclass THEN coalesce((SELECT indrelid FROM pg_index WHERE indexrelid = objid), objid)
	WHEN 'pg_constraint'::regclass THEN (SELECT conrelid FROM pg_constraint WHERE oid = objid AND contype <> 'f')
	WHEN 'pg_attrdef'::regclass THEN (SELECT adrelid FROM pg_attrdef d WHERE oid = objid
		AND (SELECT NOT (%s) FROM pg_attribute WHERE attrelid = d.adrelid AND attnum = d.adnum))
	END FROM tainted`

	eventTriggersSQL = `EXISTS (SELECT FROM pg_catalog.pg_event_trigger WHERE evtenabled <> 'D')`

	databaseSQL = `SELECT EXISTS (SELECT FROM pg_proc WHERE oid >= 16384), %s, current_setting('is_superuser') = 'on'`
)

// Read takes stock of the database in one round trip. Names come back in the
// connection's client encoding.
func Read(q Querier, server *Server) (*Catalog, error) {
	identity, stored, publications := "false", "true", "false"
	if server.Major() >= 10 {
		identity, publications = "attidentity <> ''", "EXISTS (SELECT FROM pg_publication)"
	}
	if server.Major() >= 12 {
		stored = "attgenerated = ''"
	}
	cat := New()
	cat.Major = server.Major()
	byOID := map[string]*Table{}
	each := func(set func(*Table, []string)) func([]string) {
		return func(row []string) {
			if t := byOID[row[0]]; t != nil {
				set(t, row)
			}
		}
	}
	pair := func(link func(t, other *Table)) func([]string) {
		return each(func(t *Table, row []string) {
			if other := byOID[row[1]]; other != nil {
				link(t, other)
			}
		})
	}
	queries := []struct {
		sql string
		row func([]string)
	}{
		{tablesSQL, func(row []string) {
			byOID[row[0]] = &Table{Name: sqltext.Name{Schema: row[1], Name: row[2]}, OID: row[0], Kind: row[3][0],
				Unlogged: row[4] == "t", RowSecurity: row[5] == "t", Truncatable: row[6] == "t"}
			cat.Add(byOID[row[0]])
		}},
		{fmt.Sprintf(columnsSQL, identity, stored), each(func(t *Table, row []string) {
			t.Columns, _ = strconv.Atoi(row[1])
			t.Defaults = row[2] == "t"
		})},
		{fmt.Sprintf(userCodeSQL, stored), each(func(t *Table, _ []string) { t.UserCode = true })},
		{`SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e'`,
			each(func(t *Table, _ []string) { t.Extension = true })},
		{`SELECT tgrelid FROM pg_trigger WHERE tgenabled <> 'D' AND (tgfoid >= 16384 OR tgconstraint = 0)
			UNION SELECT ev_class FROM pg_rewrite WHERE ev_class >= 16384 AND ev_type = '3'`,
			each(func(t *Table, _ []string) { t.Triggers = true })},
		{`SELECT oid FROM pg_class WHERE oid >= 16384 AND relam NOT IN (SELECT oid FROM pg_am WHERE amname = 'heap') AND relam <> 0 AND relkind IN ('r', 'm')`,
			each(func(t *Table, _ []string) { t.OtherMethod = true })},
		{`SELECT indrelid FROM pg_index WHERE indrelid >= 16384 AND (indisunique OR indisexclusion)`,
			each(func(t *Table, _ []string) { t.Unique = true })},
		{`SELECT conrelid, confrelid FROM pg_constraint WHERE contype = 'f'`,
			pair(func(t, other *Table) { t.References, other.Referenced = append(t.References, other), true })},
		{`SELECT inhrelid, inhparent FROM pg_inherits`, pair(Inherit)},
		{matviewsSQL, each((*Table).judgeQuery)},
		{`SELECT inhrelid, unnest(ARRAY(SELECT conname FROM pg_constraint WHERE conrelid = inhrelid)) FROM pg_inherits`,
			each(func(t *Table, row []string) { t.Constraints = append(t.Constraints, row[1]) })},
		{fmt.Sprintf(databaseSQL, eventTriggersSQL+", "+publications), func(row []string) {
			cat.Functions, cat.EventTriggers, cat.Publications, cat.Superuser = row[0] == "t", row[1] == "t", row[2] == "t", row[3] == "t"
		}},
	}
	statements := make([]string, len(queries))
	for i, query := range queries {
		statements[i] = query.sql
	}
	answers, err := q.Inspect(statements...)
	if err != nil {
		return nil, fmt.Errorf("could not read the target's catalog: %w", err)
	}
	for i, rows := range answers {
		for _, row := range rows {
			queries[i].row(row)
		}
	}
	return cat, nil
}

// HasEventTriggers reports whether DDL runs user code.
func HasEventTriggers(q Querier) (bool, error) {
	rows, err := q.Query("SELECT " + eventTriggersSQL)
	if err != nil {
		return false, fmt.Errorf("could not read the target's catalog: %w", err)
	}
	return rows[0][0] == "t", nil
}

// Sizes returns the bytes that each table takes, or 0 where the server does not say.
// One query for each table keeps them from filling the lock table.
func Sizes(q Querier, tables []*Table) ([]int64, error) {
	queries := make([]string, len(tables))
	for i, t := range tables {
		queries[i] = "SELECT pg_catalog.pg_relation_size(" + t.OID + "::pg_catalog.oid)"
	}
	answers, err := q.QueryEach(queries...)
	sizes := make([]int64, len(answers))
	for i, answer := range answers {
		if len(answer.Rows) > 0 {
			sizes[i], _ = strconv.ParseInt(answer.Rows[0][0], 10, 64)
		}
	}
	return sizes, err
}
