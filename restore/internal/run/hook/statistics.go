package hook

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/internal/server/session"
)

// ANALYZE replaces only the statistics that it gathers. It keeps the old ones of an empty
// table, of a parent without rows or children, of a partial index without rows, and of
// whatever has a target of 0. Those must be removed, and how depends on the role:
//
//	a superuser            deletes them from the catalogs
//	an owner, from 18      calls pg_clear_attribute_stats
//	an owner, before 18    changes a column's type to what it is, and creates an index anew
//
// An owner gets rid of extended statistics by creating their object anew.

// statistics is those of one relation, with its indexes and extended statistics.
type statistics struct {
	session *session.Session
	rel     *relation
	// Whether ANALYZE finds no rows in the relation itself, and none for its family's statistics.
	noOwnRows, noFamilyRows bool
}

// In these queries @oid stands for the relation, and the other such words for the fields of statistics.
const (
	// withIndexes selects it and its indexes on expressions, as c in the schema n.
	withIndexes = ` FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE c.oid = ANY (@oid || ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = @oid AND indexprs IS NOT NULL)) AND relkind <> 'I'`
	// OFFSET keeps the view from being read whole.
	statisticsOfC = `(SELECT * FROM pg_stats WHERE schemaname = n.nspname AND tablename = c.relname OFFSET 0)`

	// anySQL returns a row if there may be statistics.
	anySQL         = `SELECT` + withIndexes + ` AND (EXISTS ` + statisticsOfC + ` OR NOT has_table_privilege(@oid, 'SELECT') OR row_security_active(@oid))`
	anyExtendedSQL = ` UNION ALL SELECT FROM pg_statistic_ext WHERE stxrelid = @oid`

	// passedOverSQL returns a row if ANALYZE has left out a column or an index. It needs no right to see statistics.
	passedOverSQL = `SELECT` + withIndexes + ` AND (relkind = 'i' AND reltuples <= 0
	OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attstattarget = 0))`
	passedOverExtendedSQL = anyExtendedSQL + ` AND to_jsonb(pg_statistic_ext) ->> 'stxstattarget' = '0'`

	clearSQL = `SELECT format('SELECT pg_catalog.pg_clear_attribute_stats(%L, %L, %L, %L)', nspname, relname, attname, inherited)
FROM (SELECT nspname, relname, c.oid` + withIndexes + `) r JOIN pg_attribute ON attrelid = r.oid AND attnum > 0 AND NOT attisdropped, unnest('{f,t}'::bool[]) inherited`

	deleteSQL = `DELETE FROM pg_catalog.pg_statistic WHERE starelid = ANY (@oid || ARRAY(SELECT indexrelid FROM pg_catalog.pg_index WHERE indrelid = @oid))`
	ofObjects = ` WHERE stxoid IN (SELECT oid FROM pg_catalog.pg_statistic_ext WHERE stxrelid = @oid)`

	collateSQL = `coalesce((SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname) FROM pg_collation WHERE oid = attcollation), '')`

	// retypeSQL gives a clause for each column that has old statistics.
	retypeSQL = `SELECT format('ALTER %I TYPE %s', a.attname, format_type(atttypid, atttypmod)) || ` + collateSQL + `
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute a ON attrelid = c.oid WHERE c.oid = @oid AND EXISTS (
	SELECT FROM ` + statisticsOfC + ` s WHERE s.attname = a.attname AND (attstattarget = 0 OR CASE WHEN inherited THEN @noFamilyRows ELSE @noOwnRows END))`

	// viewsSQL gives each view that would stand in the way of that: a stand-in that reads no table, and the view as it is.
	viewsSQL = `SELECT format('CREATE OR REPLACE VIEW %s AS SELECT %s', v.oid::regclass, (
		SELECT string_agg(format('NULL::%s%s AS %I', format_type(atttypid, atttypmod), ` + collateSQL + `, attname), ', ' ORDER BY attnum)
		FROM pg_attribute WHERE attrelid = v.oid AND attnum > 0)),
	format('CREATE OR REPLACE VIEW %s%s AS %s', v.oid::regclass, ' WITH (' || array_to_string(reloptions, ', ') || ')', pg_get_viewdef(v.oid))
FROM pg_class v WHERE relkind = 'v' AND v.oid IN (SELECT ev_class FROM pg_rewrite r JOIN pg_depend
	ON (classid, objid, refclassid, refobjid) = ('pg_rewrite'::regclass, r.oid, 'pg_class'::regclass, @oid) WHERE ev_type = '1')`

	// reindexSQL goes by the number of rows that ANALYZE has just found for an index.
	reindexSQL = `SELECT concat_ws('; ', 'DROP INDEX ' || c.oid::regclass, pg_get_indexdef(c.oid),
	'ALTER INDEX ' || c.oid::regclass || ' SET TABLESPACE ' || (SELECT quote_ident(spcname) FROM pg_tablespace WHERE oid = reltablespace),
	(SELECT string_agg(format('ALTER INDEX %s ALTER %s SET STATISTICS %s', c.oid::regclass, attnum, attstattarget), '; ')
		FROM pg_attribute WHERE attrelid = c.oid AND attstattarget >= 0),
	(SELECT format('ALTER TABLE %s CLUSTER ON %I', indrelid::regclass, relname) FROM pg_index WHERE indexrelid = c.oid AND indisclustered),
	'COMMENT ON INDEX ' || c.oid::regclass || ' IS ' || quote_literal(obj_description(c.oid, 'pg_class')))` + withIndexes + `
AND relkind = 'i' AND EXISTS (SELECT FROM ` + statisticsOfC + ` s JOIN pg_attribute a ON (attrelid, a.attname) = (c.oid, s.attname)
	WHERE reltuples <= 0 OR attstattarget = 0)`

	recreateSQL = `SELECT concat_ws('; ', 'DROP STATISTICS ' || name, pg_get_statisticsobjdef(e.oid),
	format('ALTER STATISTICS %s OWNER TO %I', name, pg_get_userbyid(stxowner)), 'ALTER STATISTICS ' || name || ' SET STATISTICS ' || target,
	'COMMENT ON STATISTICS ' || name || ' IS ' || quote_literal(obj_description(e.oid, 'pg_statistic_ext')))
FROM pg_statistic_ext e JOIN pg_namespace n ON n.oid = stxnamespace,
	format('%I.%I', nspname, stxname) name, nullif(to_jsonb(e) ->> 'stxstattarget', '-1') target
WHERE stxrelid = @oid AND EXISTS (SELECT FROM pg_stats_ext s WHERE (statistics_schemaname, statistics_name) = (nspname, stxname) AND (
	target = '0' OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = stxrelid AND attnum = ANY (stxkeys) AND attstattarget = 0)
	OR CASE WHEN to_jsonb(s) ->> 'inherited' = 'true' OR @partitioned THEN @noFamilyRows ELSE @noOwnRows END))`
)

