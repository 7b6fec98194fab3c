package catalog

// matviewsSQL judges the query of each materialized view, through the views that it reads.
//
// It is harmless if it reads only the user's tables and views, and calls only
// built-in functions that are immutable or deal with dates and text. Any other
// function may read a table that it does not name, or advance a sequence.
// The second answer says whether it reads another materialized view.
const matviewsSQL = `WITH RECURSIVE reads(matview, relation) AS (
	SELECT oid, oid FROM pg_class WHERE relkind = 'm'
	UNION SELECT matview, found[1]::oid FROM reads, LATERAL (
		SELECT regexp_matches(ev_action::text, ':relid ([1-9][0-9]*)', 'g') FROM pg_rewrite WHERE ev_class = relation AND ev_type = '1') r(found)
) SELECT matview, bool_and(
	relation >= 16384 AND (SELECT relkind IN ('r', 'p', 'v', 'm') FROM pg_class WHERE oid = relation)
	AND NOT EXISTS (SELECT FROM pg_rewrite WHERE ev_class = relation AND ev_type = '1' AND (ev_action::text LIKE '%{COERCETODOMAIN %' OR EXISTS (
		SELECT FROM regexp_matches(ev_action::text, ` + calledFunction + `, 'g') f(found)
		WHERE (SELECT oid >= 16384 OR provolatile = 'v' OR provolatile = 's' AND proname !~ '^(date|time|extract|to_char|age$|now$|concat|format$)'
			FROM pg_proc WHERE oid = found[1]::oid))))),
	bool_or(relation <> matview AND (SELECT relkind = 'm' FROM pg_class WHERE oid = relation))
FROM reads GROUP BY 1`

// calledFunction matches a function's OID in a stored expression.
const calledFunction = `':(?:funcid|opfuncid|aggfnoid|winfnoid) ([0-9]+)'`

func (t *Table) judgeQuery(row []string) {
	harmless, readsMatview := row[1] == "t", row[2] == "t"
	t.QueryReachesOut, t.QueryIsFixed = !harmless, harmless && !readsMatview
}
