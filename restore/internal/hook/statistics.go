package hook

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/session"
)

// ANALYZE replaces only the statistics that it gathers. It keeps the old ones of an empty
// table, of a parent without rows or children, of a partial index without rows, and of
// whatever has a target of 0. Those must be removed, and how depends on the role:
//
//	a superuser            deletes them from the catalogs
//	an owner, from 18      calls pg_clear_attribute_stats
//	an owner, before 18    changes a column's type to what it is, which drops them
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

	// digestsSQL gives each of them that has statistics, with a digest of those.
	digestsSQL = `SELECT * FROM (SELECT c.oid, (SELECT md5(string_agg(s::text, '' ORDER BY attname, inherited)) FROM ` + statisticsOfC + ` s) digest` +
		withIndexes + `) d WHERE digest IS NOT NULL`

	clearSQL = `SELECT format('SELECT pg_catalog.pg_clear_attribute_stats(%L, %L, %L, %L)', nspname, relname, attname, inherited)
FROM (SELECT nspname, relname, c.oid` + withIndexes + `) r JOIN pg_attribute ON attrelid = r.oid AND attnum > 0 AND NOT attisdropped, unnest('{f,t}'::bool[]) inherited`

	deleteSQL = `DELETE FROM pg_catalog.pg_statistic WHERE starelid = ANY (@oid || ARRAY(SELECT indexrelid FROM pg_catalog.pg_index WHERE indrelid = @oid))`
	ofObjects = ` WHERE stxoid IN (SELECT oid FROM pg_catalog.pg_statistic_ext WHERE stxrelid = @oid)`

	// retypeSQL gives a clause for each column that has old statistics, or is in an index of the list that may have.
	retypeSQL = `SELECT format('ALTER %I TYPE %s', a.attname, format_type(atttypid, atttypmod)) || coalesce(
	(SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname) FROM pg_collation WHERE oid = attcollation), '')
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute a ON attrelid = c.oid WHERE c.oid = @oid AND (
	EXISTS (SELECT FROM ` + statisticsOfC + ` s WHERE s.attname = a.attname AND (attstattarget = 0 OR CASE WHEN inherited THEN @noFamilyRows ELSE @noOwnRows END))
	OR attnum > 0 AND EXISTS (SELECT FROM pg_index JOIN pg_depend ON (classid, objid, refobjid, refobjsubid) = ('pg_class'::regclass, indexrelid, c.oid, attnum)
		WHERE indexrelid = ANY ('{@unchanged}') AND (@noOwnRows OR indpred IS NOT NULL OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = indexrelid AND attstattarget = 0))))`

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

var errOnlySuperuser = errors.New("before PostgreSQL 18, only a superuser can remove these; restore as one, " +
	"or keep the rows out with --exclude-table-data in place of removing them")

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
	old, err := st.query(digestsSQL)
	switch {
	case err != nil || len(old) == 0:
	case !rel.owned:
		r.cfg.Notify.Warn(fmt.Sprintf("%s belongs to another role, so its statistics may keep values from before %s", rel.name, r.file), "have its owner run ANALYZE")
	case isSuperuser:
		err = st.renewAsSuperuser()
	default:
		err = st.renewAsOwner(old)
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

func (st *statistics) renewAsOwner(old [][]string) error {
	major := st.session.Server().Major()
	if major >= firstWithClear {
		if _, err := st.runGenerated(clearSQL, "", "; "); err != nil {
			return err
		}
	}
	if err := st.analyze(); err != nil {
		return err
	}
	err := st.countRows()
	var retyped, recreated bool
	if err == nil && major < firstWithClear {
		retyped, err = st.retypeColumns(old)
	}
	if err == nil && major >= firstWithExtendedValues {
		recreated, err = st.runGenerated(recreateSQL, "", "; ")
	}
	if err != nil || !retyped && !recreated {
		return err
	}
	return st.analyze()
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

// retypeColumns cannot tell whether ANALYZE sampled any row of a partial index, but by its statistics having changed.
func (st *statistics) retypeColumns(old [][]string) (bool, error) {
	renewed, err := st.query(digestsSQL)
	if err != nil {
		return false, err
	}
	digests := map[string]string{}
	for _, row := range old {
		digests[row[0]] = row[1]
	}
	var unchanged []string
	for _, row := range renewed {
		if digests[row[0]] == row[1] {
			unchanged = append(unchanged, row[0])
		}
	}
	retyped, err := st.runGenerated(strings.Replace(retypeSQL, "@unchanged", strings.Join(unchanged, ","), 1), "ALTER TABLE "+st.rel.name+" ", ", ")
	if session.IsServerError(err) {
		return false, errOnlySuperuser
	}
	return retyped, err
}

// runGenerated joins the rows of a query, and runs them if there are any.
func (st *statistics) runGenerated(sql, prefix, separator string) (ran bool, err error) {
	rows, err := st.query(sql)
	if len(rows) == 0 {
		return false, err
	}
	parts := make([]string, len(rows))
	for i, row := range rows {
		parts[i] = row[0]
	}
	return true, st.session.Exec(prefix + strings.Join(parts, separator))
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