// Major versions of PostgreSQL.
const (
	firstWithExtendedValues = 12
	firstWithClear          = 18
)

// renewStatistics runs in a transaction. A relation without statistics gets none.
func (r *renewal) renewStatistics(rel *relation) error {
	s, st := r.session, &statistics{session: r.session, rel: rel}
	if rel.owned && (rel.kind == "r" || rel.kind == "p") {
		// Autovacuum may be about to store what it sampled before the file ran.
		if err := s.Exec("LOCK TABLE ONLY " + rel.name + " IN SHARE UPDATE EXCLUSIVE MODE"); err != nil {
			return err
		}
	}
	facts, err := st.query("SELECT rolsuper, row_security_active(@oid) FROM pg_roles WHERE rolname = current_user")
	if err != nil {
		return err
	}
	isSuperuser, hidden := facts[0][0] == "t", facts[0][1] == "t" && rel.owned
	if hidden { // row security hides a table's statistics even from its owner
		s.SendWithNext("ALTER TABLE " + rel.name + " NO FORCE ROW LEVEL SECURITY")
	}
	sql := anySQL
	if s.Server().Major() >= firstWithExtendedValues {
		sql += anyExtendedSQL
	}
	old, err := st.query(sql)
	switch {
	case err != nil || len(old) == 0:
	case !rel.owned:
		var renewed bool
		if renewed, err = st.renewAsStranger(); !renewed {
			r.outOfReach = append(r.outOfReach, "the statistics of "+rel.name)
		}
	case isSuperuser:
		err = st.renewAsSuperuser()
	default:
		err = st.renewAsOwner()
	}
	if err != nil || !hidden {
		return err
	}
	return s.Exec("ALTER TABLE " + rel.name + " FORCE ROW LEVEL SECURITY")
}

