package preflight

import (
	"strings"

	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

const (
	// One query rules out the tables that have no pages, and those that another session has locked.
	nonEmptySQL = `SELECT id FROM unnest('{@}'::oid[]) id WHERE CASE
	WHEN id IN (SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())) THEN false
	ELSE pg_relation_size(id) > 0 OR (SELECT relkind = 'p' FROM pg_class WHERE oid = id) END`

	// The first live row of a large table that was emptied with DELETE can be far off.
	peekSQL = "SET LOCAL statement_timeout = '2s'; SELECT 1 FROM "
)

// checkRows finds the tables that are in the way, and above all those whose rows the restore would add to.
func (c *checker) checkRows() {
	if len(c.found.About(DoubledRows)) > 0 {
		return // the refusal says it all
	}
	defined := map[sqltext.Name]bool{}
	var inTheWay []sqltext.Name
	for _, it := range c.in.Items {
		name := it.Relation()
		if _, exists := c.target.relations[name]; exists && it.Kind == kind.Table && it.Schema {
			defined[name] = true
			if !c.drops[it.DumpID] && !c.in.Undropped(name) {
				inTheWay = append(inTheWay, name)
			}
		}
	}
	occupied := c.withRows(c.keptAndLoaded(defined))
	for _, name := range occupied {
		c.found.Occupied[name] = true
		c.reportOccupied(name, defined[name])
	}
	var existing []string
	for _, name := range inTheWay {
		if !c.found.Occupied[name] {
			existing = append(existing, `"`+dotted(name)+`"`)
		}
	}
	if len(existing) == 0 {
		return
	}
	p := Problem{Topic: ExistingObject, Name: strings.Trim(existing[0], `"`), Fails: []Class{Schema}, Message: "table " + existing[0] + " exists already"}
	if len(existing) > 1 {
		p.Message = "tables " + listed(existing) + " exist already"
	}
	p.Cure = c.replaceCure()
	c.report(p)
}

// keptAndLoaded returns the target's tables that are not dropped, and get rows.
// Under --resume there are none, as that refuses a table which holds any.
func (c *checker) keptAndLoaded(defined map[sqltext.Name]bool) (tables []sqltext.Name) {
	endsAtDefinition := c.options.Clean || c.in.exitsOnError() || c.in.Load.NoDataForFailedTables
	for _, it := range c.in.Items {
		name := it.Relation()
		// An extension brings rows of its own, and its data entry only the user's.
		if c.in.Load.Resume || it.Kind != kind.TableData || !it.HasStream() || c.target.relations[name].extension {
			continue
		}
		if (!defined[name] || !endsAtDefinition) && !c.in.Undropped(name) && !it.Rows.OnlyMissing {
			tables = append(tables, name)
		}
	}
	return tables
}

func (c *checker) reportOccupied(name sqltext.Name, defined bool) {
	p := Problem{
		Topic: OccupiedTable, Name: dotted(name),
		Message: `table "` + dotted(name) + `" already holds rows, and the archive's will be added to them`,
		Cure:    "to add only the ones that it lacks, pass --on-conflict-do-nothing",
	}
	if defined {
		p.Fails = []Class{Schema}
		p.Cure = "to leave it as it is, pass --no-data-for-failed-tables; " + c.replaceCure()
	}
	c.report(p)
}

// replaceCure never offers --clean for a part of an archive, where it would drop more than comes back.
func (c *checker) replaceCure() string {
	switch {
	case c.putsRowsBack():
		return "to add the rows and create nothing, pass -a (--data-only)"
	case c.partial() || c.in.Generator.IsScript():
		return "to put back only the missing rows, pass -a (--data-only) and --on-conflict-do-nothing"
	}
	return "to replace what is there, pass --clean --if-exists, which destroys its rows"
}

// withRows returns those of some names that are tables of the target and have a row.
func (c *checker) withRows(tables []sqltext.Name) (filled []sqltext.Name) {
	byOID := map[string]sqltext.Name{}
	var oids []string
	for _, name := range tables {
		r := c.target.relations[name]
		if _, seen := byOID[r.oid]; r.isTable() && !seen {
			byOID[r.oid], oids = name, append(oids, r.oid)
		}
	}
	if len(oids) == 0 {
		return nil
	}
	candidates := c.prober.Rows(strings.Replace(nonEmptySQL, "@", strings.Join(oids, ","), 1))
	queries := make([]string, len(candidates))
	for i, row := range candidates {
		name, only := byOID[row[0]], "ONLY "
		if c.target.relations[name].kind == catalog.Partitioned {
			only = ""
		}
		queries[i] = peekSQL + only + c.in.Generator.Relation(name) + " LIMIT 1"
	}
	for i, answer := range c.prober.Ask(queries...) {
		if len(answer.Rows) > 0 {
			filled = append(filled, byOID[candidates[i][0]])
		}
	}
	return filled
}
