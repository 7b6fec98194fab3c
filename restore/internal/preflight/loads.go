package preflight

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// CheckLoads makes only the checks on rows, for all that a script does in one database. The
// engine sees one part at a time, so it would find a fault only after earlier parts have run.
// The database is "" for the session's own. A fresh one is dropped by the script first.
func CheckLoads(q catalog.Querier, in Input, database string, fresh bool) error {
	in.NewDatabase = in.NewDatabase || database != ""
	c := newChecker(q, in, &Findings{})
	c.target = c.readTarget()
	c.replacesDatabase = fresh && c.target.databases[database]
	switch {
	case c.target.databases[database] && !fresh:
		c.checkLoadsIn(database)
	default:
		c.checkLoadsAhead()
	}
	if c.prober.Err() != nil {
		return c.prober.Err()
	}
	return announce(c.found.Problems, in.Notify)
}

// checkLoads stops a run that would double rows, or that cannot pick the ones that are asked for.
func (c *checker) checkLoads() {
	if db := c.database; db != nil && c.target.databases[db.Tag] && !c.drops[db.DumpID] && !c.in.Load.Resume {
		c.checkLoadsIn(db.Tag)
		return
	}
	c.checkDoubling()
	c.checkRowsBack()
}

// checkLoadsAhead is checkLoads for a database whose ledger the run has yet to look at.
func (c *checker) checkLoadsAhead() {
	switch {
	case !c.target.schemas[selection.LedgerSchema]:
		c.checkLoads()
	case !c.in.Load.Resume:
		c.checkRowsBack() // the tables of an unfinished restore have their own ways out
	}
}

// checkLoadsIn looks into a database that the run will fail to create, and restore into all the same.
// If it cannot be entered, the run reports that in its turn.
func (c *checker) checkLoadsIn(database string) {
	if c.in.Visit == nil {
		return
	}
	_ = c.in.Visit(database, func(q catalog.Querier) error {
		in := c.in
		in.InTransaction, in.NewDatabase, in.TryRows = false, false, nil // the trial is tied to the first session
		inside := newChecker(q, in, c.found)
		inside.database = nil
		inside.target = inside.readTarget()
		inside.checkLoadsAhead()
		return inside.prober.Err()
	})
}

// putsRowsBack reports whether only what the target lacks is to be loaded.
func (c *checker) putsRowsBack() bool {
	return slices.ContainsFunc(c.in.Items, func(it *selection.Item) bool { return it.Rows.OnlyMissing })
}

// load is a data entry and where its rows are sent.
type load struct {
	item *selection.Item
	// table is the root, if the rows go through that.
	table sqltext.Name
	// columns is nil if the entry does not list them.
	columns []string
}

// loadOf returns false for an item that brings no rows.
func (c *checker) loadOf(it *selection.Item) (load, bool) {
	if it.Kind != kind.TableData || !it.HasStream() {
		return load{}, false
	}
	l, d := load{item: it, table: it.Relation()}, c.in.Generator.Dialect()
	if statement, isCopy := stmt.ParseCopy(d, it.CopyStmt, l.table.Schema); isCopy {
		l.table, l.columns = statement.Table, statement.Columns
	} else if spelled, marked := strings.CutPrefix(it.Defn, selection.ViaRootMark); marked {
		if root, ok := d.Scan(spelled).Name(l.table.Schema); ok {
			l.table = root
		}
		if it.Rows.Moved {
			l.table.Schema = it.Namespace.String
		}
	}
	return l, true
}

const keyQueryCount = 2

// keyQueries returns what filledKeys needs to know of a table of the target.
func (c *checker) keyQueries(table sqltext.Name) []string {
	return []string{catalog.KeysQuery(c.oidOf(table)), catalog.ColumnsQuery(c.oidOf(table))}
}

// filledKeys returns the keys that the dumped columns fill. If those are nil, it takes all to be dumped.
func (c *checker) filledKeys(answers []catalog.Answer, dumped []string) catalog.Keys {
	keys := catalog.ParseKeys(answers[0].Rows)
	if dumped == nil {
		return keys
	}
	return keys.Filled(c.in.Generator.Dialect(), catalog.ParseColumns(answers[1].Rows), dumped)
}

// oidOf returns a string constant for the catalog's queries. Unlike a name, it takes no right on the schema.
func (c *checker) oidOf(table sqltext.Name) string { return "'" + c.target.relations[table].oid + "'" }

// refuse reports a problem that stops the run.
func (c *checker) refuse(topic Topic, name, message, cure string) {
	c.report(Problem{Topic: topic, Name: name, Stops: true, Message: message, Cure: cure})
}