func (st *statistics) renewAsSuperuser() error {
	statements := []string{deleteSQL}
	switch major := st.session.Server().Major(); {
	case major >= 15:
		statements = append(statements, "DELETE FROM pg_catalog.pg_statistic_ext_data"+ofObjects)
	case major == 14: // up to here the row must stay
		statements = append(statements, "UPDATE pg_catalog.pg_statistic_ext_data SET stxdmcv = NULL, stxdexpr = NULL"+ofObjects)
	case major >= firstWithExtendedValues:
		statements = append(statements, "UPDATE pg_catalog.pg_statistic_ext_data SET stxdmcv = NULL"+ofObjects)
	}
	if err := st.session.Exec(st.expand(strings.Join(statements, "; "))); err != nil {
		return err
	}
	return st.analyze()
}

func (st *statistics) renewAsOwner() error {
	major := st.session.Server().Major()
	if major >= firstWithClear {
		if _, err := st.runGenerated(clearSQL); err != nil {
			return err
		}
	}
	if err := st.analyze(); err != nil {
		return err
	}
	err := st.countRows()
	var removed, recreated bool
	if err == nil && major < firstWithClear {
		removed, err = st.removeByDDL()
	}
	if err == nil && major >= firstWithExtendedValues {
		recreated, err = st.runGenerated(recreateSQL)
	}
	if err != nil || !removed && !recreated {
		return err
	}
	return st.analyze()
}

// renewAsStranger reports whether ANALYZE was allowed, and has left none of the old ones.
func (st *statistics) renewAsStranger() (bool, error) {
	if !st.rel.mayAnalyze {
		return false, nil
	}
	err := st.analyze()
	if err == nil {
		err = st.countRows()
	}
	if err != nil || st.noOwnRows && st.rel.kind != "p" || st.noFamilyRows && (st.rel.hasChildren || st.rel.kind == "p") {
		return false, err
	}
	sql := passedOverSQL
	if st.session.Server().Major() >= firstWithExtendedValues {
		sql += passedOverExtendedSQL
	}
	passedOver, err := st.query(sql)
	return len(passedOver) == 0, err
}

// analyze passes over a foreign table, whose server the restore has no business with.
func (st *statistics) analyze() error {
	if st.rel.kind == "f" {
		return nil
	}
	return st.session.Exec("ANALYZE " + st.rel.name)
}

func (st *statistics) countRows() error {
	rows, err := st.query("SELECT reltuples <= 0 OR relkind = 'f' FROM pg_class WHERE oid = @oid")
	if err != nil {
		return err
	}
	st.noOwnRows, st.noFamilyRows = rows[0][0] == "t", true
	if st.rel.hasChildren {
		rows, err = st.session.Query("SELECT FROM " + st.rel.name + " LIMIT 1")
		st.noFamilyRows = len(rows) == 0
	}
	return err
}

func (st *statistics) removeByDDL() (removed bool, err error) {
	retyped, err := st.retypeColumns()
	if err == nil {
		removed, err = st.runGenerated(reindexSQL)
	}
	if refusal, _ := errors.AsType[*pgconn.PgError](err); session.IsServerError(err) {
		return false, fmt.Errorf("before PostgreSQL 18 only a superuser can remove them (%s); "+
			"restore as one, or keep the rows out with --exclude-table-data in place of removing them", withoutRows(refusal, "").Message)
	}
	return retyped || removed, err
}

func (st *statistics) retypeColumns() (bool, error) {
	clauses, err := st.query(retypeSQL)
	if len(clauses) == 0 {
		return false, err
	}
	views, err := st.query(viewsSQL)
	if err != nil {
		return false, err
	}
	retype := "ALTER TABLE " + st.rel.name + " " + strings.Join(column(clauses, 0), ", ")
	return true, st.session.Exec(strings.Join(slices.Concat(column(views, 0), []string{retype}, column(views, 1)), "; "))
}

// runGenerated runs the statements that a query returns, if there are any.
func (st *statistics) runGenerated(sql string) (ran bool, err error) {
	rows, err := st.query(sql)
	if len(rows) == 0 {
		return false, err
	}
	return true, st.session.Exec(strings.Join(column(rows, 0), "; "))
}

func column(rows [][]string, index int) (values []string) {
	for _, row := range rows {
		values = append(values, row[index])
	}
	return values
}

func (st *statistics) query(sql string) ([][]string, error) {
	answers, err := st.session.Inspect(st.expand(sql))
	if err != nil {
		return nil, err
	}
	return answers[0], nil
}

func (st *statistics) expand(sql string) string {
	return strings.NewReplacer("@oid", "'"+st.rel.oid+"'::pg_catalog.oid", "@partitioned", fmt.Sprint(st.rel.kind == "p"),
		"@noOwnRows", fmt.Sprint(st.noOwnRows), "@noFamilyRows", fmt.Sprint(st.noFamilyRows)).Replace(sql)
}
