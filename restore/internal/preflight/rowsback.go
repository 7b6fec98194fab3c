package preflight

import (
	"strconv"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

const (
	mayStageSQL = "SELECT 1 WHERE NOT has_database_privilege(current_database(), 'TEMPORARY')"

	opaqueTablesSQL = `SELECT oid, has_any_column_privilege(oid, 'SELECT') FROM pg_class
WHERE oid >= 16384 AND relkind IN ('r', 'p') AND (NOT has_any_column_privilege(oid, 'SELECT') OR row_security_active(oid))`
)

// checkRowsBack stops a run that cannot put rows back without harm.
func (c *checker) checkRowsBack() {
	if c.putsRowsBack() {
		c.checkComparable()
		c.checkObjectContents()
		c.checkCondition()
	}
}

// checkComparable stops a run that could not tell which rows a table lacks.
func (c *checker) checkComparable() {
	if c.intoNewDatabase() {
		return
	}
	answers := c.prober.Ask(mayStageSQL, opaqueTablesSQL)
	mayStage, readable := len(answers[0].Rows) == 0, map[string]bool{}
	for _, row := range answers[1].Rows {
		readable[row[0]] = row[1] == "t"
	}
	replaced := c.replacedTables()
	for _, it := range c.in.Items {
		l, isLoad := c.loadOf(it)
		if !isLoad {
			continue
		}
		r, name := c.target.relations[l.table], dotted(l.table)
		kept := r.isTable() && !replaced[l.table]
		mayRead, opaque := readable[r.oid]
		switch {
		case !mayStage && (kept || it.Rows.Where != ""):
			c.refuse(CannotPickRows, name, `rows are picked in a temporary table, which role "`+c.target.user+`" may not create`,
				"run GRANT TEMPORARY ON DATABASE "+c.ident(c.target.database)+" TO "+c.ident(c.target.user))
		case !kept || !opaque:
			continue
		case !mayRead:
			c.refuse(CannotPickRows, name, `role "`+c.target.user+`" may not read table "`+name+`", so there is no telling which rows it lacks`,
				"run GRANT SELECT ON "+c.in.Generator.Relation(l.table)+" TO "+c.ident(c.target.user))
		case c.showsEnough(l):
			continue
		default:
			c.refuse(CannotPickRows, name, `row security may hide rows of table "`+name+`", so there is no telling which ones it lacks`,
				"connect as a role with BYPASSRLS")
		}
		return
	}
}

// showsEnough reports whether rows can be put back into a table that has row security.
func (c *checker) showsEnough(l load) bool {
	answers := c.prober.Ask(append(c.keyQueries(l.table), catalog.IntakeQuery(c.oidOf(l.table)))...)
	return catalog.ParseIntake(answers[keyQueryCount].Rows).Comparable(c.filledKeys(answers, l.columns))
}

// replacedTables returns those of the target that are dropped, and created anew.
func (c *checker) replacedTables() map[sqltext.Name]bool {
	replaced, cleared := map[sqltext.Name]bool{}, c.readClearing()
	for place, it := range c.in.Items {
		if name := it.Relation(); it.Kind == kind.Table && it.Schema && (c.goes(it) || cleared.names(name, place)) {
			replaced[name] = true
		}
	}
	return replaced
}

// checkObjectContents is for the contents of large objects that are selected without the entries which
// create them. Only those entries find out which objects the target has, so the contents would overwrite them.
func (c *checker) checkObjectContents() {
	if !c.wants(kind.Blobs) || c.intoNewDatabase() || c.options.Clean {
		return
	}
	oids := c.uncreatedObjects()
	some := "oid = ANY ('{" + strings.Join(oids, ",") + "}')"
	if c.in.Generator.LoadCreatesLargeObjects() {
		some = "true"
	} else if len(oids) == 0 {
		return
	}
	// Empty ones are what an earlier --section=pre-data has left.
	answer := c.prober.Ask("SELECT 1 FROM pg_largeobject_metadata WHERE CASE WHEN " + some + " THEN lo_get(oid, 0, 1) <> '' END LIMIT 1")[0]
	if len(answer.Rows) > 0 || answer.Err != nil {
		c.refuse(CannotPickRows, "", "the contents of large objects are selected without entries that create them, and would be written over the target's own",
			"select those entries too, as -a (--data-only) does, or leave the large objects out by selecting tables with -t")
	}
}

// uncreatedObjects returns the large objects that the dump creates and the selection does not, if it takes their contents.
func (c *checker) uncreatedObjects() (oids []string) {
	d, leftOut := c.in.Generator.Dialect(), map[int]bool{}
	for _, it := range c.in.Selection.Items {
		if it.Kind == kind.Blobs && !it.Wanted() && len(it.Dependencies) == 1 {
			leftOut[it.Dependencies[0]] = true
		}
	}
	for _, it := range c.in.Selection.Items {
		if it.Kind != kind.Blob && it.Kind != kind.BlobMetadata || it.Wanted() || leftOut[it.DumpID] {
			continue
		}
		// An archive lists a group's objects, and all else calls a function for each.
		for line := range strings.Lines(it.Defn) {
			oid, err := strconv.ParseUint(strings.TrimSpace(line), 10, 32)
			if err != nil {
				oid = uint64(stmt.LargeObjectOf(d, line))
			}
			oids = append(oids, strconv.FormatUint(oid, 10))
		}
	}
	return oids
}
